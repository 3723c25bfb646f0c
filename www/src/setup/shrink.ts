// Sizes and a budget that a software adapter tunes in about a minute.

import { inspect, type Summary } from "stormdrop";
import { byName } from "./analyse.js";
import type { Override } from "./draft.js";

/** On SwiftShader a trial is about 0.3 s of compiling and a few runs, of tens of milliseconds at this size. */
export const SOFTWARE_TRIALS = 60;
const SOFTWARE_OPERATIONS = 20e6;

/** Smaller sizes are usually part of what the computation means: colour channels, taps, heads. */
const LEAST_TO_HALVE = 16;

export const suitsSoftware = (summary: Summary) => summary.operations <= SOFTWARE_OPERATIONS;

/** Halves the fixed sizes in turn, which keeps the workload's proportions, until it suits or none can shrink. */
export async function shrink(workload: string): Promise<Override[]> {
  let summary = await inspect({ workload });
  let overrides: Override[] = [];
  const queue = Object.entries(summary.sizes).flatMap(([name, value]) =>
    typeof value === "number" ? { name, value, replaces: value } : [],
  );
  for (const size of queue) {
    if (suitsSoftware(summary)) break;
    const followsAnotherSize = summary.sizes[size.name] !== size.value;
    if (followsAnotherSize || size.value < LEAST_TO_HALVE) continue;

    const halved = { ...size, value: Math.floor(size.value / 2) };
    const tried = [...overrides.filter(({ name }) => name !== size.name), halved];
    // A size that the text cannot do without, or that costs nothing, is left as it is.
    const smaller = await inspect({ workload, sizes: byName(tried) }).catch(() => undefined);
    if (!smaller || smaller.operations >= summary.operations) continue;
    [summary, overrides] = [smaller, tried];
    queue.push(halved);
  }
  return overrides;
}
