// The one model of a run, for every view: what was asked, and what its log says came of it.

import type { Hardware, LogRecord, Schedule, Summary, Trial, TuneEvent, TuneOptions } from "stormdrop";
import type { Conclusion, Search } from "stormdrop/internal";
import type { Restriction } from "../device/restriction.js";
import type { Content } from "../ui/files.js";
import { defaultSeconds, fastestOf, type LoggedTrial, trialsOf } from "./logged-trials.js";

export type EventOf<Type extends TuneEvent["type"]> = Extract<TuneEvent, { type: Type }>;

export interface Job {
  name: string;
  /** Has the sizes to tune at. */
  summary: Summary;
  options: Search &
    Restriction &
    Pick<TuneOptions, "inputs" | "expected" | "randomWeights"> & {
      /** Empty where an imported log is of an unknown one. */
      workload: Content;
      files?: Record<string, Content>;
    };
}

export interface Result extends Conclusion {
  /** The export, which an imported run lacks. */
  files?: Record<string, string>;
  weights?: Blob;
}

/** What is stored of a run beside its log: only what the log cannot say. */
export interface SavedRun extends Job {
  /** Also the name of its log. */
  id: string;
  startedAt: number;
  /** The name of the file that its log came from. */
  imported?: string;
  /** An agent's address is never stored, since it holds a token. */
  hardware?: Hardware;
  /** The ids of the runs whose logs are its prior, until the engine finds that they say nothing of it. */
  teachers?: string[];
  /** The latest, with the length of the log at that time. */
  result?: Result;
  recordsAtResult?: number;
  error?: string;
  warnings?: string[];
}

export interface Run extends Omit<SavedRun, "recordsAtResult"> {
  saved: SavedRun;
  trials: LoggedTrial[];
  /** Absent once the log has grown past it. */
  result?: Result;
  /** The result's trial, or else the fastest so far. With tasks, each has its own, and there is none here. */
  winner?: LoggedTrial;
  /** Present while this tab's engine is at work on it. */
  live?: Live;
  isLiveElsewhere?: boolean;
}

export interface Live {
  stage: "starting" | Trial["phase"] | "network" | "measuring";
  elapsedSeconds: number;
  /** The user has pressed Stop. */
  stopping?: boolean;
  /** What holds the search up. */
  waiting?: string;
  lastTest?: EventOf<"test">;
}

export function runOf(saved: SavedRun, records: LogRecord[], live?: Live): Run {
  const isCurrent = !live && (saved.recordsAtResult ?? records.length) === records.length;
  const result = isCurrent ? saved.result : undefined;
  const trials = trialsOf(records, result !== undefined);
  const hardware = records.at(-1)?.hardware ?? saved.hardware;
  const winner = hasTasks(saved)
    ? undefined
    : winnerOf(trials, result?.best.parameters ?? saved.options.schedule);
  return { ...saved, saved, hardware, trials, result, winner, live };
}

function winnerOf(trials: LoggedTrial[], chosen: Schedule | undefined): LoggedTrial | undefined {
  if (!chosen) return fastestOf(trials);
  const names = Object.keys(chosen);
  const isChosen = ({ parameters }: LoggedTrial) =>
    Object.keys(parameters).length === names.length &&
    names.every((name) => parameters[name] === chosen[name]);
  return trials.findLast((trial) => trial.seconds !== undefined && isChosen(trial));
}

export const isNetwork = ({ summary }: Job) => summary.kind === "network";

/** A network is tuned as tasks, and so is a workload with a ranged size: one for each bucket. */
export const hasTasks = (job: Job) => isNetwork(job) || job.summary.tasks.length > 0;

export const isByHand = ({ options }: Job) => options.schedule !== undefined;

/** With the device gone, a result has only the search's own times. */
export const freshResult = ({ result }: Run) =>
  result?.best.provisional || result?.stop === "device-lost" ? undefined : result;

/** The winner's and the default's. Unless they are fresh, luck flatters the winner's. */
export function timesOf(run: Run): { seconds?: number; baseline?: number; speedup?: number } {
  const fresh = freshResult(run);
  if (fresh)
    return { seconds: fresh.best.seconds, baseline: fresh.defaultSeconds, speedup: fresh.speedup?.ratio };
  if (hasTasks(run)) return {};
  const [seconds, baseline] = [run.winner?.seconds, defaultSeconds(run.trials)];
  return { seconds, baseline, speedup: seconds && baseline && baseline / seconds };
}

export function canResume(run: Run): boolean {
  const { live, isLiveElsewhere, result, options } = run;
  if (live || isLiveElsewhere || run.imported || options.workload === "") return false;
  return !result || !["trials", "exhausted"].includes(result.stop);
}
