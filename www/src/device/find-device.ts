// The device that a run would use, or the reason why there is none.

import { describeDevice, type Hardware } from "stormdrop";
import { messageOf } from "../format.js";
import { quietly } from "../storage/attempt.js";

export type Obstacle = "insecure" | "unsupported" | "no-adapter" | "blocked" | "failed" | "agent";

export type Device =
  | { state: "looking" }
  | { state: "ready"; hardware: Hardware }
  | { state: "missing"; obstacle: Obstacle; detail?: string };

/** A device that is free to measure on. */
export interface ReadyDevice {
  hardware: Hardware;
  /** As `tune` takes it: "webgpu", "wasm" or an agent's address. */
  address: string;
}

const HAD_ADAPTER = "stormdrop.hadAdapter";

export async function findGpu(): Promise<Device> {
  if (!isSecureContext) return { state: "missing", obstacle: "insecure" };
  if (!navigator.gpu) return { state: "missing", obstacle: "unsupported" };
  if (!(await navigator.gpu.requestAdapter().catch(() => null))) {
    // A browser never says that it has blocked a site. The sign is an adapter that has gone.
    const hadAdapter = quietly(() => sessionStorage.getItem(HAD_ADAPTER));
    return { state: "missing", obstacle: hadAdapter ? "blocked" : "no-adapter" };
  }
  quietly(() => sessionStorage.setItem(HAD_ADAPTER, "yes"));
  return describe("webgpu");
}

export const findCpu = () => describe("wasm");

async function describe(device: "webgpu" | "wasm"): Promise<Device> {
  try {
    return { state: "ready", hardware: await describeDevice(device) };
  } catch (error) {
    return { state: "missing", obstacle: "failed", detail: messageOf(error) };
  }
}
