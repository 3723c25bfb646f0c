// One network's tuning. All networks share a log, in which each finds its own tasks' trials and goes on from them.

import { useRef, useState } from "preact/hooks";
import { type Summary, type TaskReport, type TuneEvent, type TuneResult, tune } from "stormdrop";
import { messageOf } from "../format.js";
import { alone } from "../run/alone.js";
import { SHOW_EVERY_MS } from "../run/drive.js";
import { type OwnFiles, readOwn } from "../setup/OwnData.js";
import { sum } from "../statistics.js";
import { keptLog } from "../storage/kept-log.js";
import type { Source } from "./use-model.js";

export interface Tuning {
  source: Source;
  sizes: Record<string, number>;
  /** Of the search. */
  limitSeconds: number;

  elapsedSeconds: number;
  stage: "starting" | "searching" | "stopping" | "measuring" | "ended";
  tasks: TaskReport[];
  trials: number;
  /** The number of the task that has its turn. */
  active?: number;
  result?: TuneResult;
  error?: string;
  warnings: string[];
}

interface Settings {
  winograd: boolean;
  randomWeights: boolean;
  own: OwnFiles;
  summary: Summary;
}

export const log = keptLog("networks");

export function useTuning(device: string | undefined) {
  const [tuning, show] = useState<Tuning>();
  const stopper = useRef<AbortController>(null);

  async function start(
    source: Source,
    sizes: Tuning["sizes"],
    limitSeconds: number,
    { own, summary, ...options }: Settings,
  ) {
    if (stopper.current) return;
    stopper.current = new AbortController();
    const [{ signal }, startedAt] = [stopper.current, Date.now()];
    let now: Tuning = {
      source,
      sizes,
      limitSeconds,
      elapsedSeconds: 0,
      stage: "starting",
      tasks: [],
      trials: 0,
      warnings: [],
    };
    function showProgress() {
      const stage = signal.aborted && now.stage !== "measuring" ? "stopping" : now.stage;
      show({ ...now, stage, elapsedSeconds: (Date.now() - startedAt) / 1000 });
    }
    function onEvent(event: TuneEvent) {
      // The model's panel already has its own warnings.
      if (event.type !== "warning" || !summary.warnings.includes(event.message)) now = advance(now, event);
    }

    showProgress();
    const timer = setInterval(showProgress, SHOW_EVERY_MS);
    const { workload, files } = source;
    const ending = await alone(async () => {
      const data = await readOwn(own, summary.tensors);
      return tune({
        workload,
        files,
        sizes,
        device,
        time: limitSeconds,
        log,
        signal,
        onEvent,
        ...options,
        ...data,
      });
    }).then(
      (result) => ({ result }),
      (error) => ({ error: messageOf(error) }),
    );
    clearInterval(timer);
    stopper.current = null;
    show({ ...now, ...ending, stage: "ended", active: undefined });
  }

  return {
    tuning,
    busy: tuning !== undefined && tuning.stage !== "ended",
    start,
    stop: () => stopper.current?.abort(),
  };
}

function advance(tuning: Tuning, event: TuneEvent): Tuning {
  switch (event.type) {
    case "tasks": {
      const trials = sum(event.tasks.map((task) => task.trials));
      return {
        ...tuning,
        tasks: event.tasks,
        trials,
        stage: tuning.stage === "starting" ? "searching" : tuning.stage,
      };
    }
    case "trial":
      return { ...tuning, trials: event.number, active: event.task };
    case "stopped":
      return { ...tuning, stage: "measuring", active: undefined };
    case "warning":
      return { ...tuning, warnings: [...new Set([...tuning.warnings, event.message])] };
    default:
      return tuning;
  }
}

export type Tuner = ReturnType<typeof useTuning>;
