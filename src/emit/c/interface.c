/* The functions of kernel.h, driven by the tables above. */

#define TENSORS (int)(sizeof tensors / sizeof *tensors)

struct state {
  struct pool *pool;
  void *buffers[TENSORS];
};

static void take_steps(struct state *state, const struct step *step) {
  for (; step->tasks; step++) pool_share(state->pool, step->tasks, state->buffers, step->count);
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

void *kernel_create(const void *const *weights) {
  struct state *state = calloc(1, sizeof *state);
  int whole = state && (state->pool = pool_start(KERNEL_THREADS, SCRATCH_BYTES));
  for (int at = 0; whole && at < TENSORS; at++) {
    const struct tensor *tensor = &tensors[at];
    if (is_ours(tensor)) whole = (state->buffers[at] = allocate_lines(tensor->bytes)) != NULL;
    if (whole && tensor->role == KEPT_WEIGHT) memcpy(state->buffers[at], *weights++, tensor->bytes);
    if (tensor->role == PREPARED_WEIGHT) state->buffers[at] = (void *)*weights++;
  }
  if (!whole) {
    kernel_destroy(state);
    return NULL;
  }
  take_steps(state, prepare_steps);
  return state;
}

void kernel_run(void *opaque, const void *const *inputs, void *const *outputs) {
  struct state *state = opaque;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) state->buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) state->buffers[at] = *outputs++;
  }
  take_steps(state, run_steps);
}
