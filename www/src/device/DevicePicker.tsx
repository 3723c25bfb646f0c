import { useState } from "preact/hooks";
import type { Hardware } from "stormdrop";
import { sentence } from "../format.js";
import { Notice } from "../ui/Notice.js";
import { factsOf } from "./facts.js";
import type { Device } from "./find-device.js";
import type { Agent } from "./use-agent.js";

/** This browser's own device, and those of an agent. */
export function DevicePicker({ own, agent }: { own: Device; agent: Agent }) {
  const { connection, chosen, choose } = agent;
  return (
    <section>
      <h2>Device</h2>
      {connection?.devices && (
        <div class="choices" role="radiogroup" aria-label="Device to tune on">
          <Choice
            name="This browser"
            hardware={own.state === "ready" ? own.hardware : undefined}
            unavailable="WebGPU is unavailable"
            checked={!chosen}
            onChoose={() => choose(undefined)}
          />
          {connection.devices.map(({ id, hardware, unavailable }) => (
            <Choice
              key={id}
              name={`Agent's ${id}`}
              hardware={hardware}
              unavailable={unavailable}
              checked={chosen?.id === id}
              onChoose={() => choose(id)}
            />
          ))}
        </div>
      )}
      <AddressField agent={agent} />
    </section>
  );
}

interface ChoiceProps {
  name: string;
  hardware: Hardware | undefined;
  unavailable: string | undefined;
  checked: boolean;
  onChoose(): void;
}

function Choice({ name, hardware, unavailable = "", checked, onChoose }: ChoiceProps) {
  return (
    <label class="choice">
      <input type="radio" name="device" disabled={!hardware} checked={checked} onChange={onChoose} />
      <strong>{name}</strong>
      <small>{hardware ? `${hardware.name} · ${factsOf(hardware)}` : sentence(unavailable)}</small>
    </label>
  );
}

function AddressField({ agent: { connection, connect } }: { agent: Agent }) {
  const [typed, setTyped] = useState<string>();
  const address = typed ?? connection?.address ?? "";
  const isConnecting = connection && !connection.devices && !connection.error;

  function connectOnEnter(event: KeyboardEvent) {
    if (event.key !== "Enter") return;
    // The form around it would start tuning.
    event.preventDefault();
    void connect(address);
  }

  return (
    <>
      <div class="address">
        <input
          type="text"
          aria-label="Agent's address"
          placeholder="ws://127.0.0.1:8741/cpu?token=…"
          autocomplete="off"
          spellcheck={false}
          value={address}
          onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          onKeyDown={connectOnEnter}
        />
        <button type="button" disabled={!address.trim()} onClick={() => connect(address)}>
          Connect
        </button>
      </div>
      {connection?.error && (
        <Notice tone="error" title="Not connected.">
          {sentence(connection.error)}
        </Notice>
      )}
      {isConnecting && (
        <p class="hint">Asking the agent for its devices. A cluster's queue can take a while.</p>
      )}
      {!connection && (
        <p class="hint">
          To tune for a CPU or CUDA, run <code>stormdrop agent</code> and paste the address that it prints.
        </p>
      )}
    </>
  );
}
