
EXPORTED void kernel_run(void *state, const void *const *inputs, void *const *outputs) {
  run_steps((struct state *)state, inputs, outputs);
}

#ifdef LENGTHS
EXPORTED int kernel_resize(void *state, const int64_t *lengths) {
  int outside = first_outside(ranges, lengths);
  return outside ? outside : use_lengths((struct state *)state, lengths);
}
#endif
