// Tensors on the host, from which every contender uploads.

export interface Tensor {
  shape: number[];
  data: Float32Array<ArrayBuffer>;
  /** Known before the first run, so a contender may treat it as a constant. */
  weight: boolean;
}

type Indices<Shape> = { [Axis in keyof Shape]: number };

/** A constant whose elements are given by a function of their indices. */
export function tabulate<const Shape extends readonly number[]>(
  shape: Shape,
  element: (indices: Indices<Shape>) => number,
): Tensor {
  const data = new Float32Array(shape.reduce((product, extent) => product * extent, 1));
  const indices = shape.map(() => 0);
  for (let position = 0; position < data.length; position++) {
    data[position] = element(indices as Indices<Shape>);
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      indices[axis] = (at(indices, axis) + 1) % at(shape, axis);
      if (indices[axis] !== 0) break;
    }
  }
  return { shape: [...shape], data, weight: true };
}

/** NaN out of range, so that a slip in a reference fails its comparison. */
export function at(values: ArrayLike<number>, position: number): number {
  return values[position] ?? Number.NaN;
}

export function reshaped(tensor: Tensor, ...shape: number[]): Tensor {
  return { ...tensor, shape };
}

/** Axis `n` of the result is axis `order[n]` of the tensor. */
export function transposed({ shape, data, weight }: Tensor, order: number[]): Tensor {
  const strides = order.map((axis) => shape.slice(axis + 1).reduce((product, extent) => product * extent, 1));
  const result = tabulate(
    order.map((axis) => at(shape, axis)),
    (indices) =>
      at(
        data,
        indices.reduce((position, index, axis) => position + index * at(strides, axis), 0),
      ),
  );
  return { ...result, weight };
}

/** The order that turns [channel, y, x] into [y, x, channel]. */
export const channelsLast = [1, 2, 0];

/** The order that turns [head, token, feature] into [token, head, feature]. */
export const tokensFirst = [1, 0, 2];

export function batchOfOne(tensor: Tensor): Tensor {
  return reshaped(tensor, 1, ...tensor.shape);
}

/** Added to attention's scores, it hides later tokens. */
export function causalMask(batch: number[], tokens: number): Tensor {
  const copies = batch.reduce((product, extent) => product * extent, 1);
  const mask = tabulate([copies, tokens, tokens], ([, i, j]) => (j <= i ? 0 : -1e30));
  return reshaped(mask, ...batch, tokens, tokens);
}

/** The largest difference as a share of the largest expected value. NaN if anything is missing. */
export function relativeError(actual: Float32Array, expected: Float32Array): number {
  if (actual.length !== expected.length) return Number.NaN;
  const largest = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return expected.reduce((most, value, n) => Math.max(most, Math.abs(value - at(actual, n))), 0) / largest;
}
