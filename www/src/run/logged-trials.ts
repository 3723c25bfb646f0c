// The trials in a run's log, numbered as the engine does, for showing them without a device.

import type { LogRecord, Trial } from "stormdrop";
import { median } from "../statistics.js";

export function trialsOf(records: LogRecord[]): Trial[] {
  const latest = records.at(-1);
  if (!latest) return [];
  // Times from before a browser update no longer hold.
  const comparable = records.filter(
    ({ hardware }) => hardware.name === latest.hardware.name && hardware.driver === latest.hardware.driver,
  );
  const lastBySource = new Map(comparable.map((record) => [record.sourceHash, record]));
  const isInFlight = latest.outcome.status === "started";
  if (isInFlight) lastBySource.delete(latest.sourceHash);
  return [...lastBySource.values()].map(({ phase, sketch, parameters, outcome }, index) => ({
    number: index + 1,
    phase,
    sketch,
    parameters,
    replayed: true,
    ...resultOf(outcome),
  }));
}

function resultOf(outcome: LogRecord["outcome"]): Pick<Trial, "seconds" | "failure"> {
  switch (outcome.status) {
    case "timed":
      return { seconds: outcome.retimed ?? median(outcome.samples) / outcome.drift };
    case "failed":
      return { failure: outcome.failure };
    case "started":
      return { failure: { kind: "crash", message: "the tuning ended while this candidate was in flight" } };
  }
}
