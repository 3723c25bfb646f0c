/* The kernels come simplified and in order. These passes take a third of gcc's time, and make them no faster. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC optimize("no-tree-pre", "no-tree-vrp", "no-tree-ccp", "no-tree-pta", "no-tree-dse", "no-tree-sink")
#pragma GCC optimize("no-tree-dominator-opts", "no-tree-reassoc", "no-tree-slsr", "no-tree-loop-ivcanon")
#pragma GCC optimize("no-tree-loop-distribute-patterns", "no-store-merging", "no-ipa-modref")
#pragma GCC optimize("no-gcse", "no-dse", "no-schedule-insns2", "ira-region=one")
#endif
typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int ints __attribute__((vector_size(4 * LANES)));
#define INLINE static inline __attribute__((always_inline, unused))

typedef float loose_floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef int loose_ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef unsigned words __attribute__((vector_size(4 * LANES)));

typedef unsigned loose_words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef unsigned char loose_bytes __attribute__((vector_size(LANES), aligned(1), may_alias));

typedef unsigned short loose_halves __attribute__((vector_size(2 * LANES), aligned(2), may_alias));

#ifdef __clang__
#define PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (ints){__VA_ARGS__})
#endif

#ifdef __ARM_FEATURE_SVE
#include <arm_sve.h>
typedef svfloat32_t sve_floats __attribute__((arm_sve_vector_bits(32 * LANES)));
typedef svint32_t sve_ints __attribute__((arm_sve_vector_bits(32 * LANES)));
#endif

/* Optimising what prepares a weight can take a quarter of a trial. */
#ifdef __clang__
#define RUNS_ONCE __attribute__((cold))
#else
#define RUNS_ONCE __attribute__((optimize("Og")))
#endif

/* What a kernel does hundreds of times is a macro, since inlining takes the compiler longer. */
#define splat(x) ((float)(x) - (floats){0})

INLINE ints splat_int(long x) { return (int)x - (ints){0}; }

INLINE floats to_floats(ints x) { return __builtin_convertvector(x, floats); }

INLINE ints to_ints(floats x) { return __builtin_convertvector(x, ints); }

INLINE floats words_to_floats(words x) { return __builtin_convertvector(x, floats); }

/* Where gcc sees how an index was chosen, it turns `c ? X[c ? i : 0] : y` into a load of X[i] that always runs. */
INLINE long opaque(long index) {
  __asm__("" : "+r"(index));
  return index;
}

INLINE long clamp_index(unsigned long index, unsigned long last) { return opaque(index < last ? index : last); }

INLINE floats select_v(ints mask, floats a, floats b) { return (floats)(((ints)a & mask) | ((ints)b & ~mask)); }

INLINE ints select_ints(ints mask, ints a, ints b) { return (a & mask) | (b & ~mask); }

INLINE words select_words(ints mask, words a, words b) { return (words)select_ints(mask, (ints)a, (ints)b); }

INLINE words min_words(words a, words b) { return select_words(a < b, a, b); }

INLINE words max_words(words a, words b) { return select_words(a > b, a, b); }

INLINE int any_lane(ints mask) {
#if defined(__AVX512F__) && LANES == 16
  return __builtin_ia32_cmpd512_mask(mask, (ints){0}, 4, -1);
#elif defined(__AVX__) && LANES == 8
  return __builtin_ia32_movmskps256((floats)mask);
#else
  int any = 0;
  for (int lane = 0; lane < LANES; lane++) any |= mask[lane];
  return any;
#endif
}

INLINE long min_int(long a, long b) { return a < b ? a : b; }

INLINE long max_int(long a, long b) { return a > b ? a : b; }

INLINE ints min_ints(ints a, ints b) { return select_ints(a < b, a, b); }

INLINE ints max_ints(ints a, ints b) { return select_ints(a > b, a, b); }

INLINE float min_s(float a, float b) { return a < b ? a : b; }

INLINE float max_s(float a, float b) { return a > b ? a : b; }

INLINE float least_s(float a, float b) { return a != a ? a : min_s(a, b); }

INLINE float most_s(float a, float b) { return a != a ? a : max_s(a, b); }

/* Like max_v, it keeps a NaN only in `b`. */
INLINE floats min_v(floats a, floats b) {
#if defined(__AVX__)
  floats least;
  __asm__("vminps %2, %1, %0" : "=v"(least) : "v"(a), "v"(b));
  return least;
#elif defined(__ARM_FEATURE_SVE)
  return (sve_floats)svmin_x(svptrue_b32(), (sve_floats)a, (sve_floats)b);
#else
  return select_v(a < b, a, b);
#endif
}

INLINE floats max_v(floats a, floats b) {
#if defined(__AVX__)
  floats most;
  __asm__("vmaxps %2, %1, %0" : "=v"(most) : "v"(a), "v"(b));
  return most;
#elif defined(__ARM_FEATURE_SVE)
  return (sve_floats)svmax_x(svptrue_b32(), (sve_floats)a, (sve_floats)b);
#else
  return select_v(a > b, a, b);
#endif
}

/* These keep a NaN in either operand: a truth's bits are those of a NaN. A reduction's total is `a`. */
INLINE floats least_v(floats a, floats b) { return (floats)((ints)min_v(b, a) | (b != b)); }

INLINE floats most_v(floats a, floats b) { return (floats)((ints)max_v(b, a) | (b != b)); }

/* Left to choose among x86's three forms, gcc moves and spills accumulators that would have fitted. */
#if defined(__FMA__) && !defined(__clang__)
#define fma_v(a, b, sum) \
  __extension__({ floats fused; __asm__("vfmadd231ps %2, %1, %0" : "=v"(fused) : "%v"(a), "vm"(b), "0"(sum)); fused; })
#else
#define fma_v(a, b, sum) ((a) * (b) + (sum))
#endif

/* Lanes outside the mask are zero, and their memory is not touched. */
INLINE floats load_masked(const float *from, ints mask) {
#if defined(__AVX512F__) && LANES == 16
  return __builtin_ia32_loadups512_mask(from, (floats){0}, __builtin_ia32_cmpd512_mask(mask, (ints){0}, 4, -1));
#elif defined(__AVX__) && LANES == 8
  return __builtin_ia32_maskloadps256((const void *)from, mask);
#elif defined(__ARM_FEATURE_SVE)
  return (sve_floats)svld1(svcmpne(svptrue_b32(), (sve_ints)mask, 0), from);
#else
  int all = -1;
  for (int lane = 0; lane < LANES; lane++) all &= mask[lane];
  if (all) return *(const loose_floats *)from;
  floats some = {0};
  for (int lane = 0; lane < LANES; lane++)
    if (mask[lane]) some[lane] = from[lane];
  return some;
#endif
}

INLINE floats gather(const void *from, ints at) {
#if defined(__AVX512F__) && LANES == 16
  return __builtin_ia32_gathersiv16sf((floats){0}, from, at, -1, 4);
#elif defined(__AVX2__) && LANES == 8 && defined(__clang__)
  return __builtin_ia32_gatherd_ps256((floats){0}, from, at, (floats)splat_int(-1), 4);
#elif defined(__AVX2__) && LANES == 8
  return __builtin_ia32_gathersiv8sf((floats){0}, from, at, (floats)splat_int(-1), 4);
#else
  ints all = {0};
  for (int lane = 0; lane < LANES; lane++) __builtin_memcpy((int *)&all + lane, (const int *)from + at[lane], 4);
  return (floats)all;
#endif
}

INLINE ints load_masked_halves(const unsigned short *from, ints mask) {
  ints some = {0};
  for (int lane = 0; lane < LANES; lane++)
    if (mask[lane]) some[lane] = from[lane];
  return some;
}

INLINE ints load_bytes(const void *from) {
#if defined(__AVX2__)
  ints whole;
  __asm__("vpmovzxbd %1, %0" : "=v"(whole) : "m"(*(const loose_bytes *)from));
  return whole;
#else
  return __builtin_convertvector(*(const loose_bytes *)from, ints);
#endif
}

INLINE ints load_signed_bytes(const void *from) {
#if defined(__AVX2__)
  ints whole;
  __asm__("vpmovsxbd %1, %0" : "=v"(whole) : "m"(*(const loose_bytes *)from));
  return whole;
#else
  return (load_bytes(from) ^ 0x80) - 0x80;
#endif
}

INLINE ints load_masked_bytes(const void *from, ints mask) {
  if (!any_lane(~mask)) return load_bytes(from);
  ints some = {0};
  for (int lane = 0; lane < LANES; lane++)
    if (mask[lane]) some[lane] = ((const unsigned char *)from)[lane];
  return some;
}

INLINE ints saturate_v(floats x) {
  ints near = to_ints((floats)((ints)x & (x > -0x1p31f) & (x < 0x1p31f)));
  return near | ((x >= 0x1p31f) & 0x7fffffff) | ((x <= -0x1p31f) & ~0x7fffffff);
}

INLINE words saturate_unsigned_v(floats x) {
  ints high = (saturate_v(x - 0x1p31f) | ~0x7fffffff) & (x >= 0x1p31f);
  return (words)(high | (saturate_v(x) & (x > 0.0f) & (x < 0x1p31f)));
}

INLINE floats abs_v(floats x) { return (floats)((ints)x & 0x7fffffff); }

INLINE floats with_sign(floats size, floats of) { return (floats)((ints)size | ((ints)of & ~0x7fffffff)); }

INLINE floats from_halves(ints bits) {
  ints size = (bits & 0x7fff) << 13;
  ints finite = (ints)((floats)size * 0x1p112f);
  return (floats)(finite | ((size >= 0x0f800000) & 0x7f800000) | ((bits > 0x7fff) & ~0x7fffffff));
}

INLINE floats load_halves(const unsigned short *from) {
#if defined(__F16C__)
  floats whole;
  __asm__("vcvtph2ps %1, %0" : "=v"(whole) : "m"(*(const loose_halves *)from));
  return whole;
#else
  return from_halves(__builtin_convertvector(*(const loose_halves *)from, ints));
#endif
}

INLINE float from_half(int bits) {
#if defined(__F16C__)
  float whole;
  __asm__("vmovd %1, %0; vcvtph2ps %0, %0" : "=x"(whole) : "r"(bits));
  return whole;
#else
  return from_halves(splat_int(bits))[0];
#endif
}

/* Adding a power of two that is 2^13 times as large rounds away the bits that a half lacks. */
INLINE ints to_halves(floats x) {
  floats size = min_v(abs_v(x), splat(65536.0f));
  floats large = max_v((floats)((ints)size & 0x7f800000), splat(0x1p-14f)) * 0x1p13f;
  ints bits = (ints)(((size + large) - large) * 0x1p-112f) >> 13;
  return bits | ((x != x) & 0x7e00) | (((ints)x >> 16) & 0x8000);
}

INLINE floats roundtof32_v(floats x) {
  int unknown = 0;
  __asm__("" : "+r"(unknown));
  return (floats)((ints)x ^ unknown);
}

INLINE floats roundtof16_v(floats x) { return from_halves(to_halves(x)); }
