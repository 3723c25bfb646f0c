// The agent that the user has pasted, and which of its devices is chosen.

import { useEffect, useRef, useState } from "preact/hooks";
import { type AgentDevice, agentDevices } from "stormdrop";
import { messageOf } from "../format.js";
import { quietly } from "../storage/attempt.js";
import type { Device } from "./find-device.js";

/** In the tab's own storage, since the address holds a token. */
const KEY = "stormdrop.agent.v1";
const PROBE_EVERY_MS = 3000;

interface Connection {
  address: string;
  /** Neither is there while it is connecting. */
  devices?: AgentDevice[];
  error?: string;
}

export function useAgent() {
  const [remembered] = useState(() => quietly(() => sessionStorage.getItem(KEY)) ?? undefined);
  const [connection, setConnection] = useState<Connection | undefined>(
    remembered ? { address: remembered } : undefined,
  );
  const [chosenId, setChosenId] = useState(remembered && deviceOf(remembered));
  const attempts = useRef(0);

  async function list(address: string) {
    const attempt = ++attempts.current;
    const answer: Connection = await agentDevices(address).then(
      (devices) => ({ address, devices }),
      (error) => ({ address, error: messageOf(error) }),
    );
    if (attempt !== attempts.current) return undefined;
    setConnection(answer);
    return answer.devices;
  }

  /** Resolves to whether it worked. */
  async function connect(pasted: string) {
    const address = pasted.trim();
    choose(undefined);
    setConnection({ address });
    const devices = await list(address);
    const wanted = devices?.find(({ id, hardware }) => hardware && id === deviceOf(address));
    if (wanted) choose(wanted.id, address);
    return devices !== undefined;
  }

  function disconnect() {
    attempts.current++;
    setConnection(undefined);
    choose(undefined);
  }

  /** `undefined` chooses this browser's own device. */
  function choose(id: string | undefined, address = connection?.address) {
    setChosenId(id);
    quietly(() =>
      id && address ? sessionStorage.setItem(KEY, addressOf(address, id)) : sessionStorage.removeItem(KEY),
    );
  }

  const checkAgain = () => void (connection && list(connection.address));
  useEffect(checkAgain, []);

  // Listing devices starts a worker, perhaps in a cluster's queue, so it waits for a sign of change.
  const watched = connection?.devices || (connection?.error && chosenId) ? connection.address : undefined;
  const isConnected = useRef(false);
  isConnected.current = connection?.devices !== undefined;
  useEffect(() => {
    if (!watched) return undefined;
    let [answered, isWatching] = [isConnected.current, true];
    const timer = setInterval(async () => {
      const answers = await probe(watched);
      if (isWatching && answers !== answered && answers !== isConnected.current) void list(watched);
      answered = answers;
    }, PROBE_EVERY_MS);
    return () => {
      isWatching = false;
      clearInterval(timer);
    };
  }, [watched]);

  return {
    connection,
    chosenId,
    /** The chosen one. It stays chosen while it is missing, so that no run lands on another by surprise. */
    device: connection && chosenId ? deviceIn(connection, chosenId) : undefined,
    address: connection && chosenId ? addressOf(connection.address, chosenId) : undefined,
    connect,
    disconnect,
    choose,
    checkAgain,
  };
}

export type Agent = ReturnType<typeof useAgent>;

function deviceIn({ devices, error }: Connection, chosenId: string): Device {
  if (!devices && !error) return { state: "looking" };
  const { hardware, unavailable = `it has no device \`${chosenId}\`` } =
    devices?.find(({ id }) => id === chosenId) ?? {};
  return hardware
    ? { state: "ready", hardware }
    : { state: "missing", obstacle: "agent", detail: error ?? unavailable };
}

const deviceOf = (address: string) => new URL(address).pathname.replaceAll("/", "") || "cpu";

function addressOf(agent: string, device: string): string {
  return Object.assign(new URL(agent), { pathname: `/${device}` }).href;
}

/** Whether an agent answers at its port. It allows CORS, without which an isolated page would hear nothing. */
function probe(address: string): Promise<boolean> {
  const url = new URL(address).origin.replace(/^ws/, "http");
  return fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PROBE_EVERY_MS) }).then(
    () => true,
    () => false,
  );
}
