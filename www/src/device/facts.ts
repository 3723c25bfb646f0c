import type { Hardware } from "stormdrop";
import { count } from "../format.js";

export const languages: Record<Hardware["target"], { name: string; file: string }> = {
  webgpu: { name: "WGSL", file: "kernel.wgsl" },
  cpu: { name: "C", file: "kernel.c" },
  cuda: { name: "CUDA", file: "kernel.cu" },
  recording: { name: "JSON", file: "manifest.json" },
};

export function factsOf(hardware: Hardware): string {
  if (hardware.target === "recording") return hardware.driver;
  const own =
    hardware.target === "cpu"
      ? [count(hardware.threads, "thread"), `${hardware.vectorBits}-bit vectors`]
      : [hardware.f16 && "f16", hardware.subgroupSize && "subgroups"];
  return [hardware.emulated && "emulated", hardware.driver, ...own].filter(Boolean).join(" · ");
}

/** Its kernels are slow enough that a first run should be a small one. */
export const isSlow = ({ software, emulated }: Hardware) => software || emulated;
