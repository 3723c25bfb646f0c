// Starts the package's worker, in a browser or under Node.

import { nodeThreads, startThread, type Thread, urlOfScript } from "../../src/emit/runtime/threads.js";

let importer: URL | undefined;

export function startWorker<Message>(
  url: URL,
  onMessage: (message: Message) => void,
  onError: (error: Error) => void,
): Thread {
  // Before version 22, Node has WebSockets only on request.
  const options = typeof WebSocket === "undefined" ? ["--experimental-websocket", "--no-warnings"] : [];
  if (nodeThreads || url.origin === location.origin) return startThread(url, onMessage, onError, options);
  // A worker's script must be of the page's origin, but it may import from another.
  importer ??= urlOfScript(`import ${JSON.stringify(url)};`);
  return startThread(importer, onMessage, () => onError(new Error(`cannot load ${url}`)));
}
