// A filter along a row, with its taps in constant memory and its inputs in dynamic shared memory.
// As Kernel Tuner's kernels do, it leaves its tuned names to the compiler.

//! size N = 1048576
//! tune block_size_x = 128, 64, 256
//! tune each = 1, 2, 4
//! tune unrolled = 9, 1, 3
//! buffer smooth = f32[N]
//! buffer rough = f32[N + 8]
//! buffer count = i32(N)
//! buffer taps = f32[9]
//! dispatch (N - 1) / (block_size_x * each) + 1
//! block block_size_x
//! shared 4 * (block_size_x * each + 8)

#include <stdint.h>
#include <stdio.h>

__constant__ float taps[9];

__global__ void filter(float *smooth, const float *rough, int32_t count) {
  extern __shared__ float tile[];
  int first = blockIdx.x * block_size_x * each;
  for (int at = threadIdx.x; at < block_size_x * each + 8; at += block_size_x)
    if (first + at < count + 8) tile[at] = rough[first + at];
  __syncthreads();
  for (int at = threadIdx.x; at < block_size_x * each && first + at < count; at += block_size_x) {
    float sum = 0;
#pragma unroll unrolled
    for (int tap = 0; tap < 9; tap++) sum += taps[tap] * tile[at + tap];
    smooth[first + at] = sum;
  }
}
