
#define FULL -2

/* The first length is the past: the rows that earlier runs appended. */
EXPORTED void kernel_reset(void *state) { ((struct state *)state)->lengths[0] = 0; }

#if LENGTHS > 1
EXPORTED int kernel_resize(void *opaque, const int64_t *given) {
  struct state *state = (struct state *)opaque;
  int64_t lengths[LENGTHS] = {0};
  for (int at = 1; at < LENGTHS; at++) lengths[at] = given[at - 1];
  int outside = first_outside(ranges, lengths);
  if (outside) return outside - 1;
  if (state->lengths[0] + APPENDED(lengths) > CONTEXT) return FULL;
  for (int at = 1; at < LENGTHS; at++) state->lengths[at] = lengths[at];
  return 0;
}
#endif

EXPORTED int kernel_run(void *opaque, const void *const *inputs, void *const *outputs) {
  struct state *state = (struct state *)opaque;
  int64_t lengths[LENGTHS], count = APPENDED(state->lengths);
  for (int at = 0; at < LENGTHS; at++) lengths[at] = state->lengths[at];
  if (lengths[0] + count > CONTEXT) return FULL;
  if (first_outside(ranges, lengths)) return 1;
  /* Only a decoder has more than one piece. Its one input is the tokens, and its last length is their count. */
  for (int64_t done = 0; done < count; done += PIECE, lengths[0] += PIECE) {
    const void *tokens[] = {done ? (const int *)inputs[0] + done : 0};
    if (count > PIECE) lengths[LENGTHS - 1] = count - done < PIECE ? count - done : PIECE;
    if (use_lengths(state, lengths)) return -1;
    run_steps(state, done ? tokens : inputs, outputs);
  }
  state->lengths[0] += count;
  return 0;
}
