typedef int loose_int __attribute__((aligned(1), may_alias));

typedef short shorts __attribute__((vector_size(4 * LANES)));

typedef short loose_shorts __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

typedef unsigned char loose_pairs __attribute__((vector_size(2 * LANES), aligned(1), may_alias));

INLINE ints load_shorts(const short *from) {
#if defined(__AVX2__)
  ints whole;
  __asm__("vpmovsxwd %1, %0" : "=v"(whole) : "m"(*(const loose_shorts *)from));
  return whole;
#else
  return __builtin_convertvector(*(const loose_shorts *)from, ints);
#endif
}

/* Two bytes for each lane, widened to its halves. */
INLINE ints load_pairs(const void *from) {
#if defined(__AVX2__)
  ints whole;
  __asm__("vpmovzxbw %1, %0" : "=v"(whole) : "m"(*(const loose_pairs *)from));
  return whole;
#else
  return (ints)__builtin_convertvector(*(const loose_pairs *)from, shorts);
#endif
}

INLINE ints load_signed_pairs(const void *from) {
#if defined(__AVX2__)
  ints whole;
  __asm__("vpmovsxbw %1, %0" : "=v"(whole) : "m"(*(const loose_pairs *)from));
  return whole;
#else
  return (ints)(((shorts)load_pairs(from) ^ 0x80) - 0x80);
#endif
}

INLINE void store_shorts(short *to, ints x) { *(loose_shorts *)to = __builtin_convertvector(x, loose_shorts); }

/* Without AVX-512, compilers narrow a vector to bytes one lane at a time. */
INLINE void store_bytes(void *to, ints x) {
#if defined(__AVX2__) && LANES == 8
  __asm__("vpshufb %2, %1, %0" : "=x"(x) : "x"(x), "xm"(splat_int(0x0c080400)));
  x = PICK(x, x, 0, 4, 0, 4, 0, 4, 0, 4);
  __builtin_memcpy(to, &x, LANES);
#else
  *(loose_bytes *)to = __builtin_convertvector(x, loose_bytes);
#endif
}

/* The exponent's ones are hidden from the compiler, which would otherwise set them anew for each mask. */
INLINE floats float_of_bits(ints bits, ints mask) {
  return (floats)((bits | (ints)roundtof32_v((floats)splat_int(0x7f800000))) & mask);
}

INLINE long load_nibble(const unsigned char *from, long index) { return from[index >> 1] >> (index & 1) * 4 & 15; }

INLINE ints load_masked_nibbles(const unsigned char *from, long index, ints mask) {
  ints some = {0};
  for (int lane = 0; lane < LANES; lane++)
    if (mask[lane]) some[lane] = (int)load_nibble(from, index + lane);
  return some;
}

INLINE ints load_nibbles(const unsigned char *from, long index) {
  static const int lanes[32] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
  if (index & 1 || LANES > 16) return load_masked_nibbles(from, index, splat_int(-1));
  int whole[2] = {0};
  __builtin_memcpy(whole, from + (index >> 1), LANES > 16 ? 8 : LANES / 2);
  ints lane = *(const loose_ints *)lanes;
  return select_ints(lane < 8, splat_int(whole[0]), splat_int(whole[1])) >> (lane & 7) * 4 & 15;
}

/* Another thread may write the other half of the byte. */
INLINE void store_nibble(unsigned char *to, long index, long x) {
  int shift = (index & 1) * 4;
  __atomic_fetch_and(to + (index >> 1), ~(15 << shift), __ATOMIC_RELAXED);
  __atomic_fetch_or(to + (index >> 1), (x & 15) << shift, __ATOMIC_RELAXED);
}

INLINE void store_nibbles(unsigned char *to, long index, ints x) {
  int lane = 0;
  if (index & 1) store_nibble(to, index, x[lane++]);
  for (; lane + 1 < LANES; lane += 2) to[(index + lane) >> 1] = (x[lane] & 15) | x[lane + 1] << 4;
  if (lane < LANES) store_nibble(to, index + lane, x[lane]);
}

INLINE ints dot_pairs(ints a, ints b, ints sum) {
  ints products;
#if defined(__AVX2__)
  __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "vm"(b));
  return sum;
#elif defined(__SSE2__)
  __asm__("pmaddwd %2, %0" : "=x"(products) : "0"(a), "x"(b));
#else
  ints high;
  __asm__("smull %0.4s, %2.4h, %3.4h\n smull2 %1.4s, %2.8h, %3.8h" : "=&w"(products), "=&w"(high) : "w"(a), "w"(b));
  __asm__("addp %0.4s, %1.4s, %2.4s" : "=w"(products) : "w"(products), "w"(high));
#endif
  return (ints)((words)sum + (words)products);
}

INLINE ints dot_mixed_bytes(ints a, ints b, ints sum) {
#if LANES == 16
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "vm"(b));
#else
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "xm"(b));
#endif
  return sum;
}

INLINE ints dot_small_bytes(ints a, ints b, ints sum) {
  ints products;
  __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
          : "+v"(sum), "=&v"(products) : "v"(a), "vm"(b), "vm"(splat_int(0x10001)));
  return sum;
}

/* NEON's `sdot` is given by its encoding. Its name would need a flag, with which all the other code could stop working
   on the older processors that `kernel_create` has to turn away. */
#if !defined(__ARM_FEATURE_SVE)
__asm__(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lnumber_v\\n, \\n\n.endr");
#endif
INLINE ints dot_signed_bytes(ints a, ints b, ints sum) {
#if defined(__ARM_FEATURE_SVE)
  return (sve_ints)svdot_s32((sve_ints)sum, svreinterpret_s8_s32((sve_ints)a), svreinterpret_s8_s32((sve_ints)b));
#else
  __asm__(".inst 0x4e809400 + .Lnumber_%0 + .Lnumber_%1 * 32 + .Lnumber_%2 * 65536" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
#endif
}
