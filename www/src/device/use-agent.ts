// The agent that the user has pasted, and which of its devices is chosen.

import { useEffect, useRef, useState } from "preact/hooks";
import { type AgentDevice, agentDevices } from "stormdrop";
import { messageOf } from "../format.js";
import { quietly } from "../storage/attempt.js";

/** In the tab's own storage, since the address holds a token. */
const KEY = "stormdrop.agent.v1";

interface Connection {
  address: string;
  /** Neither is there while it is connecting. */
  devices?: AgentDevice[];
  error?: string;
}

export function useAgent() {
  const [connection, setConnection] = useState<Connection>();
  const [chosenId, setChosenId] = useState<string>();
  const attempts = useRef(0);

  /** Resolves to whether it worked. */
  async function connect(pasted: string) {
    const [address, attempt] = [pasted.trim(), ++attempts.current];
    setConnection({ address });
    const answer = await agentDevices(address).then(
      (devices) => ({ devices }),
      (error) => ({ error: messageOf(error) }),
    );
    if (attempt !== attempts.current) return false;
    setConnection({ address, ...answer });
    if ("devices" in answer) choose(new URL(address).pathname.replaceAll("/", "") || "cpu", address);
    return "devices" in answer;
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

  useEffect(() => {
    const remembered = quietly(() => sessionStorage.getItem(KEY));
    if (remembered) void connect(remembered);
  }, []);

  const hardware = connection?.devices?.find(({ id }) => id === chosenId)?.hardware;
  const chosen =
    connection && chosenId && hardware
      ? { id: chosenId, hardware, address: addressOf(connection.address, chosenId) }
      : undefined;
  return { connection, chosen, connect, disconnect, choose };
}

export type Agent = ReturnType<typeof useAgent>;

function addressOf(agent: string, device: string): string {
  return Object.assign(new URL(agent), { pathname: `/${device}` }).href;
}
