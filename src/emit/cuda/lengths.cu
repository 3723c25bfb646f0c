
/* Gives -1 if the device fails. */
static int use_lengths(struct state *state, const int64_t *lengths) {
  int narrow[LENGTHS];
  for (int at = 0; at < LENGTHS; at++) narrow[at] = (int)lengths[at];
  bool copied = cudaMemcpy(state->buffers[LENGTHS_BUFFER], narrow, sizeof narrow, cudaMemcpyHostToDevice) == cudaSuccess;
  state->run = copied ? runs[bucket_of(lengths)] : nullptr;
  return copied ? 0 : -1;
}
