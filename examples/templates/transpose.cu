// A matrix transpose through shared memory, where a column of padding avoids bank conflicts.
//! size H = 2048, W = 2048
//! tune TILE = 8, 16, 32, 64
//! tune ROWS = 1, 2, 4, 8, 16, 32
//! tune PADDING = 0, 1
//! require ROWS <= TILE, TILE * ROWS <= 1024
//! buffer in = f32[H, W]
//! buffer out = f32[W, H]
//! buffer height = i32(H)
//! buffer width = i32(W)
//! dispatch (W + TILE - 1) / TILE, (H + TILE - 1) / TILE
//! block TILE, ROWS

#define TILE 16
#define ROWS 4
#define PADDING 0

__global__ void transpose(const float *__restrict__ in, float *__restrict__ out, int height, int width) {
  __shared__ float tile[TILE][TILE + PADDING];
  int left = blockIdx.x * TILE, top = blockIdx.y * TILE, x = threadIdx.x;
  for (int y = threadIdx.y; y < TILE; y += ROWS)
    if (top + y < height && left + x < width) tile[y][x] = in[(top + y) * width + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < TILE; y += ROWS)
    if (left + y < width && top + x < height) out[(left + y) * height + top + x] = tile[x][y];
}
