// Just enough of CUDA C++ for g++ to compile generated kernels. driver.cpp runs their threads.

#define __device__
#define __global__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static __attribute__((section("shim_shared")))
#define __align__(bytes) alignas(bytes)

struct alignas(16) float4 { float x, y, z, w; };
struct alignas(16) int4 { int x, y, z, w; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct dim3 {
  unsigned x, y;
  dim3(unsigned x = 0, unsigned y = 0) : x(x), y(y) {}
};

extern "C" {
extern dim3 threadIdx, blockIdx;
void __syncthreads();
float shim_shuffle(float value, unsigned from_lane);
void shim_launch(void (*thread)(void **), unsigned blocks, unsigned threads, void **arguments);
float expf(float), logf(float), sqrtf(float), tanhf(float), erff(float), sinf(float), cosf(float), fabsf(float);
float floorf(float), rintf(float), log1pf(float), expm1f(float), powf(float, float), fmodf(float, float), fmaf(float, float, float);
float from_half(unsigned short);
unsigned short to_half(float);
}

#define __expf expf
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline int4 make_int4(int x, int y, int z, int w) { return {x, y, z, w}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
template <class To, class From> To shim_bits(From from) { return __builtin_bit_cast(To, from); }
inline float __uint_as_float(unsigned bits) { return shim_bits<float>(bits); }
inline unsigned __float_as_uint(float x) { return shim_bits<unsigned>(x); }
inline int __float2int_rz(float x) { return x >= 0x1p31f ? 0x7fffffff : x < -0x1p31f ? ~0x7fffffff : x == x ? int(x) : 0; }
inline int __float2int_rn(float x) { return __float2int_rz(__builtin_rintf(x)); }
inline unsigned __float2uint_rz(float x) { return x >= 0x1p32f ? ~0u : x > 0 ? unsigned(x) : 0; }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float a, float b) { return a / b; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }
template <class T> T shim_shuffled(T value, unsigned lane) { return shim_bits<T>(shim_shuffle(shim_bits<float>(value), lane)); }
inline unsigned atomicAnd(unsigned *word, unsigned bits) { return __atomic_fetch_and(word, bits, __ATOMIC_RELAXED); }
inline unsigned atomicOr(unsigned *word, unsigned bits) { return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED); }
// A thread runs until it waits for others, so these need no lock.
template <class T> void atomicAdd(T *to, T x) { *to = T(1) / 2 ? *to + x : T(unsigned(*to) + unsigned(x)); }
template <class T> void atomicMax(T *to, T x) { *to = *to > x ? *to : x; }
template <class T> void atomicMin(T *to, T x) { *to = *to < x ? *to : x; }
inline unsigned atomicCAS(unsigned *word, unsigned old, unsigned bits) { return __sync_val_compare_and_swap(word, old, bits); }
template <class T> T __shfl_xor_sync(unsigned, T value, int mask) { return shim_shuffled(value, threadIdx.x % 32 ^ mask); }
template <class T> T __shfl_sync(unsigned, T value, int from, int width) {
  return shim_shuffled(value, threadIdx.x % 32 / width * width + from);
}

// Shared memory starts with whatever it held, so a block that reads before it writes gets NaN.
extern "C" char __start_shim_shared[] __attribute__((weak, visibility("hidden"))), __stop_shim_shared[] __attribute__((weak, visibility("hidden")));
inline void shim_poison() {
  if (threadIdx.x + threadIdx.y == 0 && __start_shim_shared) __builtin_memset(__start_shim_shared, 0xff, __stop_shim_shared - __start_shim_shared);
}

template <class... Pointers> void shim_call(void (*kernel)(Pointers...), void **arguments) {
  struct InOrder {
    InOrder(void (*kernel)(Pointers...), Pointers... pointers) { kernel(pointers...); }
  };
  InOrder{kernel, *(Pointers *)*arguments++...};
}

// The runtime's calls that an export makes.
enum { cudaSuccess, cudaMemcpyDeviceToDevice, cudaMemcpyHostToDevice };
inline int cudaMalloc(void **memory, __SIZE_TYPE__ bytes) { return !(*memory = __builtin_malloc(bytes)); }
inline void cudaFree(void *memory) { __builtin_free(memory); }
inline int cudaMemcpy(void *to, const void *from, __SIZE_TYPE__ bytes, int) { return !__builtin_memcpy(to, from, bytes); }
inline int cudaDeviceSynchronize() { return cudaSuccess; }
template <int COUNT> int cudaLaunchKernel(const void *kernel, dim3 blocks, dim3 threads, void *(&arguments)[COUNT], int, int) {
  // The kernel ignores the pointers beyond its own.
  static_assert(COUNT <= 12);
  void *call[13] = {(void *)kernel};
  for (int at = 0; at < COUNT; at++) call[at + 1] = *(void **)arguments[at];
  using P = void *;
  auto thread = [](P *a) {
    ((void (*)(P, P, P, P, P, P, P, P, P, P, P, P))a[0])(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12]);
  };
  shim_launch(thread, blocks.x, threads.x, call);
  return cudaSuccess;
}
typedef __SIZE_TYPE__ size_t;
