import { DeviceBadge, DeviceNotice } from "./device/DeviceStatus.js";
import { useDevice } from "./device/use-device.js";
import logo from "./drop.svg";
import { RunPanel } from "./run/RunPanel.js";
import { useRuns } from "./run/use-runs.js";
import { SetupPanel } from "./setup/SetupPanel.js";

export function App() {
  const { device, checkAgain } = useDevice();
  const runs = useRuns({ onDeviceTrouble: checkAgain });
  const canTune = device.state === "ready" && !runs.busy;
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
        <DeviceNotice device={device} />
        <div class="columns">
          <SetupPanel device={device} canTune={canTune} onTune={runs.start} />
          <RunPanel runs={runs} canTune={canTune} />
        </div>
      </main>
    </div>
  );
}
