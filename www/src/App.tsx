import { DevicePicker } from "./device/DevicePicker.js";
import { DeviceBadge, DeviceNotice } from "./device/DeviceStatus.js";
import type { Device } from "./device/find-device.js";
import { useAgent } from "./device/use-agent.js";
import { useDevice } from "./device/use-device.js";
import logo from "./drop.svg";
import { ModelPanel } from "./network/ModelPanel.js";
import { NetworkPanel } from "./network/NetworkPanel.js";
import { useModel } from "./network/use-model.js";
import { useTuning } from "./network/use-tuning.js";
import { RunPanel } from "./run/RunPanel.js";
import { useRuns } from "./run/use-runs.js";
import { SetupPanel } from "./setup/SetupPanel.js";

import { useView, views } from "./use-view.js";

export function App() {
  const { device: own, checkAgain } = useDevice();
  const view = useView();
  const agent = useAgent();
  const device: Device = agent.chosen ? { state: "ready", hardware: agent.chosen.hardware } : own;
  const runs = useRuns({ address: agent.chosen?.address, onDeviceTrouble: checkAgain });
  const model = useModel(view === "networks", () => location.assign("#networks"));
  const tuner = useTuning(agent.chosen?.address);
  const busy = runs.busy || tuner.busy;
  const picker = <DevicePicker own={own} agent={agent} />;

  return (
    <div class="page">
      <header class="masthead">
        <h1>
          <img src={logo} alt="" width="26" height="26" />
          Stormdrop
        </h1>
        <p class="tagline">Find the fastest kernel for the device in front of you</p>
        <nav aria-label="Views">
          {Object.entries(views).map(([id, name]) => (
            <a key={id} href={`#${id}`} aria-current={id === view ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <DeviceBadge device={device} />
      </header>
      <main>
        {runs.shown?.summary.kind !== "recording" && <DeviceNotice device={device} />}
        {view === "networks" ? (
          <div class="columns">
            <ModelPanel model={model} canTune={device.state === "ready" && !busy} onTune={tuner.start}>
              {picker}
            </ModelPanel>
            <NetworkPanel model={model} tuner={tuner} />
          </div>
        ) : (
          <div class="columns">
            <SetupPanel device={device} busy={busy} onTune={runs.start}>
              {picker}
            </SetupPanel>
            <RunPanel runs={runs} device={device.state === "ready" && !busy ? device.hardware : undefined} />
          </div>
        )}
      </main>
    </div>
  );
}
