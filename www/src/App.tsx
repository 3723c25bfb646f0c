import { DevicePicker } from "./device/DevicePicker.js";
import { DeviceBadge, DeviceNotice } from "./device/DeviceStatus.js";
import type { Device } from "./device/find-device.js";
import { useAgent } from "./device/use-agent.js";
import { useDevice } from "./device/use-device.js";
import logo from "./drop.svg";
import { RunPanel } from "./run/RunPanel.js";
import { useRuns } from "./run/use-runs.js";
import { SetupPanel } from "./setup/SetupPanel.js";

export function App() {
  const { device: own, checkAgain } = useDevice();
  const agent = useAgent();
  const device: Device = agent.chosen ? { state: "ready", hardware: agent.chosen.hardware } : own;
  const runs = useRuns({ address: agent.chosen?.address, onDeviceTrouble: checkAgain });
  return (
    <div class="page">
      <header class="masthead">
        <h1>
          <img src={logo} alt="" width="26" height="26" />
          Stormdrop
        </h1>
        <p class="tagline">Find the fastest kernel for the device in front of you</p>
        <DeviceBadge device={device} />
      </header>
      <main>
        {runs.shown?.summary.kind !== "recording" && <DeviceNotice device={device} />}
        <div class="columns">
          <SetupPanel device={device} busy={runs.busy} onTune={runs.start}>
            <DevicePicker own={own} agent={agent} />
          </SetupPanel>
          <RunPanel
            runs={runs}
            device={device.state === "ready" && !runs.busy ? device.hardware : undefined}
          />
        </div>
      </main>
    </div>
  );
}
