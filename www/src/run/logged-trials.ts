// The trials in a run's log, for showing it without the engine or a device.

import type { LogRecord, Trial } from "stormdrop";

export function trialsOf(records: LogRecord[]): Trial[] {
  const latest = records.at(-1)?.hardware;
  // Times from before a browser update are not comparable, and Resume measures those candidates again.
  const comparable = records.filter(
    ({ hardware }) => hardware.name === latest?.name && hardware.driver === latest.driver,
  );
  const ended = comparable.filter(({ outcome }) => outcome.status !== "started");
  const lastBySource = new Map(ended.map((record) => [record.sourceHash, record]));
  return [...lastBySource.values()].map(({ phase, sketch, parameters, outcome }, index) => ({
    number: index + 1,
    phase,
    sketch,
    parameters,
    seconds: outcome.status === "timed" ? median(outcome.samples) / outcome.drift : undefined,
    failure: outcome.status === "failed" ? outcome.failure : undefined,
    replayed: true,
  }));
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1);
  return middle.reduce((sum, value) => sum + value) / middle.length;
}
