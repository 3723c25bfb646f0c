import { useEffect, useRef } from "preact/hooks";
import type { Hardware } from "stormdrop";
import type { Bench } from "../device/find-device.js";
import { count, messageOf, sentence } from "../format.js";
import { Inspector, type OnEdit } from "../inspect/Inspector.js";
import { Notice } from "../ui/Notice.js";
import { downloadKernel, downloadLog, downloadRecording } from "./download.js";
import { Failures } from "./Failures.js";
import { Figures } from "./Figures.js";
import { Introduction } from "./Introduction.js";
import { canResume, methodOf, type Run, type SavedRun, sizesOf } from "./run.js";
import { Status } from "./Status.js";
import { logOf } from "./store.js";
import { TrialChart } from "./TrialChart.js";
import type { Runs } from "./use-runs.js";

interface Props {
  runs: Runs;
  bench: Bench | undefined;
  onEdit: OnEdit;
}

export function RunPanel({ runs, bench, onEdit }: Props) {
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
              <Actions run={run} runs={runs} device={bench?.hardware} />
            </div>
            <Status run={run} />
            <Figures run={run} />
            <TrialChart run={run} />
            <Failures run={run} />
          </section>
          <Inspector run={run} bench={bench} onEdit={onEdit} />
          <Footer run={run} runs={runs} />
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
        <button type="button" onClick={() => downloadLog(run.name, logOf(run))}>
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

function Footer({ run, runs }: { run: Run; runs: Runs }) {
  return (
    <div class="actions">
      {(["csv", "t4"] as const).map((format) => (
        <button
          key={format}
          type="button"
          disabled={runs.busy || run.trials.length === 0}
          onClick={() => downloadRecording(run, format).catch((error) => runs.warn(messageOf(error)))}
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

function settingsOf(run: SavedRun): string {
  const { options, hardware, teachers = [] } = run;
  const device = hardware && hardware.name + (hardware.emulated ? ", emulated" : "");
  const seed = options.strategy && `seed\u00a0${options.seed}`;
  const prior = teachers.length > 0 && `learnt from ${count(teachers.length, "earlier run")}`;
  return [sizesOf(run), device, methodOf(run), seed, prior].filter(Boolean).join(" · ");
}
