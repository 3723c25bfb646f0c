/* Floats have no atomic maximum or minimum. */
INLINE void update_extreme(float *element, float term, bool is_max) {
  for (unsigned bits = __float_as_uint(*element), seen;; bits = seen) {
    float held = __uint_as_float(bits);
    seen = atomicCAS((unsigned *)element, bits, __float_as_uint(is_max ? most(held, term) : least(held, term)));
    if (seen == bits) return;
  }
}
