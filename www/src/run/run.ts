// A run as the page knows it, and how the engine's events advance it.

import type { Hardware, Summary, Trial, TuneEvent, TuneOptions, TuneResult } from "stormdrop";
import { explain } from "stormdrop/internal";
import { strategyNames } from "../setup/draft.js";

export type EventOf<Type extends TuneEvent["type"]> = Extract<TuneEvent, { type: Type }>;

export interface Job {
  name: string;
  /** Has the sizes to tune at. */
  summary: Summary;
  /** The workload is empty where an imported log is of an unknown one. */
  options: Pick<
    TuneOptions,
    "workload" | "files" | "strategy" | "seed" | "schedule" | "winograd" | "inputs" | "expected"
  > & {
    trials: number;
  };
}

/** What is stored of a run beside its log, which has the trials. */
export interface SavedRun extends Job {
  /** Also the name of its log. */
  id: string;
  startedAt: number;
  /** Its trials, when it was last saved. */
  spent: number;
  /** The name of the file that its log came from. */
  imported?: string;
  /** Known once the device has opened. An agent's address is never stored, since it holds a token. */
  hardware?: Hardware;
  /** The ids of the runs whose logs are its prior, until the engine finds that they say nothing of it. */
  teachers?: string[];
  leader?: EventOf<"best">;
  result?: TuneResult;
  error?: string;
}

export interface Run extends SavedRun {
  trials: Trial[];
  /** Present while the engine is at work on this run. */
  live?: Live;
}

export interface Live {
  stage: "starting" | Trial["phase"] | "measuring";
  /** The user has pressed Stop. */
  stopping?: boolean;
  lastTest?: EventOf<"test">;
}

export function advance(run: Run, event: TuneEvent): Run {
  const { live } = run;
  if (!live) return run;
  switch (event.type) {
    case "started":
      // The engine reports again those of the logged trials that hold on this device.
      return { ...run, hardware: event.hardware, trials: [] };
    case "prior":
      return event.used ? run : { ...run, teachers: [] };
    case "phase":
      return { ...run, live: { ...live, stage: event.phase, lastTest: undefined } };
    case "trial":
      return { ...run, trials: [...run.trials, event] };
    case "best":
      return { ...run, leader: event };
    case "test":
      return { ...run, live: { ...live, lastTest: event } };
    case "stopped":
      return { ...run, live: { ...live, stage: "measuring", lastTest: undefined } };
    default:
      return run;
  }
}

export function canResume({ live, result, imported }: Run): boolean {
  return !live && !imported && (!result || result.stop === "requested" || result.stop === "device-lost");
}

export function defaultSeconds(trials: Trial[]): number | undefined {
  return trials.find(({ phase }) => phase === "default")?.seconds;
}

/** Without a result it is the search's own figure, which luck flatters. */
export const bestSeconds = ({ result, leader }: SavedRun) => result?.best.seconds ?? leader?.seconds;

export const hasSource = ({ options, summary }: SavedRun) =>
  options.workload !== "" && summary.kind !== "recording";

export async function explainTrial(run: SavedRun, { parameters }: Trial) {
  const {
    options: { workload, files },
    summary: { sizes },
    hardware,
  } = run;
  if (!hardware || !hasSource(run)) return undefined;
  const kernel = await explain({ workload, files, sizes }, hardware, parameters);
  const lost = Object.keys(parameters).find((name) => kernel.parameters[name] !== parameters[name]);
  if (lost !== undefined)
    throw new Error(`This kernel cannot be generated again: there is no ${lost} of ${parameters[lost]}.`);
  return kernel;
}

export function sizesOf({ summary }: SavedRun): string {
  return Object.entries(summary.sizes)
    .map(([name, value]) => `${name}\u00a0=\u00a0${value}`)
    .join(", ");
}

export function methodOf({ options: { strategy }, imported }: SavedRun): string {
  return strategy ? strategyNames[strategy] : imported ? "Imported" : "By hand";
}
