
/* Gives -1 if the device fails. */
extern "C" int kernel_resize(void *opaque, const int64_t *lengths) {
  State *state = (State *)opaque;
  int outside = first_outside(ranges, lengths), narrow[LENGTHS];
  if (outside) return outside;
  for (int at = 0; at < LENGTHS; at++) narrow[at] = (int)lengths[at];
  bool copied = cudaMemcpy(state->buffers[LENGTHS_BUFFER], narrow, sizeof narrow, cudaMemcpyHostToDevice) == cudaSuccess;
  state->run = copied ? runs[bucket_of(lengths)] : nullptr;
  return copied ? 0 : -1;
}
