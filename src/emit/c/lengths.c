
static int use_lengths(struct state *state, const int64_t *lengths) {
  for (int at = 0; at < LENGTHS; at++) ((int *)state->buffers[LENGTHS_BUFFER])[at] = (int)lengths[at];
  state->run = runs[bucket_of(lengths)];
  return 0;
}
