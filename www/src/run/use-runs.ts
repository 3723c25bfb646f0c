// The saved runs, the one on show, and what the user can do with them.

import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../format.js";
import { drive } from "./drive.js";
import type { Job, Run, SavedRun } from "./run.js";
import { deleteRun, listRuns, withTrials } from "./store.js";

/** The most earlier runs that a new one learns from. */
const TEACHERS = 24;

interface Options {
  /** Of the agent's device to tune on, if it is not this browser's own. */
  address: string | undefined;
  onDeviceTrouble(): void;
}

export function useRuns({ address, onDeviceTrouble }: Options) {
  const [saved, setSaved] = useState<SavedRun[]>([]);
  const [shown, setShown] = useState<Run>();
  const [warning, setWarning] = useState<string>();
  const stopper = useRef<AbortController>(null);

  const warnOf = (problem: string) => (error: unknown) => setWarning(`${problem} (${messageOf(error)})`);

  /** Shows the run with this id, or else the newest. */
  async function open(id?: string) {
    const runs = await listRuns();
    const chosen = runs.find((run) => run.id === id) ?? runs[0];
    const run = chosen && (await withTrials(chosen));
    setSaved(runs);
    setShown((old) => (old?.live ? old : run));
  }
  const show = (id?: string) => void open(id).catch(warnOf("earlier runs could not be read"));

  async function resume(run: Run) {
    if (stopper.current) return;
    stopper.current = new AbortController();
    setWarning(undefined);
    setSaved((runs) => (runs.some(({ id }) => id === run.id) ? runs : [run, ...runs]));
    const ended = await drive(run, address, {
      signal: stopper.current.signal,
      show: setShown,
      warn: setWarning,
    });
    stopper.current = null;
    setShown(ended);
    if (ended.error || ended.result?.stop === "device-lost") onDeviceTrouble();
  }

  function start(job: Job, learns = false) {
    const alike = saved.filter(({ summary }) => learns && summary.kind === job.summary.kind);
    const teachers = alike.slice(0, TEACHERS).map(({ id }) => id);
    return resume({ ...job, id: crypto.randomUUID(), startedAt: Date.now(), teachers, trials: [] });
  }

  useEffect(() => show(), []);

  return {
    saved,
    shown,
    warning,
    busy: shown?.live !== undefined,
    show,
    warnOf,
    resume,
    start,
    stop: () => stopper.current?.abort(),
    remove: (run: SavedRun) => deleteRun(run).then(() => show(), warnOf("the run could not be deleted")),
  };
}

export type Runs = ReturnType<typeof useRuns>;
