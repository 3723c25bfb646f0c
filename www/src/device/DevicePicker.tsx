import type { ComponentChildren } from "preact";
import type { AgentDevice, Hardware } from "stormdrop";
import { sentence } from "../format.js";
import { factsOf, labelOf } from "./facts.js";
import type { Agent } from "./use-agent.js";
import type { OwnDevices, OwnId } from "./use-own-devices.js";

const ownNames: [OwnId, string][] = [
  ["webgpu", "WebGPU"],
  ["wasm", "This CPU"],
];

interface Props {
  own: OwnDevices;
  agent: Agent;
}

export function DevicePicker({ own, agent, children }: Props & { children: ComponentChildren }) {
  return (
    <section>
      <h2>Device</h2>
      <DeviceChoices own={own} agent={agent} />
      {!agent.connection && (
        <p class="hint">
          To tune native code for a CPU, CUDA or a cluster, <a href="#agents">connect an agent</a>.
        </p>
      )}
      {children}
    </section>
  );
}

/** This browser's own devices, and those of an agent. */
export function DeviceChoices({ own, agent: { connection, chosenId, choose } }: Props) {
  const unavailable = connection?.error ? "the agent is not connected" : "connecting";
  const devices: AgentDevice[] = connection?.devices ?? (chosenId ? [{ id: chosenId, unavailable }] : []);
  return (
    <div class="choices" role="radiogroup" aria-label="Device to tune on">
      {ownNames.map(([id, name]) => {
        const device = own.devices[id];
        return (
          <Choice
            key={id}
            name={name}
            hardware={device.state === "ready" ? device.hardware : undefined}
            unavailable={
              device.state === "looking" ? "looking for a device" : "it is unavailable in this browser"
            }
            checked={!chosenId && own.chosenId === id}
            onChoose={() => {
              choose(undefined);
              own.choose(id);
            }}
          />
        );
      })}
      {devices.map(({ id, hardware, unavailable }) => (
        <Choice
          key={id}
          name={`Agent's ${id}`}
          hardware={hardware}
          unavailable={unavailable}
          checked={chosenId === id}
          onChoose={() => choose(id)}
        />
      ))}
    </div>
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
      <small>{hardware ? `${labelOf(hardware)} · ${factsOf(hardware)}` : sentence(unavailable)}</small>
    </label>
  );
}
