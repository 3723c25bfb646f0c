// A cache-blocked matrix product for the CPU, checked against the built-in workload.
//! size M = 256, N = 256, K = 256
//! tune ROWS = 1..=8
//! tune COLUMNS = 8, 16, 24, 32, 64, 128
//! tune DEPTH = 16, 32, 64, 128, 256
//! buffer A = f32[M, K]
//! buffer B = f32[K, N]
//! buffer C = f32[M, N]
//! dispatch (M + ROWS - 1) / ROWS
//! reference matmul

#define M 256
#define N 256
#define K 256
#define ROWS 1
#define COLUMNS 32
#define DEPTH 64

static inline int least(int a, int b) { return a < b ? a : b; }

void matmul(const float *restrict A, const float *restrict B, float *restrict C, int task) {
  int top = task * ROWS, rows = least(ROWS, M - top);
  for (int front = 0; front < K; front += DEPTH)
    for (int left = 0; left < N; left += COLUMNS) {
      float tile[ROWS][COLUMNS] = {0};
      int columns = least(COLUMNS, N - left), back = least(front + DEPTH, K);
      // Constant bounds let the compiler keep a whole tile in registers.
      if (rows == ROWS && columns == COLUMNS) {
        for (int k = front; k < back; k++)
          for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < COLUMNS; j++) tile[i][j] += A[(top + i) * K + k] * B[k * N + left + j];
      } else {
        for (int k = front; k < back; k++)
          for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns; j++) tile[i][j] += A[(top + i) * K + k] * B[k * N + left + j];
      }
      for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
          float *sum = &C[(top + i) * N + left + j];
          *sum = front == 0 ? tile[i][j] : *sum + tile[i][j];
        }
    }
}
