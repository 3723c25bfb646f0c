// WebSockets to an agent. A browser never says why one failed, so the cause is found by other means.

import type { Sockets } from "../generated/stormdrop.js";

const DIAGNOSIS_MS = 3000;
/** For the upgrade and the agent's `hello` together. It allows for a browser that asks the user's permission. */
const HANDSHAKE_MS = 30_000;

export const network: Sockets = {
  connect(url, inbox) {
    let socket: WebSocket;
    try {
      socket = new WebSocket(url);
    } catch {
      inbox.end(URL.canParse(url) ? blocked(url) : "the agent's address is not valid");
      return { send() {}, close() {} };
    }
    let isOpen = false;
    const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
    void opened.then(() => (isOpen = true));
    const deadline = setTimeout(() => {
      // A browser is slow to report the closing of a socket whose other end is silent.
      socket.onerror = socket.onclose = null;
      socket.close();
      inbox.end(`${new URL(url).host} did not answer as an agent does within ${HANDSHAKE_MS / 1000} s`);
    }, HANDSHAKE_MS);
    socket.onmessage = ({ data }) => {
      clearTimeout(deadline);
      inbox.deliver(String(data));
    };
    // Node reports a connection that fails as an error alone.
    socket.onerror = socket.onclose = async () => {
      socket.onerror = socket.onclose = null;
      clearTimeout(deadline);
      inbox.end(isOpen ? "the connection to the agent was closed" : await diagnose(url));
    };
    return { send: (text) => void opened.then(() => socket.send(text)), close: () => socket.close() };
  },
};

/** An agent answers a plain request to the same address with its reason for refusing. */
async function diagnose(url: string): Promise<string> {
  const { host } = new URL(url);
  const ask = (mode: RequestMode) =>
    fetch(url.replace(/^ws/, "http"), { mode, signal: AbortSignal.timeout(DIAGNOSIS_MS) }).catch(
      () => undefined,
    );
  const answer = await ask("cors");
  if (answer?.status === 403)
    return `the agent at ${host} refused this page: ${(await answer.text()).slice(0, 300)}`;
  if (answer?.status === 426)
    return `the agent at ${host} is there, but something in between blocks WebSockets`;
  if (answer || (await ask("no-cors")))
    return `something answers at ${host}, but it is not a Stormdrop agent: check the port`;
  const advice = `no agent answers at ${host}: start \`stormdrop agent\`, or forward its port with ssh -L`;
  return globalThis.location?.origin.startsWith("https:")
    ? `${advice}. If it is running, ${blocked(url)}`
    : advice;
}

function blocked(url: string): string {
  return (
    `the browser may be keeping this https page from ${new URL(url).host}. Safari allows no ws:// address, ` +
    "and others only loopback, Chrome once it has permission for the local network; a page from `npm start` needs none"
  );
}
