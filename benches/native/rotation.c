/* Runs a CPU export on many copies of its weights in turn, so that each run finds them out of the caches. */

#include "kernel.c"

#define COPIES 32

static struct state *states[COPIES];

/* The copies share the first one's threads, which stay awake as they do in a model. */
void create_copies(const void *const *weights) {
  for (int at = 0; at < COPIES; at++) {
    states[at] = kernel_create(weights);
    states[at]->pool = states[0]->pool;
  }
}

void run_next(const void *const *inputs, void *const *outputs) {
  static int turn;
  kernel_run(states[turn++ % COPIES], inputs, outputs);
}
