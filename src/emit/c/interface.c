/* The functions of kernel.h, driven by the tables above. */

#define EXPORTED
#define TENSORS (int)(sizeof tensors / sizeof *tensors)

struct state {
  struct pool *pool;
  /* Holds every buffer that is ours. */
  char *arena;
  void *buffers[TENSORS];
  /* The steps of a run, once its lengths are known. */
  const struct step *run;
  /* Those of the next run, if runs append to state. */
  int64_t lengths[MOST_LENGTHS];
};

static void take_step(struct state *state, const struct step *step) {
  void *bound[MOST_BINDINGS];
  for (int at = 0; step->bindings[at] >= 0; at++) bound[at] = state->buffers[step->bindings[at]];
  pool_share(state->pool, step->tasks, bound, step->count);
}

/* The room that it takes in the arena. */
static size_t own_bytes(const struct tensor *tensor) {
  return tensor->role == TEMPORARY || tensor->role == KEPT_WEIGHT ? (tensor->bytes + LINE - 1) / LINE * LINE : 0;
}

void kernel_destroy(void *opaque) {
  struct state *state = opaque;
  if (!state) return;
  pool_stop(state->pool);
  free(state->arena);
  free(state);
}

static struct state *allocate_state(void) {
  size_t bytes = 0;
  for (int at = 0; at < TENSORS; at++) bytes += own_bytes(&tensors[at]);
  struct state *state = calloc(1, sizeof *state);
  if (!state || !(state->arena = allocate_lines(bytes)) || !(state->pool = pool_start(KERNEL_THREADS, SCRATCH_BYTES))) {
    kernel_destroy(state);
    return NULL;
  }
  state->run = IS_RANGED ? NULL : runs[0];
  char *next = state->arena;
  for (int at = 0; at < TENSORS; next += own_bytes(&tensors[at++]))
    if (own_bytes(&tensors[at])) state->buffers[at] = next;
  return state;
}

static __attribute__((noinline)) void *create_state(const void *const *weights) {
  struct state *state = allocate_state();
  if (!state) return NULL;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == KEPT_WEIGHT) memcpy(state->buffers[at], *weights++, tensors[at].bytes);
    if (tensors[at].role == PREPARED_WEIGHT) state->buffers[at] = (void *)*weights++;
  }
  for (const struct step *step = prepare_steps; step->tasks; step++) take_step(state, step);
  return state;
}

void *kernel_create(const void *const *weights) { return has_instructions() ? create_state(weights) : NULL; }

static void run_steps(struct state *state, const void *const *inputs, void *const *outputs) {
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) state->buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) state->buffers[at] = *outputs++;
  }
  for (const struct step *step = state->run; step && step->tasks; step++) take_step(state, step);
}
