// Takes one run through the engine, from its start or its log to a result or an error.

import { type TuneEvent, tune } from "stormdrop";
import { messageOf } from "../format.js";
import { alone } from "./alone.js";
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

  function onEvent(event: TuneEvent) {
    if (event.type === "warning") warn(event.message);
    else run = advance(run, event);
  }

  function showProgress() {
    if (run.leader !== shown.leader) void saveRun(run);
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
    await saveRun(run);
    const prior = await priorOf(run);
    const { sizes } = run.summary;
    return tune({ ...run.options, device, sizes, prior, log: logOf(run), signal, onEvent });
  }).then(
    (result) => ({ result }),
    (error) => ({ result: from.result, error: messageOf(error) }),
  );
  clearInterval(timer);
  run = { ...run, ...ending, spent: run.trials.length, live: undefined };
  await saveRun(run);
  return run;
}
