#define INLINE static __device__ __forceinline__

struct bool4 {
  bool x, y, z, w;
};

struct __align__(8) half4 {
  unsigned short x, y, z, w;
};

#define EACH1(Result, name, Operand, f) \
  INLINE Result name(Operand a) { return {f(a.x), f(a.y), f(a.z), f(a.w)}; }
#define EACH2(name, f) \
  INLINE float4 name(float4 a, float4 b) { return {f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w)}; }
#define INFIX(Result, op, Operand) \
  INLINE Result operator op(Operand a, Operand b) { \
    return {(decltype(Result::x))(a.x op b.x), (decltype(Result::x))(a.y op b.y), \
            (decltype(Result::x))(a.z op b.z), (decltype(Result::x))(a.w op b.w)}; \
  }

#ifdef __CUDACC__
INLINE float from_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
INLINE unsigned short to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif
/* A flat grid's blockIdx.y is zero, which the compiler cannot know. */
INLINE float roundtof32f(float x) { return __uint_as_float(__float_as_uint(x) ^ blockIdx.y); }
INLINE float roundtof16f(float x) { return from_half(to_half(x)); }
INLINE float sigmoidf(float x) { return x < -87.0f ? 0.0f : __fdividef(1.0f, 1.0f + __expf(-x)); }
INLINE float is_nan(float x) { return x != x; }
/* fminf and fmaxf would lose a NaN. */
#if __CUDA_ARCH__ >= 800
INLINE float least(float a, float b) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
INLINE float most(float a, float b) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
#else
INLINE float least(float a, float b) { return a != a || a < b ? a : b; }
INLINE float most(float a, float b) { return a != a || a > b ? a : b; }
#endif
/* powf may miss a whole power such as 49. */
INLINE float power(float x, float y) {
  if (y != rintf(y) || fabsf(y) > 64.0f) return powf(x, y);
  double product = 1, square = x;
  for (int rest = int(fabsf(y)); rest > 0; rest >>= 1, square *= square) product *= rest & 1 ? square : 1;
  return y < 0 ? 1 / product : product;
}
INLINE unsigned to_bytes(int4 a) { return (a.x & 255) | (a.y & 255) << 8 | (a.z & 255) << 16 | unsigned(a.w) << 24; }
INLINE int4 splat(int x) { return {x, x, x, x}; }
INLINE uint4 splat(unsigned x) { return {x, x, x, x}; }
INLINE float4 splat(float x) { return {x, x, x, x}; }
INLINE bool4 splat(bool x) { return {x, x, x, x}; }
INLINE float4 select4(bool4 c, float4 a, float4 b) {
  return {c.x ? a.x : b.x, c.y ? a.y : b.y, c.z ? a.z : b.z, c.w ? a.w : b.w};
}
INLINE float4 fmaf4(float4 a, float4 b, float4 c) {
  return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w)};
}
template <class T> INLINE T shuffle_xor(T x, int mask) { return __shfl_xor_sync(0xffffffff, x, mask); }
INLINE float4 shuffle_xor(float4 a, int mask) {
  return {shuffle_xor(a.x, mask), shuffle_xor(a.y, mask), shuffle_xor(a.z, mask), shuffle_xor(a.w, mask)};
}
EACH1(float4, from_half, half4, from_half)
EACH1(half4, to_half, float4, to_half)
EACH1(float4, operator-, float4, -)
EACH1(bool4, operator!, bool4, !)
INFIX(float4, +, float4) INFIX(float4, -, float4) INFIX(float4, *, float4) INFIX(float4, /, float4)
INFIX(bool4, <, float4) INFIX(bool4, <=, float4) INFIX(bool4, ==, float4) INFIX(bool4, !=, float4)
INFIX(bool4, &, bool4) INFIX(bool4, |, bool4)
