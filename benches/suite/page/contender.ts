// What the benchmark asks of each library.

import type { Sizes, TensorsOf, WorkloadName } from "./problems.js";

/** One way to compute a workload with one library. */
export interface Variant {
  name: string;
  /** The order of the output's axes, where it is not the workload's. */
  order?: number[] | undefined;
  /** Puts the inputs and weights on the device. */
  open(): Promise<Runner>;
}

export interface Runner {
  /** Wasm has none. */
  device?: GPUDevice;
  /** Hands all of one run to the device's queue, without waiting for it or reading anything back. On wasm it does the run. */
  submit(): Promise<void> | void;
  /** The last run's output. */
  read(): Promise<Float32Array>;
  close(): Promise<void> | void;
}

/** A peer's variants of each workload, the likeliest to be fastest first. */
export type Peer = { [Name in WorkloadName]: (tensors: TensorsOf[Name], sizes: Sizes) => Variant[] };

/** The length of the pieces that a long row is summed in: the greatest divisor up to its square root. */
export function pieceLength(length: number): number {
  let piece = Math.floor(Math.sqrt(length));
  while (length % piece !== 0) piece--;
  return piece;
}
