// Takes one run through the engine, from its start or its log to a result or an error.

import { type TuneEvent, tune } from "stormdrop";
import { messageOf } from "../format.js";
import { advance, type Run } from "./run.js";
import { logOf, priorOf, saveRun } from "./store.js";

/** Drawing competes with the kernels for the device, and a resumed log brings thousands of events at once. */
export const SHOW_EVERY_MS = 250;

interface Watcher {
  signal: AbortSignal;
  show(run: Run): void;
  warn(message: string): void;
}

export async function drive(
  from: Run,
  device: string | undefined,
  { signal, show, warn }: Watcher,
): Promise<Run> {
  let run: Run = { ...from, result: undefined, error: undefined, live: { stage: "starting" } };
  let shown = run;
  const save = () => saveRun(run).catch((error) => warn(`this run could not be saved (${messageOf(error)})`));

  function onEvent(event: TuneEvent) {
    if (event.type === "warning") warn(event.message);
    else run = advance(run, event);
  }

  function showProgress() {
    if (run.leader !== shown.leader) void save();
    if (run !== shown) show(run);
    shown = run;
  }

  signal.addEventListener("abort", () => {
    run = { ...run, live: run.live && { ...run.live, stopping: true } };
    showProgress();
  });

  show(run);
  const timer = setInterval(showProgress, SHOW_EVERY_MS);
  const ending = await alone(async () => {
    await save();
    const prior = await priorOf(run).catch((error) => {
      warn(`the earlier runs could not be read (${messageOf(error)})`);
      return [];
    });
    const { sizes } = run.summary;
    return tune({ ...run.options, device, sizes, prior, log: logOf(run), signal, onEvent });
  }).then(
    (result) => ({ result }),
    (error) => ({ result: from.result, error: messageOf(error) }),
  );
  clearInterval(timer);
  run = { ...run, ...ending, live: undefined };
  await save();
  return run;
}

/** Two tabs tuning at once would spoil each other's times, and could write to the same log. */
export function alone<T>(work: () => Promise<T>): Promise<T> {
  return navigator.locks.request("stormdrop.tuning", { ifAvailable: true }, (lock) => {
    if (!lock) throw new Error("another tab is tuning on this device; stop it or let it finish, then resume");
    return work();
  });
}
