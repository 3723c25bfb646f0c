/* Other threads may write the rest of the word. */
INLINE void store_nibble(unsigned char *to, int index, int x) {
  atomicAnd((unsigned *)to + index / 8, ~(15u << index % 8 * 4));
  atomicOr((unsigned *)to + index / 8, (x & 15u) << index % 8 * 4);
}
