import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { type TuneOptions, type TuneResult, tune } from "stormdrop";
import { matmul } from "../../../../examples/lesson/space.js";
import { messageOf, sentence } from "../../format.js";
import { withDeviceLock } from "../../run/locks.js";
import { Mistake } from "../../ui/Mistake.js";

/** Tunes the lesson's product on this CPU. It rejects if it was stopped. */
export type TuneHere = (options: Partial<TuneOptions>) => Promise<TuneResult>;

interface Props {
  /** What its button says. */
  action: string;
  measure(tuneHere: TuneHere): Promise<void>;
  children: ComponentChildren;
}

/** A part of a step that is measured on the learner's own processor, and not replayed. */
export function Live({ action, measure, children }: Props) {
  const [isRunning, setIsRunning] = useState(false);
  const [error, setError] = useState<string>();
  const stopper = useRef<AbortController | undefined>(undefined);
  useEffect(() => () => stopper.current?.abort(), []);

  async function start() {
    stopper.current = new AbortController();
    const { signal } = stopper.current;
    async function tuneHere(options: Partial<TuneOptions>) {
      // One thread leaves a core to the page, and is the same wherever the lesson is served from.
      const result = await tune({ ...matmul, ...options, device: "wasm", threads: 1, signal });
      signal.throwIfAborted();
      return result;
    }
    setIsRunning(true);
    setError(undefined);
    await withDeviceLock(() => measure(tuneHere)).catch(
      (error) => signal.aborted || setError(messageOf(error)),
    );
    setIsRunning(false);
  }

  return (
    <details>
      <summary>Live, on your own processor</summary>
      <div class="stack">
        <div class="actions">
          <button type="button" onClick={isRunning ? () => stopper.current?.abort() : start}>
            {isRunning ? "Stop" : action}
          </button>
        </div>
        <Mistake>{error && sentence(error)}</Mistake>
        {children}
      </div>
    </details>
  );
}
