import { useMemo } from "preact/hooks";
import { AgentsView } from "./device/AgentsView.js";
import { CheckPanel } from "./device/CheckPanel.js";
import { DevicePicker } from "./device/DevicePicker.js";
import { DeviceBadge, DeviceNotice } from "./device/DeviceStatus.js";
import type { Device, ReadyDevice } from "./device/find-device.js";
import { RestrictionForm } from "./device/RestrictionForm.js";
import { type Restriction, restricted } from "./device/restriction.js";
import { useAgent } from "./device/use-agent.js";
import { useDeviceCheck } from "./device/use-device-check.js";
import { useOwnDevices } from "./device/use-own-devices.js";
import logo from "./drop.svg";
import { HistoryView } from "./history/HistoryView.js";
import { LessonView } from "./lesson/LessonView.js";
import { useLesson } from "./lesson/use-lesson.js";
import { ModelPanel } from "./network/ModelPanel.js";
import { NetworkPanel } from "./network/NetworkPanel.js";
import { useModel } from "./network/use-model.js";
import { useRoute, views } from "./route.js";
import { RunNotices } from "./run/RunNotices.js";
import { RunPanel } from "./run/RunPanel.js";
import type { Job } from "./run/run.js";
import { useRuns } from "./run/use-runs.js";
import { SetupPanel } from "./setup/SetupPanel.js";
import { useSetup } from "./setup/use-setup.js";
import { StorageNotice } from "./storage/StorageNotice.js";
import { useStored } from "./storage/use-stored.js";
import { ThemePicker } from "./ui/ThemePicker.js";

/** Holds each view's state, so that a run goes on while another view is on show. */
export function App() {
  const route = useRoute();
  const { view } = route;
  const own = useOwnDevices();
  const agent = useAgent();
  const device: Device = agent.device ?? own.device;
  const chosen: ReadyDevice | undefined =
    device.state === "ready"
      ? { hardware: device.hardware, address: agent.address ?? own.chosenId }
      : undefined;
  const lesson = useLesson(view === "learn");
  const setup = useSetup(device, route);
  const runs = useRuns(chosen, agent.device ? agent.checkAgain : own.checkAgain);
  const model = useModel(view === "networks", () => location.assign("#networks"));
  const check = useDeviceCheck();
  const [restriction, setRestriction] = useStored<Restriction>("restriction", {});

  const busy = runs.busy || check.stop !== undefined;
  const idleDevice = busy ? undefined : chosen;
  const isWebGpu = chosen?.hardware.target === "webgpu";
  const hardware = useMemo(
    () => chosen && restricted(chosen.hardware, restriction),
    [chosen?.hardware, restriction],
  );
  const tune = (job: Job, learns?: boolean) =>
    runs.start(isWebGpu ? { ...job, options: { ...job.options, ...restriction } } : job, learns);
  const picker = (
    <DevicePicker own={own} agent={agent}>
      {isWebGpu && <RestrictionForm restriction={restriction} onChange={setRestriction} />}
    </DevicePicker>
  );
  const needsDevice = view === "networks" || (view === "tune" && !setup.recording);

  return (
    <div class="page">
      <header class="masthead">
        <h1>
          <img src={logo} alt="" width="26" height="26" />
          Stormdrop
        </h1>
        <nav aria-label="Views">
          {Object.entries(views).map(([id, name]) => (
            <a key={id} href={`#${id}`} aria-current={id === view ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <DeviceBadge device={device} />
        <ThemePicker />
      </header>
      <main>
        <StorageNotice />
        {needsDevice && <DeviceNotice device={device} />}
        {["tune", "networks", "history"].includes(view) && <RunNotices runs={runs} />}
        {view === "learn" && <LessonView lesson={lesson} page={route.page} idleDevice={idleDevice} />}
        {view === "tune" && (
          <div class="columns">
            <SetupPanel setup={setup} device={hardware} busy={busy} onTune={tune}>
              {picker}
            </SetupPanel>
            <RunPanel
              runs={runs}
              device={chosen?.hardware}
              idleDevice={idleDevice}
              onEdit={setup.editByHand}
            />
          </div>
        )}
        {view === "networks" && (
          <div class="columns">
            <ModelPanel model={model} canTune={idleDevice !== undefined} onTune={tune}>
              {picker}
            </ModelPanel>
            <NetworkPanel model={model} runs={runs} device={chosen?.hardware} />
          </div>
        )}
        {view === "agents" && (
          <AgentsView own={own} agent={agent}>
            <CheckPanel check={check} idleDevice={idleDevice} />
          </AgentsView>
        )}
        {view === "history" && <HistoryView runs={runs} />}
      </main>
    </div>
  );
}
