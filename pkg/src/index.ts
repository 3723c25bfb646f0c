// The JS API. docs/api.md is its reference.

import type { Manifest, Tensors, Weights } from "../../src/emit/runtime/tensors.js";
import { createWasmKernel, type WasmKernel, type WasmOptions } from "../../src/emit/runtime/wasm.js";
import {
  createKernel,
  deviceDescriptorFor,
  type Kernel,
  requestDeviceFor,
} from "../../src/emit/runtime/webgpu.js";
import type {
  AgentDevice,
  Example,
  Exported,
  Hardware,
  LogRecord,
  RecordingFormat,
  Summary,
} from "../generated/stormdrop.js";
import { callWorker } from "./client.js";
import { forgiving } from "./log.js";
import { checkOptions, requestOf, type TuneEvent, type TuneOptions } from "./options.js";
import { type InspectOptions, sourceOf } from "./source.js";

export type {
  BucketReport,
  Generation,
  Hardware,
  LogRecord,
  Parameters as Schedule,
  RecordingFormat,
  Size,
  Span,
  Strategy,
  Summary,
  TaskReport,
  Throughput,
  Trial,
} from "../generated/stormdrop.js";
export type { Arrays } from "./arrays.js";
export { ModelError, WorkloadError } from "./errors.js";
export { fastest, type Runnable } from "./fastest.js";
export { type IndexedDbLog, indexedDbLog } from "./indexed-db.js";
export type { Log } from "./log.js";
export type {
  AgentDevice,
  Example,
  InspectOptions,
  Kernel,
  Tensors,
  TuneEvent,
  TuneOptions,
  WasmKernel,
  WasmOptions,
};

/** Plain data, which JSON can hold, but for a network's weights. */
export interface TuneResult extends Omit<Exported, "program"> {
  /** Of a network: its export's weights.bin. */
  weights?: Uint8Array;
}

/** Finds the fastest kernel for a workload on this machine's GPU or CPU, or on an agent's device. The search runs in a Web Worker. */
export async function tune(options: TuneOptions): Promise<TuneResult> {
  checkOptions("tune", options);
  const { signal, onTrial, onEvent } = options;
  const log = forgiving(options.log, (message) => {
    if (onEvent) onEvent({ type: "warning", message });
    else console.warn(`Stormdrop: ${message}`);
  });
  const { program: _, ...result } = await callWorker("tune", await requestOf(options, await log.read()), {
    signal,
    append: log.append,
    report(event) {
      onEvent?.(event);
      if (event.type !== "trial") return;
      const { type: _, ...trial } = event;
      onTrial?.(trial);
    },
  });
  return result;
}

type Loadable = Pick<TuneResult, "files" | "weights">;

/** Compiles a result's kernel, on the app's own device or as wasm, without evaluating JavaScript text. */
export async function load(result: Loadable, device: GPUDevice, weights?: Weights): Promise<Kernel>;
export async function load(result: Loadable, options?: WasmOptions, weights?: Weights): Promise<WasmKernel>;
export async function load(
  result: Loadable,
  place?: GPUDevice | WasmOptions,
  weights: Weights | undefined = result?.weights,
) {
  const device = place as GPUDevice;
  const isDevice = typeof device?.createShaderModule === "function";
  const areOptions = Object.prototype.toString.call(place ?? {}) === "[object Object]";
  const manifest = (isDevice || areOptions) && manifestOf(result, ["webgpu", "wasm"]);
  if (manifest && manifest.target === "wasm")
    return createWasmKernel(manifest, place as WasmOptions, weights);
  if (!manifest || !isDevice) throw new TypeError("load needs a GPUDevice, or for wasm its options first");
  const fallbackSource = manifest.fallback && fileOf(result, "fallback.wgsl");
  return createKernel(manifest, { source: fileOf(result, "kernel.wgsl"), fallbackSource }, device, weights);
}

/** A device for a result's kernel if the adapter has what that needs, and otherwise for its fallback. */
export async function requestDevice(
  result: Pick<TuneResult, "files">,
  adapter: GPUAdapter | null,
): Promise<GPUDevice> {
  return requestDeviceFor(manifestOf(result), adapter);
}

/** The features and limits that a result's tuned kernel needs. Not every adapter has them. */
export function deviceDescriptor(result: Pick<TuneResult, "files">): GPUDeviceDescriptor {
  return deviceDescriptorFor(manifestOf(result));
}

/** What `workload` is, with its sizes and its tensors or parameters. Rejects with a `WorkloadError`. Needs no GPU. */
export async function inspect(options: InspectOptions): Promise<Summary> {
  checkOptions("inspect", options);
  return callWorker("inspect", await sourceOf(options));
}

/** The trials of a log's last workload and device, as the text of a recording. */
export function recording(records: readonly LogRecord[], format: RecordingFormat = "csv"): Promise<string> {
  return callWorker("record", { records, format });
}

/** The built-in workloads and templates. */
export function examples(): Promise<Example[]> {
  return callWorker("examples", undefined);
}

/** The names of the built-in networks. */
export function networks(): Promise<string[]> {
  return callWorker("networks", undefined);
}

/** The device that `tune` would use. Rejects with the reason where there is none. */
export function describeDevice(device: "webgpu" | "wasm" = "webgpu"): Promise<Hardware> {
  return callWorker(device === "wasm" ? "describeEngine" : "describeDevice", undefined);
}

/** What an agent can tune on, and why not the rest. Rejects with the likely cause if it cannot be reached. */
export async function agentDevices(address: string): Promise<AgentDevice[]> {
  if (typeof address !== "string") throw new TypeError("agentDevices takes an agent's address");
  return callWorker("agentDevices", address);
}

function manifestOf(result: Pick<TuneResult, "files">, targets = ["webgpu"]): Manifest {
  const manifest = JSON.parse(fileOf(result, "manifest.json"));
  if (manifest.kind)
    throw new TypeError(`this is the result for a ${manifest.kind}, and not a generated kernel`);
  if (!targets.includes(manifest.target))
    throw new TypeError(`this kernel is for ${manifest.target}, and not for WebGPU`);
  return manifest;
}

function fileOf(result: Pick<TuneResult, "files">, name: string): string {
  const text = result?.files?.[name];
  if (typeof text !== "string") throw new TypeError(`this is not a result of tune: it has no file ${name}`);
  return text;
}
