import type { Hardware } from "stormdrop";
import { count, whole } from "../format.js";

export const languages: Record<Hardware["target"], { name: string; file: string }> = {
  webgpu: { name: "WGSL", file: "kernel.wgsl" },
  cpu: { name: "C", file: "kernel.c" },
  wasm: { name: "WebAssembly", file: "kernel.wat" },
  cuda: { name: "CUDA", file: "kernel.cu" },
  recording: { name: "JSON", file: "manifest.json" },
};

export function factsOf(hardware: Hardware): string {
  if (hardware.target === "recording") return hardware.driver;
  const own =
    "threads" in hardware
      ? [count(hardware.threads, "thread"), `${hardware.vectorBits}-bit vectors`]
      : [hardware.f16 && "f16", hardware.subgroupSize && "subgroups"];
  return [hardware.emulated && "emulated", hardware.driver, ...own].filter(Boolean).join(" · ");
}

/** Its name, with whatever makes its times mean less. */
export function labelOf({ name, software, emulated, target }: Hardware): string {
  const caveats = [
    software && "a software adapter",
    emulated && "emulated",
    target === "recording" && "replayed",
  ];
  return [name, ...caveats.filter(Boolean)].join(", ");
}

/** Equal for two descriptions exactly when a time measured on one holds on the other. */
export function fingerprintOf(hardware: Hardware): string {
  const threads = "threads" in hardware && count(hardware.threads, "thread");
  return [hardware.name, hardware.emulated && "emulated", hardware.driver, threads]
    .filter(Boolean)
    .join(" · ");
}

export function specificationOf(hardware: Hardware): Record<string, string> {
  const kibibytes = (size: number) => `${whole(Math.round(size / 1024))}\u00a0KiB`;
  const common = { "Kernels in": languages[hardware.target].name, "Driver or compiler": hardware.driver };
  if (hardware.target === "recording") return common;
  if (hardware.target === "wasm")
    return {
      ...common,
      Threads: whole(hardware.threads),
      "Relaxed SIMD": hardware.relaxedSimd ? "yes" : "no",
    };
  if (hardware.target === "cpu") {
    return {
      ...common,
      Threads: whole(hardware.threads),
      Vectors: `${hardware.isa.toUpperCase()}, ${hardware.vectorBits} bits`,
      "Caches of a thread": hardware.cacheBytes.filter(Boolean).map(kibibytes).join(", "),
    };
  }
  return {
    ...common,
    "Invocations in a workgroup": whole(hardware.limits.maxComputeInvocationsPerWorkgroup),
    "Workgroup memory": kibibytes(hardware.limits.maxComputeWorkgroupStorageSize),
    Subgroups: hardware.subgroupSize ? `of ${hardware.subgroupSize} or more` : "none",
    "Half precision": hardware.f16 ? "yes" : "no",
  };
}

/** Its kernels are slow enough that a first run should be a small one. */
export const isSlow = ({ software, emulated }: Hardware) => software || emulated;
