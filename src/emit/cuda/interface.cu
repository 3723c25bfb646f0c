/* The functions of kernel.h. Work goes to the default stream, and only creating waits for it. */

static const int TENSORS = sizeof tensors / sizeof *tensors;

static bool is_ours(int at) { return tensors[at].role == TEMPORARY || tensors[at].role == KEPT_WEIGHT; }

extern "C" void kernel_destroy(void *state) {
  void **buffers = (void **)state;
  for (int at = 0; buffers && at < TENSORS; at++)
    if (is_ours(at)) cudaFree(buffers[at]);
  delete[] buffers;
}

extern "C" void *kernel_create(const void *const *weights) {
  void **buffers = new void *[TENSORS]();
  bool whole = true;
  for (int at = 0; whole && at < TENSORS; at++) {
    if (is_ours(at)) whole = cudaMalloc(&buffers[at], tensors[at].bytes) == cudaSuccess;
    if (whole && tensors[at].role == KEPT_WEIGHT)
      whole = cudaMemcpy(buffers[at], *weights++, tensors[at].bytes, cudaMemcpyDeviceToDevice) == cudaSuccess;
    if (tensors[at].role == PREPARED_WEIGHT) buffers[at] = (void *)*weights++;
  }
  if (whole && prepare_steps(buffers) && cudaDeviceSynchronize() == cudaSuccess) return buffers;
  kernel_destroy(buffers);
  return nullptr;
}

extern "C" void kernel_run(void *state, const void *const *inputs, void *const *outputs) {
  void **buffers = (void **)state;
  for (int at = 0; at < TENSORS; at++) {
    if (tensors[at].role == INPUT) buffers[at] = (void *)*inputs++;
    if (tensors[at].role == OUTPUT) buffers[at] = *outputs++;
  }
  run_steps(buffers);
}
