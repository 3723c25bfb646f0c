import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Hardware } from "stormdrop";
import { sentence } from "../format.js";
import { Notice } from "../ui/Notice.js";
import { DeviceChoices } from "./DevicePicker.js";
import { labelOf, specificationOf } from "./facts.js";
import type { Agent } from "./use-agent.js";
import type { OwnDevices } from "./use-own-devices.js";

interface Props {
  own: OwnDevices;
  agent: Agent;
  /** The check of the chosen device. */
  children: ComponentChildren;
}

export function AgentsView({ own, agent, children }: Props) {
  const device = agent.device ?? own.device;
  const hardware = device.state === "ready" ? device.hardware : undefined;
  return (
    <div class="columns">
      <div class="card setup">
        <AddressForm agent={agent} />
        <section>
          <h2>Device to tune on</h2>
          <DeviceChoices own={own} agent={agent} />
        </section>
      </div>
      <div class="results">
        {hardware && <Specification hardware={hardware} />}
        {children}
        <Directions />
      </div>
    </div>
  );
}

function AddressForm({ agent: { connection, connect, disconnect } }: { agent: Agent }) {
  const [typed, setTyped] = useState("");
  const isConnecting = connection && !connection.devices && !connection.error;

  function submit(event: Event) {
    event.preventDefault();
    // The token should not stay on a projector's screen.
    void connect(typed).then((isConnected) => isConnected && setTyped(""));
  }

  return (
    <section>
      <h2>Agent</h2>
      <form class="address" onSubmit={submit}>
        <input
          type="text"
          aria-label="Agent's address"
          placeholder="ws://127.0.0.1:8741/cpu?token=…"
          autocomplete="off"
          spellcheck={false}
          value={typed}
          onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        />
        <button type="submit" class="primary" disabled={!typed.trim()}>
          Connect
        </button>
      </form>
      {connection?.error && (
        <Notice tone="error" title="Not connected.">
          {sentence(connection.error)}
        </Notice>
      )}
      {isConnecting && (
        <p class="hint">Asking the agent for its devices. A cluster's queue can take a while.</p>
      )}
      {connection?.devices && (
        <p class="hint">
          Connected to {new URL(connection.address).host}.{" "}
          <button type="button" class="link" onClick={disconnect}>
            Disconnect
          </button>
        </p>
      )}
      {!connection && (
        <p class="hint">The address holds a token, so it is kept only until this tab closes.</p>
      )}
    </section>
  );
}

function Specification({ hardware }: { hardware: Hardware }) {
  return (
    <section class="card" aria-label="Specification">
      <div class="heading">
        <h2>{labelOf(hardware)}</h2>
        <a href="#tune">Tune on it</a>
      </div>
      <dl class="facts">
        {Object.entries(specificationOf(hardware)).map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
    </section>
  );
}

function Directions() {
  const isLoopback = ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
  const agent = `stormdrop agent${isLoopback ? "" : ` --allow-origin ${location.origin}`}`;
  return (
    <section class="card directions">
      <h2>Starting an agent</h2>
      <p>
        The search stays in this page. An agent compiles and times its kernels on a CPU, with CUDA or with
        native WebGPU. Start one, and paste the address that it prints.
      </p>
      <h3>On this machine</h3>
      <samp>{agent}</samp>
      <h3>On another, through ssh</h3>
      <samp>{agent} --launch "ssh HOST stormdrop worker"</samp>
      <h3>On four of a cluster's nodes</h3>
      <samp>{agent} --workers 4 --launch "srun -u -N1 -n1 --exclusive stormdrop worker"</samp>
    </section>
  );
}
