// A whole model, as benches/native/models.py leaves it.

import type { Tensor } from "./tensor.js";

export interface Values {
  type: "float32" | "int64";
  shape: number[];
  values: number[];
}

export interface Network {
  file: Uint8Array;
  inputs: Record<string, Values>;
  expected: Tensor & { tolerance: number };
}

export async function fetchNetwork(name: string): Promise<Network> {
  const file = new Uint8Array(await (await fetch(`/models/${name}.onnx`)).arrayBuffer());
  const { inputs, expected, tolerance } = await (await fetch(`/models/${name}.json`)).json();
  return {
    file,
    inputs,
    expected: { shape: expected.shape, data: Float32Array.from(expected.values), weight: false, tolerance },
  };
}
