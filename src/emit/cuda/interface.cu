/* The functions of kernel.h. Work goes to the default stream, and only creating waits for it. */

static const int TENSORS = sizeof tensors / sizeof *tensors;

struct State {
  void *buffers[TENSORS];
  /* Launches a run, once its lengths are known. */
  bool (*run)(void **);
};

static bool is_ours(int at) { return tensors[at].role == TEMPORARY || tensors[at].role == KEPT_WEIGHT; }

extern "C" void kernel_destroy(void *state) {
  for (int at = 0; state && at < TENSORS; at++)
    if (is_ours(at)) cudaFree(((State *)state)->buffers[at]);
  delete (State *)state;
}

extern "C" void *kernel_create(const void *const *weights) {
  State *state = new State{{}, IS_RANGED ? nullptr : runs[0]};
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

extern "C" void kernel_run(void *opaque, const void *const *inputs, void *const *outputs) {
  State *state = (State *)opaque;
  void **buffers = state->buffers;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) buffers[at] = *outputs++;
  }
  if (state->run) state->run(buffers);
}
