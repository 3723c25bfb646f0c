
int kernel_resize(void *opaque, const int64_t *lengths) {
  struct state *state = opaque;
  int outside = first_outside(ranges, lengths);
  if (outside) return outside;
  for (int at = 0; at < LENGTHS; at++) ((int *)state->buffers[LENGTHS_BUFFER])[at] = (int)lengths[at];
  state->run = runs[bucket_of(lengths)];
  return 0;
}
