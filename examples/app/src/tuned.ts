// Tunes a workload on the first visit, and keeps the winner for this device and browser.

import { type TuneOptions, type TuneResult, tune } from "stormdrop";

/** All that `load` reads. */
type Winner = Pick<TuneResult, "files">;

/** Without a GPU's device, it tunes for the CPU. */
export async function tuned(options: TuneOptions, gpu?: GPUDevice) {
  // Another device, or another version of the browser's compiler, has another winner.
  const { vendor, architecture, description } = gpu?.adapterInfo ?? {};
  const key = JSON.stringify([
    options.workload,
    options.sizes,
    vendor,
    architecture,
    description,
    navigator.userAgent,
  ]);
  const cached = withStorage((): Winner | null => JSON.parse(localStorage.getItem(key) ?? "null"));
  if (cached) return { winner: cached, wasCached: true };

  // With the device's own limits and features, the winner is sure to load on it.
  const device = gpu ? { limits: gpu.limits, features: gpu.features } : { device: "wasm" };
  const { files } = await tune({ ...options, ...device });
  withStorage(() => localStorage.setItem(key, JSON.stringify({ files })));
  return { winner: { files }, wasCached: false };
}

function withStorage<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch (error) {
    console.warn("The browser's storage is full or turned off, so each visit tunes afresh.", error);
    return undefined;
  }
}
