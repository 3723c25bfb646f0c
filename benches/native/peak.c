/* What the processor can do at most: multiply-adds with no memory traffic, and reads with no arithmetic. */

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
#define CHAINS 12
#define STREAMS 4

typedef float floats __attribute__((vector_size(BYTES)));

volatile float factor = 0.999f, sink;

/* Does about this many operations in all, counting two for each lane of a multiply-add. */
void spin(double operations, int threads) {
  long steps = operations / threads / (CHAINS * 2 * BYTES / 4);
#pragma omp parallel num_threads(threads)
  {
    floats chains[CHAINS], scale = factor + (floats){0};
    for (int at = 0; at < CHAINS; at++) chains[at] = factor * at + (floats){0};
    for (long step = 0; step < steps; step++) {
#pragma GCC unroll 12
      for (int at = 0; at < CHAINS; at++) chains[at] = chains[at] * scale + scale;
    }
    for (int at = 0; at < CHAINS; at++) sink = chains[at][0];
  }
}

/* Reads memory as fast as the cores can. Each follows several streams, which keeps more requests in flight. */
void stream(const floats *from, long bytes, int threads) {
  long length = bytes / BYTES / threads / STREAMS;
#pragma omp parallel for num_threads(threads)
  for (int thread = 0; thread < threads; thread++) {
    floats sums[STREAMS] = {0};
    for (long at = 0; at < length; at++)
      for (int own = 0; own < STREAMS; own++) sums[own] += from[(thread * STREAMS + own) * length + at];
    for (int own = 0; own < STREAMS; own++) sink = sums[own][0];
  }
}
