import { useEffect, useRef } from "preact/hooks";
import type { Hardware } from "stormdrop";
import { count, sentence } from "../format.js";
import { strategyNames } from "../setup/draft.js";
import { Notice } from "../ui/Notice.js";
import { BestKernel } from "./BestKernel.js";
import { downloadKernel, downloadLog, downloadRecording } from "./download.js";
import { Failures } from "./Failures.js";
import { Figures } from "./Figures.js";
import { Introduction } from "./Introduction.js";
import { canResume, type Run, type SavedRun } from "./run.js";
import { Status } from "./Status.js";
import { logOf } from "./store.js";
import { TrialChart } from "./TrialChart.js";
import type { Runs } from "./use-runs.js";

/** `device` is the one that is free to tune on, if any is. */
export function RunPanel({ runs, device }: { runs: Runs; device: Hardware | undefined }) {
  const { shown: run, warning } = runs;
  const title = useRef<HTMLHeadingElement>(null);
  // The pressed button is now disabled or gone. On a phone this also scrolls to the run.
  useEffect(() => {
    if (runs.busy) title.current?.focus();
  }, [runs.busy]);

  return (
    <div class="results">
      {warning && (
        <Notice tone="caution" title="Something went wrong.">
          {sentence(warning)}
        </Notice>
      )}
      {run ? (
        <>
          <section class="card run" aria-label="Run">
            <div class="heading">
              <div>
                <h2 ref={title} tabIndex={-1}>
                  {run.name}
                </h2>
                <p class="hint">{settingsOf(run)}</p>
              </div>
              <Actions run={run} runs={runs} device={device} />
            </div>
            <Status run={run} />
            <Figures run={run} />
            <TrialChart run={run} />
            <Failures run={run} />
          </section>
          <BestKernel run={run} />
          <SavedRuns run={run} runs={runs} />
        </>
      ) : (
        <Introduction />
      )}
    </div>
  );
}

function Actions({ run, runs, device }: { run: Run; runs: Runs; device: Hardware | undefined }) {
  const { live, result } = run;
  const resumable = canResume(run);
  const isReplay = run.summary.kind === "recording";
  const needed =
    !isReplay && run.hardware && run.hardware.name !== device?.name ? run.hardware.name : undefined;
  return (
    <div class="actions">
      {live && (
        <button type="button" disabled={live.stopping || live.stage === "measuring"} onClick={runs.stop}>
          Stop
        </button>
      )}
      {resumable && device && needed && <span class="hint">Choose {needed} to resume.</span>}
      {resumable && (
        <button
          type="button"
          class="primary"
          disabled={!(device || isReplay) || needed !== undefined}
          onClick={() => runs.resume(run)}
        >
          Resume
        </button>
      )}
      {!live && run.trials.length > 0 && (
        <button
          type="button"
          onClick={() => downloadLog(run.name, logOf(run)).catch(runs.warnOf("the log could not be read"))}
        >
          Download log
        </button>
      )}
      {result && !isReplay && (
        <button
          type="button"
          class={resumable ? "" : "primary"}
          onClick={() => downloadKernel(run.name, result)}
        >
          Download kernel
        </button>
      )}
    </div>
  );
}

function SavedRuns({ run, runs }: { run: Run; runs: Runs }) {
  function remove() {
    if (confirm(`Delete this run of ${run.name} and its ${count(run.trials.length, "trial")}?`))
      void runs.remove(run);
  }
  return (
    <section class="saved-runs" aria-label="Saved runs">
      <p class="hint">Tune starts a new run. Earlier runs stay in this browser.</p>
      <select
        aria-label="Run on show"
        value={run.id}
        disabled={runs.busy}
        onChange={({ currentTarget }) => runs.show(currentTarget.value)}
      >
        {runs.saved.map(({ id, name, startedAt }) => (
          <option key={id} value={id}>
            {name},{" "}
            {new Date(startedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}
          </option>
        ))}
      </select>
      {(["csv", "t4"] as const).map((format) => (
        <button
          key={format}
          type="button"
          disabled={runs.busy || run.trials.length === 0}
          onClick={() => downloadRecording(run, format).catch(runs.warnOf("no recording could be made"))}
        >
          Trials as {format.toUpperCase()}
        </button>
      ))}
      <button type="button" disabled={runs.busy} onClick={remove}>
        Delete run
      </button>
    </section>
  );
}

function settingsOf({ summary, options, hardware, teachers = [] }: SavedRun): string {
  const sizes = Object.entries(summary.sizes)
    .map(([name, value]) => `${name}\u00a0=\u00a0${value}`)
    .join(", ");
  const device = hardware && hardware.name + (hardware.emulated ? ", emulated" : "");
  const prior = teachers.length > 0 && `learnt from ${count(teachers.length, "earlier run")}`;
  return [sizes, device, strategyNames[options.strategy], `seed\u00a0${options.seed}`, prior]
    .filter(Boolean)
    .join(" · ");
}
