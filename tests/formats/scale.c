//! version 1
//! size N = 64
//! tune CHUNK = 4, 8, 16, 24
//! tune BACKWARDS = 0..=1
//! require CHUNK < N
//! buffer gain = f32(2.5)
//! buffer x = f32[N](-1..1)
//! buffer y = f32[N](0)
//! entry scale
//! dispatch N / CHUNK
//! tolerance 1e-6
#define CHUNK 8
#define BACKWARDS 0
void scale(float gain, const float *x, float *y, int task) {
  for (int step = 0; step < CHUNK; step++) {
    int at = task * CHUNK + (BACKWARDS ? CHUNK - 1 - step : step);
    y[at] = gain * x[at];
  }
}
