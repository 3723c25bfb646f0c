import type { Hardware } from "stormdrop";
import type { ReadyDevice } from "../device/find-device.js";
import { Inspector, type OnEdit } from "../inspect/Inspector.js";
import { TasksCard } from "../network/TasksCard.js";
import { downloadRecording } from "./download.js";
import { Failures } from "./Failures.js";
import { Figures } from "./Figures.js";
import { Introduction } from "./Introduction.js";
import { RunHeading } from "./RunHeading.js";
import { hasTasks, type Run } from "./run.js";
import { TrialChart } from "./TrialChart.js";
import type { Runs } from "./use-runs.js";

interface Props {
  runs: Runs;
  device: Hardware | undefined;
  idleDevice: ReadyDevice | undefined;
  onEdit: OnEdit;
}

export function RunPanel({ runs, device, idleDevice, onEdit }: Props) {
  const run = runs.shown("tune");
  if (run && hasTasks(run)) {
    return (
      <div class="results">
        <TasksCard run={run} runs={runs} device={device} />
      </div>
    );
  }
  return (
    <div class="results">
      {run ? (
        <>
          <section class="card run" aria-label="Run">
            <RunHeading run={run} runs={runs} device={device} />
            <Figures run={run} />
            <TrialChart run={run} />
            <Failures run={run} />
          </section>
          <Inspector run={run} idleDevice={idleDevice} onEdit={onEdit} />
          <Footer run={run} runs={runs} />
        </>
      ) : (
        runs.saved && <Introduction />
      )}
    </div>
  );
}

function Footer({ run, runs }: { run: Run; runs: Runs }) {
  return (
    <div class="actions">
      {(["csv", "t4"] as const).map((format) => (
        <button
          key={format}
          type="button"
          disabled={runs.isTuning || run.trials.length === 0}
          onClick={() => downloadRecording(run.saved, format).catch(runs.refuse)}
        >
          Trials as {format.toUpperCase()}
        </button>
      ))}
      <span class="hint">
        Tune starts a new run, and this one stays in <a href="#history">History</a>.
      </span>
    </div>
  );
}
