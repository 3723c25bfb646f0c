/* The functions of kernel.h, driven by the tables above. */

#define TENSORS (int)(sizeof tensors / sizeof *tensors)

struct state {
  struct pool *pool;
  void *buffers[TENSORS];
};

static void take_step(struct state *state, const struct step *step) {
  void *bound[MOST_BINDINGS];
  for (int at = 0; step->bindings[at] >= 0; at++) bound[at] = state->buffers[step->bindings[at]];
  pool_share(state->pool, step->tasks, bound, step->count);
}

static int is_ours(const struct tensor *tensor) { return tensor->role == TEMPORARY || tensor->role == KEPT_WEIGHT; }

void kernel_destroy(void *opaque) {
  struct state *state = opaque;
  if (!state) return;
  pool_stop(state->pool);
  for (int at = 0; at < TENSORS; at++)
    if (is_ours(&tensors[at])) free(state->buffers[at]);
  free(state);
}

static struct state *allocate_state(void) {
  struct state *state = calloc(1, sizeof *state);
  int whole = state && (state->pool = pool_start(KERNEL_THREADS, SCRATCH_BYTES));
  for (int at = 0; whole && at < TENSORS; at++)
    if (is_ours(&tensors[at])) whole = (state->buffers[at] = allocate_lines(tensors[at].bytes)) != NULL;
  if (whole) return state;
  kernel_destroy(state);
  return NULL;
}

void *kernel_create(const void *const *weights) {
  struct state *state = allocate_state();
  if (!state) return NULL;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == KEPT_WEIGHT) memcpy(state->buffers[at], *weights++, tensors[at].bytes);
    if (tensors[at].role == PREPARED_WEIGHT) state->buffers[at] = (void *)*weights++;
  }
  for (const struct step *step = prepare_steps; step->tasks; step++) take_step(state, step);
  return state;
}

void kernel_run(void *opaque, const void *const *inputs, void *const *outputs) {
  struct state *state = opaque;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) state->buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) state->buffers[at] = *outputs++;
  }
  for (const struct step *step = run_steps; step->tasks; step++) take_step(state, step);
}
