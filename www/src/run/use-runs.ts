// The saved runs, the one on show, and what the user can do with them.

import { useEffect, useRef, useState } from "preact/hooks";
import { count } from "../format.js";
import { drive } from "./drive.js";
import type { Job, Run, SavedRun } from "./run.js";
import { deleteRun, listRuns, newId, withTrials } from "./store.js";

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

  /** Lists the runs again, and shows the one with this id, or else the newest. A live one stays on show. */
  async function show(id?: string) {
    const runs = await listRuns();
    const chosen = runs.find((run) => run.id === id) ?? runs[0];
    const run = chosen && (await withTrials(chosen));
    setSaved(runs);
    setShown((old) => (old?.live ? old : run));
  }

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
    setSaved(await listRuns());
    stopper.current = null;
    setShown(ended);
    if (ended.error || ended.result?.stop === "device-lost") onDeviceTrouble();
  }

  function start(job: Job, learns = false) {
    const alike = saved.filter(({ summary }) => learns && summary.kind === job.summary.kind);
    const teachers = alike.slice(0, TEACHERS).map(({ id }) => id);
    return resume({ ...job, id: newId(), startedAt: Date.now(), teachers, spent: 0, trials: [] });
  }

  async function remove(run: SavedRun) {
    if (!confirm(`Delete this run of ${run.name} and its ${count(run.spent, "trial")}?`)) return;
    await deleteRun(run);
    await show(shown?.id);
  }

  useEffect(() => void show(), []);

  return {
    saved,
    shown,
    warning,
    busy: shown?.live !== undefined,
    show,
    warn: setWarning,
    resume,
    start,
    stop: () => stopper.current?.abort(),
    remove,
  };
}

export type Runs = ReturnType<typeof useRuns>;
