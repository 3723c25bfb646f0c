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

INLINE long clamp_index(unsigned long index, unsigned long last) { return index < last ? index : last; }

INLINE floats select_v(ints mask, floats a, floats b) { return (floats)(((ints)a & mask) | ((ints)b & ~mask)); }

INLINE ints select_ints(ints mask, ints a, ints b) { return (a & mask) | (b & ~mask); }

INLINE long min_int(long a, long b) { return a < b ? a : b; }

INLINE long max_int(long a, long b) { return a > b ? a : b; }

INLINE ints min_ints(ints a, ints b) { return select_ints(a < b, a, b); }

INLINE ints max_ints(ints a, ints b) { return select_ints(a > b, a, b); }

INLINE float min_s(float a, float b) { return a < b ? a : b; }

INLINE float max_s(float a, float b) { return a > b ? a : b; }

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

INLINE ints load_masked_halves(const unsigned short *from, ints mask) {
  ints some = {0};
  for (int lane = 0; lane < LANES; lane++)
    if (mask[lane]) some[lane] = from[lane];
  return some;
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

INLINE floats roundtof16_v(floats x) { return from_halves(to_halves(x)); }

INLINE floats truncate_v(floats x) { return select_v(abs_v(x) < 0x1p23f, to_floats(to_ints(x)), x); }

INLINE floats floor_v(floats x) {
  floats whole = truncate_v(x);
  return whole + to_floats(whole > x);
}

INLINE floats sqrt_v(floats x) {
#if defined(__AVX__)
  __asm__("vsqrtps %0, %0" : "+v"(x));
#elif defined(__ARM_FEATURE_SVE)
  x = (sve_floats)svsqrt_x(svptrue_b32(), (sve_floats)x);
#elif defined(__aarch64__) && LANES == 4
  __asm__("fsqrt %0.4s, %0.4s" : "+w"(x));
#else
  for (int lane = 0; lane < LANES; lane++) x[lane] = __builtin_sqrtf(x[lane]);
#endif
  return x;
}

INLINE floats rsqrt_v(floats x) { return 1.0f / sqrt_v(x); }

/* 2^n e^r, with a minimax polynomial for r. The large addend leaves n + 127 in the lowest bits. */
INLINE floats exp_v(floats x) {
  x = max_v(splat(-88.0f), x);
  floats shifted = min_v(splat(88.3f), x) * 1.44269504f + (0x1.8p23f + 127);
  floats r = x - (shifted - (0x1.8p23f + 127)) * 0.693147181f;
  floats near = ((((0.00829030935f * r + 0.0418979716f) * r + 0.166676365f) * r + 0.499991492f) * r + 0.999999707f) * r + 1.0f;
  return near * (floats)((ints)shifted << 23);
}

/* With x = 2^n m and m near one, log m is twice the inverse tanh of (m - 1) / (m + 1). */
INLINE floats log_v(floats x) {
  ints tiny = x < 0x1p-126f;
  ints bits = (ints)select_v(tiny, x * 0x1p24f, x);
  ints n = ((bits & 0x7fffffff) - 0x3f3504f3) >> 23;
  floats m = (floats)(bits - n * (1 << 23)), s = (m - 1.0f) / (m + 1.0f), z = s * s;
  floats near = s * ((((2.0f / 9 * z + 2.0f / 7) * z + 2.0f / 5) * z + 2.0f / 3) * z + 2.0f);
  floats result = to_floats(n - (tiny & 24)) * 0.693147181f + near;
  floats edge = select_v(x == 0.0f, splat(-__builtin_inff()), select_v(x < 0.0f, splat(__builtin_nanf("")), x));
  return select_v((x > 0.0f) & (x < __builtin_inff()), result, edge);
}

INLINE floats pow_v(floats x, floats y) {
  floats size = exp_v(y * log_v(abs_v(x)));
  floats negative = select_v(floor_v(y) != y, splat(__builtin_nanf("")), select_v(floor_v(y * 0.5f) != y * 0.5f, -size, size));
  return select_v(y == 0.0f, splat(1.0f), select_v(x < 0.0f, negative, size));
}

INLINE floats sigmoid_v(floats x) { return 1.0f / (1.0f + exp_v(-x)); }

/* The series keeps small arguments from cancelling. */
INLINE floats tanh_v(floats x) {
  floats size = abs_v(x), z = x * x;
  floats small = size + size * z * (z * (2.0f / 15) - 1.0f / 3);
  return with_sign(select_v(size < 0.1f, small, 1.0f - 2.0f / (exp_v(size + size) + 1.0f)), x);
}

/* Abramowitz and Stegun's formula 7.1.26. */
INLINE floats erf_v(floats x) {
  floats t = 1.0f / (1.0f + 0.3275911f * abs_v(x));
  floats tail = ((((1.061405429f * t - 1.453152027f) * t + 1.421413741f) * t - 0.284496736f) * t + 0.254829592f) * t;
  return with_sign(abs_v(1.0f - tail * exp_v(-x * x)), x);
}

/* sin(x + pi turn), from the series around the nearest multiple of pi, which is taken in three parts. */
INLINE floats wave(floats x, float turn) {
  floats shifted = (x * 0.318309886f + turn) + 0x1.8p23f, n = (shifted - 0x1.8p23f) - turn;
  floats r = ((x - n * 3.140625f) - n * 9.67502594e-4f) - n * 1.50995799e-7f;
  r = min_v(splat(1.6f), max_v(splat(-1.6f), r));
  floats z = r * r;
  floats near = r + r * z * ((((-1.0f / 39916800 * z + 1.0f / 362880) * z - 1.0f / 5040) * z + 1.0f / 120) * z - 1.0f / 6);
  return select_v(((ints)shifted & 1) != 0, -near, near);
}

INLINE floats sin_v(floats x) { return wave(x, 0.0f); }

INLINE floats cos_v(floats x) { return wave(x, 0.5f); }
