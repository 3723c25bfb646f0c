// Workers, in a browser or under Node.

/**
 * @typedef {object} Thread
 * @property {(message: unknown) => void} post
 * @property {() => void} detach Lets Node exit while it is still there.
 * @property {() => void} end
 */

export const nodeThreads = globalThis.process?.getBuiltinModule?.("node:worker_threads");

/**
 * @template Message
 * @param {URL} url Of a module.
 * @param {(message: Message) => void} onMessage
 * @param {(error: Error) => void} onError
 * @param {string[]} execArgv Node's options. Some of the program's own would be errors in a worker.
 * @returns {Thread}
 */
export function startThread(url, onMessage, onError, execArgv = []) {
  const unreadable = () => onError(new Error("one of its messages could not be read"));
  if (nodeThreads) {
    const worker = new nodeThreads.Worker(url, { execArgv });
    worker.on("message", onMessage).on("messageerror", unreadable).on("error", onError);
    return {
      post: (message) => worker.postMessage(message),
      detach: () => worker.unref(),
      end: () => void worker.terminate(),
    };
  }
  const worker = new Worker(url, { type: "module" });
  worker.onmessage = ({ data }) => onMessage(data);
  worker.onmessageerror = unreadable;
  worker.onerror = (event) => {
    event.preventDefault();
    onError(new Error(event.message || `cannot load ${url}`));
  };
  return { post: (message) => worker.postMessage(message), detach() {}, end: () => worker.terminate() };
}

/**
 * In a worker, the way to whatever started it. It uses nothing outside itself, so a worker can be given its text.
 * @returns {MessagePort}
 */
export function parentPort() {
  const port = globalThis.process?.getBuiltinModule?.("node:worker_threads").parentPort ?? globalThis;
  return /** @type {MessagePort} */ (/** @type {unknown} */ (port));
}

/** @param {string} text A module's. */
export function urlOfScript(text) {
  // Node cannot load a blob, and a browser shares no memory with a worker whose script is data.
  if (nodeThreads) return new URL(`data:text/javascript,${encodeURIComponent(text)}`);
  return new URL(URL.createObjectURL(new Blob([text], { type: "text/javascript" })));
}
