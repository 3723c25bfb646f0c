// Writes an expression over tensors as an ONNX model. The numbers are the fields of onnx.proto.

import type { Tensor } from "../tensor.js";

/** A list or a plain number is of integers. */
type Attribute = number | number[] | { float: number };

export interface Operation {
  type: string;
  operands: Operand[];
  attributes: Record<string, Attribute>;
}

interface Integers {
  shape: number[];
  data: Int32Array<ArrayBuffer> | BigInt64Array<ArrayBuffer>;
  weight: true;
}

/** `undefined` leaves an optional operand out. */
export type Operand = Operation | Tensor | Integers | undefined;

/** A type from outside the standard has its domain in front: `com.microsoft.BiasGelu`. */
export function op(type: string, operands: Operand[], attributes: Operation["attributes"] = {}): Operation {
  return { type, operands, attributes };
}

export function int64s(...values: number[]): Integers {
  return { shape: [values.length], data: BigInt64Array.from(values, BigInt), weight: true };
}

export function int32s(...values: number[]): Integers {
  return { shape: [values.length], data: Int32Array.from(values), weight: true };
}

const OPSET = 20;
const FLOAT = 1;
const elementTypes = { Float32Array: FLOAT, Int32Array: 6, BigInt64Array: 7 };

/** Weights become initialisers, and the other tensors are the inputs that it lists by name. */
export async function modelOf(root: Operation) {
  const inputs = new Map<string, Tensor>();
  const graph: BlobPart[] = [field(2, "workload")];
  const names = new Map<Operand, string>([[undefined, ""]]);

  function nameOf(operand: Operand): string {
    const name = names.get(operand) ?? `value${names.size}`;
    if (!operand || names.has(operand)) return name;
    names.set(operand, name);
    if ("type" in operand) {
      graph.push(node(operand, operand.operands.map(nameOf), name));
    } else if (operand.weight) {
      const { shape, data } = operand;
      const type = field(2, elementTypes[data[Symbol.toStringTag]]);
      graph.push(
        message(5, ...shape.map((extent) => field(1, extent)), type, field(8, name), message(9, data)),
      );
    } else {
      inputs.set(name, operand);
      const shape = message(2, ...operand.shape.map((extent) => message(1, field(1, extent))));
      graph.push(message(11, field(1, name), message(2, message(1, field(1, FLOAT), shape))));
    }
    return name;
  }

  const output = nameOf(root);
  graph.push(message(12, field(1, output), message(2, message(1, field(1, FLOAT)))));
  const model = new Blob([
    field(1, 10),
    message(7, ...graph),
    message(8, field(2, OPSET)),
    message(8, field(1, "com.microsoft"), field(2, 1)),
  ]);
  return { bytes: new Uint8Array(await model.arrayBuffer()), inputs, output };
}

function node({ type, attributes }: Operation, operands: string[], output: string): Blob {
  const dot = type.lastIndexOf(".");
  return message(
    1,
    ...operands.map((operand) => field(1, operand)),
    field(2, output),
    field(4, type.slice(dot + 1)),
    field(7, type.slice(0, Math.max(dot, 0))),
    ...Object.entries(attributes).map(([name, value]) => message(5, field(1, name), ...attribute(value))),
  );
}

function attribute(value: Attribute): BlobPart[] {
  if (typeof value === "number") return [field(20, 2), field(3, value)];
  if (Array.isArray(value)) return [field(20, 7), ...value.map((each) => field(8, each))];
  return [field(20, 1), varint((2 << 3) | 5), Float32Array.of(value.float)];
}

function field(number: number, value: number | string): Blob {
  return typeof value === "string" ? message(number, value) : new Blob([varint(number << 3), varint(value)]);
}

function message(number: number, ...parts: BlobPart[]): Blob {
  const body = new Blob(parts);
  return new Blob([varint((number << 3) | 2), varint(body.size), body]);
}

function varint(value: number): Uint8Array<ArrayBuffer> {
  return value < 128 ? Uint8Array.of(value) : Uint8Array.of(128 | (value & 127), ...varint(value >>> 7));
}
