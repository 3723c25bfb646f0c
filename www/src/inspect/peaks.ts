// A device's peaks, kept once they have been measured.

import type { Hardware } from "stormdrop";
import { measurePeaks, type Peaks } from "stormdrop/internal";
import { factsOf } from "../device/facts.js";
import { withDeviceLock } from "../run/locks.js";
import { quietly } from "../storage/attempt.js";

const keyOf = (hardware: Hardware) => `stormdrop.peaks.v1 ${hardware.name} · ${factsOf(hardware)}`;
const measured = new Map<string, Peaks>();

export function knownPeaks(hardware: Hardware): Peaks | undefined {
  const stored: Peaks | undefined = quietly(() => JSON.parse(localStorage.getItem(keyOf(hardware)) ?? ""));
  return (
    measured.get(keyOf(hardware)) ??
    (stored && stored.operations > 0 && stored.bytes > 0 ? stored : undefined)
  );
}

/** `address` is as `tune` takes it. */
export async function learnPeaks(hardware: Hardware, address: string): Promise<void> {
  const peaks = await withDeviceLock(() => measurePeaks(address));
  measured.set(keyOf(hardware), peaks);
  quietly(() => localStorage.setItem(keyOf(hardware), JSON.stringify(peaks)));
}
