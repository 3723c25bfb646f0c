/* Adding 2^23 leaves no bits for a fraction. */
INLINE floats round_v(floats x) {
#if defined(__AVX__) && LANES == 8
  return __builtin_ia32_roundps256(x, 8);
#else
  floats size = abs_v(x);
  return select_v(size < 0x1p23f, with_sign((size + 0x1p23f) - 0x1p23f, x), x);
#endif
}

INLINE ints nearest_v(floats x) {
#if defined(__AVX__) && LANES == 8
  return __builtin_ia32_cvtps2dq256(x);
#else
  return to_ints(round_v(x));
#endif
}

INLINE floats floor_v(floats x) {
  floats whole = round_v(x);
  return whole - (floats)((whole > x) & (ints)splat(1.0f));
}

INLINE floats isnan_v(floats x) { return (floats)((x != x) & (ints)splat(1.0f)); }

/* Long division of the significands, 32 bits at a time. */
__attribute__((noinline))
static float fmod_s(float x, float y) {
  union { float value; unsigned bits; } a = {__builtin_fabsf(x)}, b = {__builtin_fabsf(y)};
  if (!(a.value < __builtin_inff() && b.value > 0.0f)) return __builtin_nanf("");
  if (a.value < b.value) return x;
  long high = max_int(a.bits >> 23, 1), low = max_int(b.bits >> 23, 1);
  unsigned long long divisor = b.bits - ((low - 1) << 23), rest = (a.bits - ((high - 1) << 23)) % divisor;
  for (long gap = high - low; gap > 0; gap -= 32) rest = (rest << min_int(gap, 32)) % divisor;
  b.bits = low << 23;
  return __builtin_copysignf((float)rest * 0x1p-23f * b.value, x);
}

INLINE floats fmod_v(floats x, floats y) {
  for (int lane = 0; lane < LANES; lane++) x[lane] = fmod_s(x[lane], y[lane]);
  return x;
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

/* As `log_v` of 1 + x, except that near zero it takes x itself, before the sum has rounded it. */
INLINE floats log1p_v(floats x) {
  floats sum = 1.0f + x;
  ints n = ((ints)abs_v(sum) - 0x3f3504f3) >> 23;
  floats f = select_v(n == 0, x, (floats)((words)sum - ((words)n << 23)) - 1.0f), s = f / (f + 2.0f), z = s * s;
  floats near = s * ((((2.0f / 9 * z + 2.0f / 7) * z + 2.0f / 5) * z + 2.0f / 3) * z + 2.0f);
  floats edge = select_v(sum == 0.0f, splat(-__builtin_inff()), (floats)((ints)sum | (sum < 0.0f)));
  return select_v((sum > 0.0f) & (sum < __builtin_inff()), to_floats(n) * 0.693147181f + near, edge);
}

INLINE floats expm1_v(floats x) {
  floats tail = ((((1.0f / 5040 * x + 1.0f / 720) * x + 1.0f / 120) * x + 1.0f / 24) * x + 1.0f / 6) * x + 0.5f;
  return select_v(abs_v(x) < 0.35f, x + x * x * tail, exp_v(x) - 1.0f);
}

/* The steps of log_v and exp_v in doubles, so that a power which is a float, such as 49, is that float. */
__attribute__((noinline))
static floats pow_v(floats x, floats y) {
  typedef double doubles __attribute__((vector_size(8 * LANES)));
  floats base = abs_v(x);
  ints tiny = base < 0x1p-126f;
  ints bits = (ints)select_v(tiny, base * 0x1p24f, base);
  ints n = (bits - 0x3f3504f3) >> 23;
  doubles m = __builtin_convertvector((floats)(bits - n * (1 << 23)), doubles), s = (m - 1.0) / (m + 1.0), z = s * s;
  doubles log = s * ((((((2.0 / 13 * z + 2.0 / 11) * z + 2.0 / 9) * z + 2.0 / 7) * z + 2.0 / 5) * z + 2.0 / 3) * z + 2.0);
  doubles twos = __builtin_convertvector(y, doubles) * (log * 1.4426950408889634 + __builtin_convertvector(n - (tiny & 24), doubles));
  floats rough = __builtin_convertvector(twos, floats);
  ints is_usual = (abs_v(rough) < 160.0f) & (base > 0.0f) & (base < __builtin_inff());
  ints whole = to_ints(round_v((floats)((ints)rough & is_usual))), half = whole >> 1;
  doubles r = (twos - __builtin_convertvector(whole, doubles)) * 0.6931471805599453;
  doubles tail = (((1.0 / 362880 * r + 1.0 / 40320) * r + 1.0 / 5040) * r + 1.0 / 720) * r + 1.0 / 120;
  floats near = __builtin_convertvector(((((tail * r + 1.0 / 24) * r + 1.0 / 6) * r + 0.5) * r + 1.0) * r + 1.0, floats);
  floats usual = near * (floats)((half + 127) << 23) * (floats)((whole - half + 127) << 23);
  floats edge = select_v((base > 1.0f) == (y > 0.0f), splat(__builtin_inff()), splat(0.0f));
  floats size = select_v(base == 1.0f, base, select_v(is_usual, usual, edge));
  ints is_whole = round_v(y) == y, is_odd = is_whole & (round_v(y * 0.5f) != y * 0.5f);
  ints is_nan = (x != x) | (y != y) | ((x < 0.0f) & (base < __builtin_inff()) & ~is_whole);
  floats power = (floats)((ints)select_v(is_odd, with_sign(size, x), size) | is_nan);
  return select_v((y == 0.0f) | (x == 1.0f), splat(1.0f), power);
}

INLINE floats sigmoid_v(floats x) { return 1.0f / (1.0f + exp_v(-x)); }

/* A rational function, fitted for its relative error up to 9, where it has reached one. */
INLINE floats tanh_v(floats x) {
  x = min_v(splat(9.0f), max_v(splat(-9.0f), x));
  floats z = x * x;
  floats above = (((1.34196343e-8f * z + 2.06611294e-5f) * z + 0.00349898799f) * z + 0.133839741f) * z + 1.0f;
  floats below = (((7.80465314e-7f * z + 0.000329102506f) * z + 0.0258901753f) * z + 0.467172951f) * z + 1.0f;
  return min_v(splat(1.0f), max_v(splat(-1.0f), x * above / below));
}

/* A minimax rational function, whose relative error is 2e-8 up to where erf rounds to one. */
INLINE floats erf_v(floats x) {
  floats size = min_v(splat(3.925f), abs_v(x)), z = size * size;
  floats above = ((((2.04602228e-6f * z + 2.84844747e-4f) * z + 3.77259505e-3f) * z + 5.27694375e-2f) * z + 0.190594776f) * z + 1.12837915f;
  floats below = ((((3.8047785e-5f * z + 1.16386905e-3f) * z + 1.49832877e-2f) * z + 0.114183147f) * z + 0.502242953f) * z + 1.0f;
  return with_sign(min_v(splat(1.0f), size * above / below + (floats)((size > 3.9f) & (ints)splat(1.0f))), x);
}

/* An angle as a fraction of a turn. As Payne and Hanek do, it multiplies by just those bits of 1 / 2pi that give the fraction. */
__attribute__((noinline))
static unsigned long long phase_of(float x) {
  static const unsigned long long turns[] = {0x28be60db, 0x9391054a7f09d5f4, 0x7d4d377036d8a566, 0x4f10e41000000000};
  union { float value; unsigned bits; } angle = {x};
  int start = (angle.bits >> 23 & 0xff) - 118, word = start / 64, shift = start % 64;
  unsigned long long phase = (turns[word] << shift | turns[word + 1] >> 1 >> (63 - shift)) * ((angle.bits & 0x7fffff) | 0x800000);
  return x < 0.0f ? -phase : phase;
}

/* sin(x + quarters pi / 2), from the series around the nearest multiple of pi / 2, which is taken in three parts. */
INLINE floats wave(floats x, int quarters) {
  floats shifted = x * 0.636619772f + 0x1.8p23f, n = shifted - 0x1.8p23f;
  floats r = ((x - n * 1.5703125f) - n * 4.83751297e-4f) - n * 7.54978995e-8f;
  ints quadrant = (ints)shifted, is_far = (abs_v(x) > 8192.0f) & (abs_v(x) < __builtin_inff());
  if (any_lane(is_far))
    for (int lane = 0; lane < LANES; lane++) {
      if (!is_far[lane]) continue;
      unsigned long long phase = phase_of(x[lane]);
      quadrant[lane] = (phase + (1ull << 61)) >> 62;
      r[lane] = (float)(long long)(phase << 2) * (1.57079633f * 0x1p-64f);
    }
  quadrant = (quadrant & 3) + quarters;
  floats z = r * r;
  floats odd = r + r * z * (((1.0f / 362880 * z - 1.0f / 5040) * z + 1.0f / 120) * z - 1.0f / 6);
  floats even = 1.0f + z * (((1.0f / 40320 * z - 1.0f / 720) * z + 1.0f / 24) * z - 0.5f);
  floats size = select_v((quadrant & 1) != 0, even, odd);
  return select_v((quadrant & 2) != 0, -size, size);
}

INLINE floats sin_v(floats x) { return wave(x, 0); }

INLINE floats cos_v(floats x) { return wave(x, 1); }
