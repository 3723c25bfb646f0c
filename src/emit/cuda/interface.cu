/* The functions of kernel.h. Work goes to the default stream, and only creating waits for it. */

#define EXPORTED extern "C"
static const int TENSORS = sizeof tensors / sizeof *tensors;

struct state {
  void *buffers[TENSORS];
  /* Launches a run, once its lengths are known. */
  bool (*run)(void **);
  /* Those of the next run, if runs append to state. */
  int64_t lengths[MOST_LENGTHS];
};

static bool is_ours(int at) { return tensors[at].role == TEMPORARY || tensors[at].role == KEPT_WEIGHT; }

extern "C" void kernel_destroy(void *state) {
  for (int at = 0; state && at < TENSORS; at++)
    if (is_ours(at)) cudaFree(((struct state *)state)->buffers[at]);
  delete (struct state *)state;
}

extern "C" void *kernel_create(const void *const *weights) {
  struct state *state = new (struct state){{}, IS_RANGED ? nullptr : runs[0], {}};
  void **buffers = state->buffers;
  bool whole = true;
  for (int at = 0; whole && at < TENSORS; at++) {
    if (is_ours(at)) whole = cudaMalloc(&buffers[at], tensors[at].bytes) == cudaSuccess;
    if (whole && tensors[at].role == KEPT_WEIGHT)
      whole = cudaMemcpy(buffers[at], *weights++, tensors[at].bytes, cudaMemcpyDeviceToDevice) == cudaSuccess;
    if (tensors[at].role == PREPARED_WEIGHT) buffers[at] = (void *)*weights++;
  }
  if (whole && prepare_steps(buffers) && cudaDeviceSynchronize() == cudaSuccess) return state;
  kernel_destroy(state);
  return nullptr;
}

static void run_steps(struct state *state, const void *const *inputs, void *const *outputs) {
  void **buffers = state->buffers;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) buffers[at] = *outputs++;
  }
  if (state->run) state->run(buffers);
}
