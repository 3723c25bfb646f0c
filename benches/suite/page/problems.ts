// The suite's workloads with seeded data, and their outputs computed in plain JavaScript.

import { at, type Tensor, tabulate } from "./tensor.js";

/** A workload's sizes. Each has only some of these. */
export type Sizes = Record<"C" | "D" | "F" | "H" | "K" | "M" | "N" | "R" | "T" | "W", number>;

let state = 1;

/** Uniform in ±2, which is wide enough to reach both ends of ReLU6. */
function weight(...shape: number[]): Tensor {
  return tabulate(shape, () => {
    state = (state * 48_271) % 2_147_483_647;
    return (state / 2_147_483_647) * 4 - 2;
  });
}

function input(...shape: number[]): Tensor {
  return { ...weight(...shape), weight: false };
}

function sum(count: number, term: (index: number) => number): number {
  let total = 0;
  for (let index = 0; index < count; index++) total += term(index);
  return total;
}

function dot(count: number, a: Tensor, aStart: number, b: Tensor, bStart: number, bStride = 1): number {
  let total = 0;
  for (let n = 0; n < count; n++) total += at(a.data, aStart + n) * at(b.data, bStart + n * bStride);
  return total;
}

/** One plane of `image` under one plane of `filter`, centred on (y, x), with zeros around the image. */
function filtered(image: Tensor, plane: number, y: number, x: number, filter: Tensor, filterPlane: number) {
  const height = at(image.shape, image.shape.length - 2);
  const width = at(image.shape, image.shape.length - 1);
  const rows = at(filter.shape, filter.shape.length - 2);
  const columns = at(filter.shape, filter.shape.length - 1);
  const top = y - (rows >> 1);
  const left = x - (columns >> 1);
  const first = Math.max(0, -left);
  const count = Math.min(columns, width - left) - first;
  let total = 0;
  for (let r = Math.max(0, -top); r < Math.min(rows, height - top); r++) {
    const start = (plane * height + top + r) * width + left;
    total += dot(count, image, start + first, filter, (filterPlane * rows + r) * columns + first);
  }
  return total;
}

function softmaxOfRows(rows: number, columns: number, { data }: Tensor): Tensor {
  const totals = tabulate([rows], ([r]) => sum(columns, (n) => Math.exp(at(data, r * columns + n))));
  return tabulate([rows, columns], ([r, n]) => Math.exp(at(data, r * columns + n)) / at(totals.data, r));
}

/** By the series whose terms all have one sign. Beyond 5 the function is 1 to 11 digits. */
function erf(x: number): number {
  if (Math.abs(x) > 5) return Math.sign(x);
  let total = 0;
  for (let n = 1, term = x; Math.abs(term) > 1e-12; n++) {
    total += term;
    term *= (2 * x * x) / (2 * n + 1);
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * total;
}

const definitions = {
  attention({ H, T, D }: Sizes) {
    const [Q, K, V] = [input(H, T, D), input(H, T, D), input(H, T, D)];
    const scores = tabulate([H, T, T], ([h, i, j]) =>
      j <= i ? dot(D, Q, (h * T + i) * D, K, (h * T + j) * D) / Math.sqrt(D) : -1e30,
    );
    const shares = softmaxOfRows(H * T, T, scores);
    const expected = tabulate([H, T, D], ([h, i, d]) => dot(T, shares, (h * T + i) * T, V, h * T * D + d, D));
    return { tensors: { Q, K, V }, expected };
  },

  blur({ H, W }: Sizes) {
    const [image, tap] = [input(H, W), weight(9)];
    const pass = (source: Tensor, filter: Tensor) =>
      tabulate([H, W], ([y, x]) => filtered(source, 0, y, x, filter, 0));
    const expected = pass(pass(image, { ...tap, shape: [1, 9] }), { ...tap, shape: [9, 1] });
    return { tensors: { image, tap }, expected };
  },

  conv3x3({ C, F, H, W }: Sizes) {
    const [X, K, bias] = [input(C, H, W), weight(F, C, 3, 3), weight(F)];
    const expected = tabulate([F, H, W], ([f, y, x]) =>
      Math.max(sum(C, (c) => filtered(X, c, y, x, K, f * C + c)) + at(bias.data, f), 0),
    );
    return { tensors: { X, K, bias }, expected };
  },

  conv7x7_stem({ C, F, H, W }: Sizes) {
    const [X, K] = [input(C, H, W), weight(F, C, 7, 7)];
    const expected = tabulate([F, H >> 1, W >> 1], ([f, y, x]) =>
      sum(C, (c) => filtered(X, c, 2 * y, 2 * x, K, f * C + c)),
    );
    return { tensors: { X, K }, expected };
  },

  dense_gelu({ T, D, F }: Sizes) {
    const [X, W, bias] = [input(T, D), weight(D, F), weight(F)];
    const expected = tabulate([T, F], ([t, f]) => {
      const h = dot(D, X, t * D, W, f, F) + at(bias.data, f);
      return 0.5 * h * (1 + erf(h * Math.SQRT1_2));
    });
    return { tensors: { X, W, bias }, expected };
  },

  depthwise({ C, H, W }: Sizes) {
    const [X, K] = [input(C, H, W), weight(C, 3, 3)];
    const expected = tabulate([C, H, W], ([c, y, x]) => Math.min(Math.max(filtered(X, c, y, x, K, c), 0), 6));
    return { tensors: { X, K }, expected };
  },

  gemv({ N, K }: Sizes) {
    const [x, W] = [input(K), weight(N, K)];
    return { tensors: { x, W }, expected: tabulate([N], ([n]) => dot(K, W, n * K, x, 0)) };
  },

  layer_norm({ R, N }: Sizes) {
    const [X, gain, bias] = [input(R, N), weight(N), weight(N)];
    const mean = tabulate([R], ([r]) => sum(N, (n) => at(X.data, r * N + n)) / N);
    const centred = tabulate([R, N], ([r, n]) => at(X.data, r * N + n) - at(mean.data, r));
    const spread = tabulate([R], ([r]) => Math.sqrt(dot(N, centred, r * N, centred, r * N) / N + 1e-5));
    const expected = tabulate(
      [R, N],
      ([r, n]) => (at(centred.data, r * N + n) / at(spread.data, r)) * at(gain.data, n) + at(bias.data, n),
    );
    return { tensors: { X, gain, bias }, expected };
  },

  matmul({ M, N, K }: Sizes) {
    const [A, B] = [input(M, K), input(K, N)];
    return { tensors: { A, B }, expected: tabulate([M, N], ([i, j]) => dot(K, A, i * K, B, j, N)) };
  },

  max_pool({ C, H, W }: Sizes) {
    const X = input(C, H, W);
    const expected = tabulate([C, (H - 1) >> 1, (W - 1) >> 1], ([c, y, x]) => {
      const row = (r: number) => [0, 1, 2].map((s) => at(X.data, (c * H + 2 * y + r) * W + 2 * x + s));
      return Math.max(...row(0), ...row(1), ...row(2));
    });
    return { tensors: { X }, expected };
  },

  row_sum({ R, N }: Sizes) {
    const X = input(R, N);
    return { tensors: { X }, expected: tabulate([R], ([r]) => sum(N, (n) => at(X.data, r * N + n))) };
  },

  softmax({ R, N }: Sizes) {
    const X = input(R, N);
    return { tensors: { X }, expected: softmaxOfRows(R, N, X) };
  },
};

export type WorkloadName = keyof typeof definitions;

export type TensorsOf = { [Name in WorkloadName]: ReturnType<(typeof definitions)[Name]>["tensors"] };

export const problems: {
  [Name in WorkloadName]: (sizes: Sizes) => { tensors: TensorsOf[Name]; expected: Tensor };
} = definitions;
