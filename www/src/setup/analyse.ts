// What the engine makes of a draft's text and sizes.

import { inspect, type Summary } from "stormdrop";
import { isSameSize, type Sizes } from "../size.js";
import type { Draft, Override } from "./draft.js";

/** Those that a template names. */
export type Files = Record<string, Uint8Array>;

export interface Analysis {
  /** The workload at the sizes in its text. Absent if the text has a mistake. */
  written?: Summary;
  /** The workload as it would be tuned. There is either this or an error. */
  actual?: Summary;
  error?: Error;
}

export async function analyse({ text: workload, overrides }: Draft, files: Files): Promise<Analysis> {
  let written: Summary | undefined;
  try {
    written = await inspect({ workload, files });
    const applying = stillApplying(overrides, written);
    const actual =
      applying.length > 0 ? await inspect({ workload, files, sizes: byName(applying) }) : written;
    return { written, actual };
  } catch (error) {
    return { written, error: error instanceof Error ? error : new Error(String(error)) };
  }
}

export function stillApplying(overrides: Override[], written: Summary): Override[] {
  return overrides.filter(({ name, replaces }) => isSameSize(written.sizes[name], replaces));
}

export function byName(overrides: Override[]): Sizes {
  return Object.fromEntries(overrides.map(({ name, value }) => [name, value]));
}
