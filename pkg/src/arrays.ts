// The user's own values for tensors, as the worker takes them.

import type { GivenArray } from "../generated/stormdrop.js";

/** By tensor: a typed array of its row-major elements, or the bytes of a `.npy` file. */
export type Arrays = Record<string, ArrayBufferView & { readonly length: number }>;

/** NumPy's names, by the tag that also recognises an array from another frame. */
const elements: Record<string, string> = {
  Float16Array: "f2",
  Float32Array: "f4",
  Float64Array: "f8",
  Int8Array: "i1",
  Int16Array: "i2",
  Int32Array: "i4",
  BigInt64Array: "i8",
  Uint8Array: "u1",
  Uint8ClampedArray: "u1",
  Uint16Array: "u2",
  Uint32Array: "u4",
  BigUint64Array: "u8",
};

const elementOf = (array: ArrayBufferView) => elements[Reflect.get(array, Symbol.toStringTag)] ?? "";

export const isTypedArray = (value: unknown) => ArrayBuffer.isView(value) && elementOf(value) !== "";

export function givenArrays(arrays: Arrays = {}): [string, GivenArray][] {
  return Object.entries(arrays).map(([name, array]) => {
    // A copy, or the whole of a view's buffer would go to the worker.
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength).slice();
    return [name, { element: elementOf(array), length: array.length, bytes }];
  });
}
