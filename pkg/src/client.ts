// Runs one call of the wasm module in a worker of its own, so that a crash spoils nothing else and
// all the memory goes when the call ends.

import { fetchBytes } from "../../src/emit/runtime/tensors.js";
import type { Thread } from "../../src/emit/runtime/threads.js";
import type { Finding, LogRecord, TuningEvent } from "../generated/stormdrop.js";
import { errorOf, messageOf } from "./errors.js";
import type { Answer, Argument, FromWorker, Method, ToWorker } from "./protocol.js";
import { startWorker } from "./workers.js";

interface Listener {
  signal?: AbortSignal;
  report?(event: TuningEvent): void;
  show?(finding: Finding): void;
  append?(record: LogRecord): Promise<void>;
}

export async function callWorker<M extends Method>(
  method: M,
  argument: Argument<M>,
  { signal, report, show, append }: Listener = {},
): Promise<Answer<M>> {
  const module = await compiledModule();
  let worker: Thread | undefined;
  const send = (message: ToWorker) => worker?.post(message);
  const stop = () => send({ type: "stop" });
  try {
    return await new Promise((resolve, reject) => {
      async function receive(message: FromWorker<M>) {
        switch (message.type) {
          case "event":
            return report?.(message.event);
          case "finding":
            return show?.(message.finding);
          case "append":
            await append?.(message.record);
            return send({ type: "appended" });
          case "answer":
            return resolve(message.answer);
          case "fault":
            return reject(errorOf(message.fault));
        }
      }
      worker = startWorker(
        new URL("./worker.js", import.meta.url),
        (message: FromWorker<M>) => receive(message).catch(reject),
        ({ message }) => reject(new Error(`Stormdrop's worker failed: ${message}`)),
      );
      if (signal?.aborted) stop();
      signal?.addEventListener("abort", stop);
      worker.post({ type: method, argument, module });
    });
  } finally {
    signal?.removeEventListener("abort", stop);
    worker?.end();
  }
}

let compiling: Promise<WebAssembly.Module> | undefined;

function compiledModule(): Promise<WebAssembly.Module> {
  const url = new URL("./stormdrop.wasm", import.meta.url);
  compiling ??= compile(url).catch((cause) => {
    compiling = undefined;
    throw new Error(`cannot load ${url}: ${messageOf(cause)}`, { cause });
  });
  return compiling;
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  // Not streamed, because that depends on a content type which some servers get wrong.
  return WebAssembly.compile(await fetchBytes(url));
}
