/* Independent multiply-adds on every core, with no memory traffic. */

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif
#define CHAINS 12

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
