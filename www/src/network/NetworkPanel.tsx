import { useState } from "preact/hooks";
import { clock, count, messageOf, ratio, sentence, time, whole } from "../format.js";
import { loggedRuns } from "../history/import-log.js";
import { downloadKernel, downloadLog } from "../run/download.js";
import { Measured } from "../run/Figures.js";
import { sum } from "../statistics.js";
import { Figure } from "../ui/Figure.js";
import { FilePicker } from "../ui/FilePicker.js";
import { Notice } from "../ui/Notice.js";
import { type Line, StatusLine } from "../ui/StatusLine.js";
import { Layers } from "./Layers.js";
import type { Model } from "./use-model.js";
import { log, type Tuner, type Tuning } from "./use-tuning.js";

const stages: Record<Tuning["stage"], Line> = {
  starting: ["idle", "Starting", "Working out each task's default schedule."],
  searching: [
    "storm",
    "Tuning",
    "Each turn goes to the task that should gain most. Stop at any time for a whole model.",
  ],
  stopping: ["idle", "Stopping", "Waiting for the trial in flight."],
  measuring: [
    "idle",
    "Finishing",
    "Timing the whole model beside its default, then checking it with its own weights.",
  ],
  ended: ["good", "Done", "Tune again to go on from these trials, which stay in this browser."],
};

export function NetworkPanel({ model, tuner }: { model: Model; tuner: Tuner }) {
  const [news, setNews] = useState<string>();
  const isOfModel =
    tuner.tuning?.source === model.source &&
    JSON.stringify(tuner.tuning.sizes) === JSON.stringify(model.sizes);
  const tuning = tuner.busy || isOfModel ? tuner.tuning : undefined;
  const summary = tuning && !isOfModel ? undefined : model.summary;
  const { name } = tuning?.source ?? model.source;
  const { result } = tuning ?? {};
  const warnings = [...(news ? [news] : []), ...(tuning?.warnings ?? [])];

  async function take(files: File[]) {
    const records = (await Promise.all(files.map(loggedRuns))).flat().flatMap((run) => run.records);
    await log.appendAll(records);
    return `imported ${count(records.length, "record")}, which the next tuning goes on from or learns from`;
  }

  function forget() {
    if (confirm("Delete the trials of every network that was tuned in this browser?")) void log.clear();
  }

  return (
    <div class="results">
      {warnings.map((warning) => (
        <Notice key={warning} tone="caution" title="Note.">
          {sentence(warning)}
        </Notice>
      ))}
      <section class="card run" aria-label="Network">
        <div class="heading">
          <h2>{name}</h2>
          <div class="actions">
            {tuner.busy && (
              <button type="button" disabled={tuning?.stage === "stopping"} onClick={tuner.stop}>
                Stop
              </button>
            )}
            {!tuner.busy && (
              <FilePicker
                label="Import logs…"
                title="From --log, or from another browser"
                onPick={(files) => take(files).catch(messageOf).then(setNews)}
              />
            )}
            {tuning?.stage === "ended" && (
              <>
                <button type="button" onClick={forget}>
                  Delete trials
                </button>
                <button type="button" onClick={() => downloadLog("networks", log)}>
                  Download log
                </button>
              </>
            )}
            {result && (
              <button type="button" class="primary" onClick={() => downloadKernel(name, result)}>
                Download model
              </button>
            )}
          </div>
        </div>
        {tuning && <Progress tuning={tuning} operations={summary?.operations ?? 0} />}
        <Layers planned={summary?.tasks ?? []} reports={tuning?.tasks ?? []} active={tuning?.active} />
      </section>
    </div>
  );
}

function Progress({ tuning, operations }: { tuning: Tuning; operations: number }) {
  const { result, tasks, trials, limitSeconds, elapsedSeconds, stage } = tuning;
  const before = sum(tasks.map((task) => task.defaultSeconds * task.layers.length));
  const after = sum(tasks.map((task) => task.seconds * task.layers.length));
  const measured = tasks.filter((task) => task.measured).length;
  const left = stage === "measuring" ? 0 : Math.max(0, limitSeconds - elapsedSeconds);
  return (
    <>
      <StatusLine line={lineOf(tuning)} />
      <div class="figures">
        {result ? (
          <Measured result={result} operations={operations} />
        ) : (
          <>
            <Figure label="Speed-up" value={measured > 0 ? ratio(before / after) : undefined} provisional>
              {measured > 0 && `over the default's ${time(before)}`}
            </Figure>
            <Figure label="Sum of the layers" value={measured > 0 ? time(after) : undefined} provisional>
              {measured > 0 && `${measured} of ${count(tasks.length, "task")} measured`}
            </Figure>
          </>
        )}
        {stage === "ended" ? (
          <Figure label="Trials" value={whole(trials)}>
            over {count(tasks.length, "task")}
          </Figure>
        ) : (
          <Figure label="Time left" value={clock(left)} suffix={count(trials, "trial")}>
            <progress aria-label="Time spent" value={limitSeconds - left} max={limitSeconds} />
          </Figure>
        )}
      </div>
      {result?.best.verdict === "unchecked" && (
        <Notice tone="caution" title="This model is unchecked.">
          {sentence(result.check ?? "")}
        </Notice>
      )}
      {result?.best.verdict === "passed" && <p>Check passed: {result.check}.</p>}
      {result?.randomWeights && (
        <Notice tone="caution" title="This export has random weights.">
          Its outputs mean nothing.
        </Notice>
      )}
    </>
  );
}

function lineOf({ error, result, stage }: Tuning): Line {
  if (error) return ["error", "Failed", sentence(error)];
  if (result?.stop === "device-lost")
    return [
      "error",
      "Device lost",
      "The time below is only the layers' sum. Reload or reconnect, then tune again.",
    ];
  return stages[stage];
}
