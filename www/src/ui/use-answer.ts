import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../format.js";

export interface Answer<T> {
  value?: T;
  error?: string;
  pending?: boolean;
}

export interface Asking<T> {
  /** Aborts when the inputs change. */
  signal: AbortSignal;
  /** Gives a part of the answer early. */
  show(value: T): void;
}

/**
 * Asks again whenever the inputs change, and keeps the last answer meanwhile. One question is out at a
 * time, so a dragged slider does not start a worker for every position that it passes.
 */
export function useAnswer<T>(ask: (asking: Asking<T>) => Promise<T>, inputs: unknown[]): Answer<T> {
  const [answer, setAnswer] = useState<Answer<T> & { to?: unknown[] }>({});
  const queue = useRef(Promise.resolve());
  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    const give = (answer: Answer<T>) => void (signal.aborted || setAnswer({ ...answer, to: inputs }));
    queue.current = queue.current
      .then(async () => {
        if (!signal.aborted)
          give({ value: await ask({ signal, show: (value) => give({ value, pending: true }) }) });
      })
      .catch((error) => give({ error: messageOf(error) }));
    return () => controller.abort();
  }, inputs);
  const isCurrent = answer.to?.every((input, at) => Object.is(input, inputs[at]));
  return { value: answer.value, error: answer.error, pending: answer.pending || !isCurrent };
}
