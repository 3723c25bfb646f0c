// The JS API, and what else the project's own page needs of the engine. The package does not export this.

import type { Finding, Hardware, Parameters } from "../generated/stormdrop.js";
import { callWorker } from "./client.js";
import { placementOf } from "./options.js";
import type { Answer, Argument, Method } from "./protocol.js";
import { type InspectOptions, sourceOf } from "./source.js";

export { DEFAULT_LIMITS } from "../../src/emit/runtime/webgpu.js";
export type {
  About,
  CheckReport,
  Conclusion,
  Decision,
  Descent,
  Explanation,
  Finding,
  Limits,
  LoggedRun,
  Moment,
  Peaks,
  Place,
  Prediction,
  Row,
  Search,
  SearchRun,
  SearchVariant,
  Table,
  Value,
} from "../generated/stormdrop.js";
export * from "./index.js";
export { appendAll } from "./indexed-db.js";
export { sourceOf, textOf } from "./source.js";

const caller =
  <M extends Method>(method: M) =>
  (argument: Argument<M>): Promise<Answer<M>> =>
    callWorker(method, argument);

export const checkSchedules = caller("checkSchedules");
export const randomWorkload = caller("randomWorkload");
export const table = caller("table");
export const watch = caller("watch");
export const descents = caller("descents");
export const race = caller("race");
export const readLog = caller("readLog");
export const resumable = caller("resumable");
export const describeUnsupported = caller("describeUnsupported");

/** The kernel that a schedule gives on a device, or else the one that the default does. */
export async function explain(what: InspectOptions, hardware: Hardware, schedule?: Parameters) {
  return callWorker("explain", { source: await sourceOf(what), hardware, schedule });
}

/** `device` is as for `tune`. Aborting leaves the remaining parts out. */
export function checkDevice(
  device: string | undefined,
  signal: AbortSignal,
  show: (finding: Finding) => void,
) {
  return callWorker("checkDevice", placementOf({ device }), { signal, show });
}

export const measurePeaks = (device: string | undefined) =>
  callWorker("measurePeaks", placementOf({ device }));
