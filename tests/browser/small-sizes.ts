// Sizes at which the examples are quick to check.

export type Sizes = Record<string, number>;

/** Multiples of four take the vector paths, and primes the tails. */
export const smallSizes: Record<string, [aligned: Sizes, prime: Sizes]> = {
  attention: [
    { H: 2, T: 16, D: 8 },
    { H: 3, T: 13, D: 7 },
  ],
  blur: [
    { H: 16, W: 32 },
    { H: 13, W: 29 },
  ],
  conv3x3: [
    { C: 4, F: 8, H: 8, W: 12 },
    { C: 3, F: 5, H: 7, W: 11 },
  ],
  conv7x7_stem: [
    { C: 2, F: 8, H: 16, W: 16 },
    { C: 3, F: 5, H: 13, W: 11 },
  ],
  dense_gelu: [
    { T: 12, D: 16, F: 32 },
    { T: 7, D: 13, F: 19 },
  ],
  depthwise: [
    { C: 8, H: 8, W: 12 },
    { C: 5, H: 7, W: 11 },
  ],
  gemv: [
    { N: 32, K: 128 },
    { N: 19, K: 131 },
  ],
  gemv_q4: [
    { N: 16, K: 128 },
    { N: 19, K: 67 },
  ],
  layer_norm: [
    { R: 8, N: 96 },
    { R: 7, N: 67 },
  ],
  matmul: [
    { M: 32, N: 24, K: 16 },
    { M: 17, N: 23, K: 13 },
  ],
  matmul_int8: [
    { M: 16, N: 24, K: 32 },
    { M: 17, N: 23, K: 13 },
  ],
  max_pool: [
    { C: 4, H: 16, W: 24 },
    { C: 3, H: 13, W: 19 },
  ],
  row_sum: [
    { R: 4, N: 2048 },
    { R: 3, N: 1031 },
  ],
  sharpen_u8: [
    { H: 16, W: 32 },
    { H: 13, W: 29 },
  ],
  softmax: [
    { R: 8, N: 128 },
    { R: 5, N: 67 },
  ],
};
