// The tuner's side of a runner: a second worker, in which wasm kernels run. It is ended if one traps or hangs.

import type { Failure, Runner, RunnerAnswer, Runners } from "../generated/stormdrop.js";
import type { ToWorker } from "./protocol.js";
import { startWorker } from "./workers.js";

/** Chrome lets a busy worker go on for two seconds after it is ended, and then does the same for that one's own. */
const LINGERING_MS = 4200;

const LOST: Failure = { kind: "device-lost", message: "the worker that ran wasm kernels has ended" };

export const runners: Runners = { start };

function start(): Runner {
  const waiting: ((answer: RunnerAnswer) => void)[] = [];
  let isOpen = true;
  const worker = startWorker(
    new URL(import.meta.url),
    // A kernel that has trapped may have written anywhere first.
    (answer: RunnerAnswer) =>
      answer.failure?.kind === "crash" ? end(answer.failure) : waiting.shift()?.(answer),
    ({ message }) => end({ kind: "crash", message: `the worker for wasm kernels failed: ${message}` }),
  );

  function end(failure = LOST, milliseconds = 0) {
    isOpen = false;
    worker.end();
    for (const resolve of waiting.splice(0)) setTimeout(resolve, milliseconds, { failure });
  }

  return {
    async call(request, seconds) {
      if (!isOpen) return { failure: LOST };
      const message = `the kernel had not returned after ${seconds.toFixed(0)} s`;
      const timer = setTimeout(end, 1000 * seconds, { kind: "timeout", message }, LINGERING_MS);
      worker.post({ type: "runner", request } satisfies ToWorker);
      return new Promise<RunnerAnswer>((resolve) => waiting.push(resolve)).finally(() => clearTimeout(timer));
    },
    close: () => end(),
  };
}
