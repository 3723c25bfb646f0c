// Stormdrop as its users have it: the built JS API to tune, and the exported kernel.js to run.

import type * as Api from "stormdrop";
import type { Manifest } from "../../../src/emit/runtime/tensors.js";
import { backend, threads } from "./backend.js";
import { download, storageBuffer, upload } from "./buffers.js";
import type { Runner, Variant } from "./contender.js";

interface KernelModule {
  manifest: Manifest;
  deviceDescriptor: GPUDeviceDescriptor;
  create(device: GPUDevice, weights: Api.Tensors | Uint8Array): Promise<Api.Kernel>;
  create(options: Api.WasmOptions, weights: Api.Tensors | Uint8Array): Promise<Api.WasmKernel>;
}

const apiAddress = "/pkg/index.js";

export async function tune(options: Api.TuneOptions): Promise<Api.TuneResult> {
  const api: typeof Api = await import(apiAddress);
  return api.tune(backend === "wasm" ? { ...options, device: backend, threads } : options);
}

type Given = Record<string, { data: Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer>; weight?: boolean }>;

/** `script` is the text of a kernel.js, and `carried` a network's weights. On wasm, `copies` times `run` and not `runInPlace`. */
export function exported(
  script: string,
  tensors: Given,
  { carried, copies }: { carried?: Uint8Array; copies?: boolean } = {},
): Variant {
  const [weights, inputs] = [true, false].map((isWeight) =>
    Object.fromEntries(
      Object.entries(tensors).flatMap(([name, { data, weight = false }]) =>
        weight === isWeight ? [[name, data]] : [],
      ),
    ),
  );

  async function openOnWasm({ create }: KernelModule): Promise<Runner> {
    const kernel = await create({ threads }, carried ?? weights ?? {});
    if (kernel.threads !== threads || !kernel.isOptimised)
      throw new Error("it lacks threads, or is not optimised");
    await kernel.run(inputs);
    return {
      submit: copies ? () => kernel.run(inputs).then(() => {}) : () => kernel.runInPlace(),
      read: async () => Float32Array.from(Object.values(kernel.outputs)[0] ?? []),
      close: kernel.destroy,
    };
  }

  async function openOnGpu({ manifest, deviceDescriptor, create }: KernelModule): Promise<Runner> {
    const device = await (await requestAdapter()).requestDevice(deviceDescriptor);
    const buffers = Object.fromEntries(
      Object.entries(inputs ?? {}).map(([name, data]) => [name, upload(device, data)]),
    );
    const output = manifest.tensors.find(({ role }) => role === "output");
    if (!output) throw new Error("the kernel has no output");
    const outputBuffer = storageBuffer(device, output.bytes);
    buffers[output.name] = outputBuffer;
    const kernel = await create(device, carried ?? weights ?? {});
    return {
      device,
      submit() {
        const encoder = device.createCommandEncoder();
        kernel.encode(encoder, buffers);
        device.queue.submit([encoder.finish()]);
      },
      read: () => download(device, outputBuffer, output.bytes),
      close: () => device.destroy(),
    };
  }

  const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
  return { name: "kernel.js", open: () => import(address).then(backend === "wasm" ? openOnWasm : openOnGpu) };
}

/** The same preference as the peers', so that all get one adapter. */
export async function requestAdapter(): Promise<GPUAdapter> {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("this browser has no WebGPU adapter");
  return adapter;
}
