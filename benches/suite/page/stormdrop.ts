// Stormdrop as its users have it: the built JS API to tune, and the exported kernel.js to run.

import type * as Api from "stormdrop";
import type { Manifest } from "../../../src/emit/runtime.js";
import { download, storageBuffer, upload } from "./buffers.js";
import type { Variant } from "./contender.js";

interface KernelModule {
  manifest: Manifest;
  deviceDescriptor: GPUDeviceDescriptor;
  create(device: GPUDevice, weights: Api.Tensors | Uint8Array): Promise<Api.Kernel>;
}

const apiAddress = "/pkg/index.js";

export async function tune(options: Api.TuneOptions): Promise<Api.TuneResult> {
  const api: typeof Api = await import(apiAddress);
  return api.tune(options);
}

type Given = Record<string, { data: Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer>; weight?: boolean }>;

/** `script` is the text of a kernel.js, and `carried` a network's weights. */
export function exported(script: string, tensors: Given, carried?: Uint8Array): Variant {
  async function open() {
    const address = URL.createObjectURL(new Blob([script], { type: "text/javascript" }));
    const { manifest, deviceDescriptor, create }: KernelModule = await import(address);
    const device = await (await requestAdapter()).requestDevice(deviceDescriptor);
    const weights: Api.Tensors = {};
    const buffers: Record<string, GPUBuffer> = {};
    for (const [name, { data, weight }] of Object.entries(tensors)) {
      if (weight) weights[name] = data;
      else buffers[name] = upload(device, data);
    }
    const output = manifest.tensors.find(({ role }) => role === "output");
    if (!output) throw new Error("the kernel has no output");
    const outputBuffer = storageBuffer(device, output.bytes);
    buffers[output.name] = outputBuffer;
    const kernel = await create(device, carried ?? weights);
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
  return { name: "kernel.js", open };
}

/** The same preference as the peers', so that all get one adapter. */
export async function requestAdapter(): Promise<GPUAdapter> {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("this browser has no WebGPU adapter");
  return adapter;
}
