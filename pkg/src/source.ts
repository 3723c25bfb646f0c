// What is to be tuned, as the worker takes it.

import type { Size, Source } from "../generated/stormdrop.js";

/** The tag of its version, which no text begins with. */
const ONNX_START = 8;

export interface InspectOptions {
  /**
   * A built-in name, or a `.drop` workload, a template or a recording: as text, or as the bytes of
   * its file, which may be gzipped. Or the bytes of an ONNX model.
   */
  workload: string | Uint8Array;
  /** Overrides its named sizes, or sets a model's dynamic dimensions: each a number, or a range as `[least, most]`. */
  sizes?: Record<string, Size>;
  /** For a model with `past_key_values`, the most tokens that its cache holds. */
  context?: number;
  /** The contents of the files that a template names, or of a model's external data. */
  files?: Record<string, string | Uint8Array>;
}

export async function sourceOf({
  workload,
  sizes = {},
  context,
  files = {},
}: InspectOptions): Promise<Source> {
  const bytesOf = (file: string | Uint8Array) =>
    typeof file === "string" ? new TextEncoder().encode(file) : file;
  const model = typeof workload !== "string" && workload[0] === ONNX_START ? workload : undefined;
  return {
    model,
    workload: typeof workload === "string" ? workload : model ? "" : await textOf(workload),
    sizes,
    context,
    files: Object.fromEntries(Object.entries(files).map(([name, file]) => [name, bytesOf(file)])),
  };
}

export async function textOf(bytes: Uint8Array): Promise<string> {
  const blob = new Blob([bytes.slice()]);
  const isGzipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
  if (!isGzipped) return blob.text();
  return new Response(blob.stream().pipeThrough(new DecompressionStream("gzip"))).text().catch((cause) => {
    throw new TypeError("the file is gzipped, but damaged or cut short", { cause });
  });
}
