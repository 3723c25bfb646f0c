// A recording as the lesson reads it: a time for each place among its axes.

import type { Hardware, Schedule } from "stormdrop";
import { type Axis, type Place, type Row, table } from "stormdrop/internal";
import lavapipe from "../../../examples/lesson/lavapipe.csv?url";
import lavapipeHardware from "../../../examples/lesson/lavapipe.json";
import swiftshader from "../../../examples/lesson/swiftshader.csv?url";
import swiftshaderHardware from "../../../examples/lesson/swiftshader.json";
import { labelOf } from "../device/facts.js";

export interface Timed extends Row {
  seconds: number;
}

export interface Recording {
  /** Unique among those that are open. */
  name: string;
  /** What it was measured on. */
  device: string;
  text: string;
  axes: Axis[];
  start: Place;
  rows: Map<string, Row>;
  /** Fastest first. */
  timed: Timed[];
  best: Timed;
  /** Of the project's own, whose kernels can be generated again. */
  hardware?: Hardware;
}

const own = [
  { name: "SwiftShader", url: swiftshader, hardware: swiftshaderHardware as Hardware },
  { name: "lavapipe", url: lavapipe, hardware: lavapipeHardware as Hardware },
];

export function ownRecordings(): Promise<Recording[]> {
  return Promise.all(
    own.map(async ({ name, url, hardware }) => {
      const response = await fetch(url);
      if (!response.ok) throw new Error(`cannot load ${url}: the server answered ${response.status}`);
      const device = `${labelOf(hardware)}, under ${hardware.driver}`;
      return { ...(await readRecording(name, await response.text())), device, hardware };
    }),
  );
}

export async function readRecording(name: string, text: string): Promise<Recording> {
  const { device = "a device that the file does not name", axes, start, rows } = await table(text);
  const timed = rows
    .filter((row): row is Timed => row.seconds !== undefined)
    .sort((a, b) => a.seconds - b.seconds);
  // The engine refuses a recording that has no time.
  const best = timed[0] as Timed;
  return {
    name,
    device,
    text,
    axes,
    start,
    rows: new Map(rows.map((row) => [keyOf(row.at), row])),
    timed,
    best,
  };
}

export const keyOf = (place: Place) => place.join();

export const rowAt = ({ rows }: Recording, place: Place) => rows.get(keyOf(place));

/** Infinite for a kernel that failed or is absent. */
export const secondsAt = (recording: Recording, place: Place) => rowAt(recording, place)?.seconds ?? Infinity;

export function scheduleAt({ axes }: Recording, place: Place): Schedule {
  return Object.fromEntries(axes.map(({ name, values }, axis) => [name, values[place[axis] ?? 0] ?? ""]));
}

export const valueText = (value: unknown) => (value === "" ? "none" : String(value));

/** The axes on which two places differ. */
export const differences = (a: Place, b: Place) => [...a.keys()].filter((axis) => a[axis] !== b[axis]);

/** As in `unroll 1 → 4`. */
export function describeStep({ axes }: Recording, from: Place, to: Place): string {
  const change = (axis: number) => {
    const [before, after] = [from, to].map((place) => valueText(axes[axis]?.values[place[axis] ?? 0]));
    return `${axes[axis]?.name} ${before} → ${after}`;
  };
  return differences(from, to).map(change).join(", ");
}

/** The positions of the axes that have a choice, those with most values first. */
export function openAxes({ axes }: Recording): number[] {
  const extent = (axis: number) => axes[axis]?.values.length ?? 0;
  return [...axes.keys()].filter((axis) => extent(axis) > 1).sort((a, b) => extent(b) - extent(a));
}

/** A kernel is near the best if it takes at most this many times as long. */
export const NEAR = 1.1;
