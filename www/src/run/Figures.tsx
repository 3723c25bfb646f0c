import type { TuneResult } from "stormdrop";
import { count, percent, ratio, sentence, time, whole, work } from "../format.js";
import { Figure } from "../ui/Figure.js";
import { Notice } from "../ui/Notice.js";
import { defaultSeconds, type Run } from "./run.js";

/** The headline figures. Until the final measurement they are the search's own, which luck flatters. */
export function Figures({ run }: { run: Run }) {
  const { result, options } = run;
  const spent = result?.trials ?? run.trials.length;
  return (
    <>
      <div class="figures">
        {result ? (
          <Measured result={result} operations={run.summary.operations} />
        ) : (
          <Provisional run={run} />
        )}
        <Figure label="Trials" value={whole(spent)} suffix={`of ${whole(options.trials)}`}>
          <progress aria-label="Trials spent" value={spent} max={options.trials} />
        </Figure>
      </div>
      {result?.best.verdict === "unchecked" && run.summary.kind !== "recording" && (
        <Notice tone="caution" title="This kernel is unchecked.">
          {result.check
            ? sentence(result.check)
            : "The workload gave no finite result on any test input, so there was nothing to compare its output with. Check it on your own data before you rely on it."}
        </Notice>
      )}
      {result?.best.verdict === "passed" && result.check && <p>Check passed: {result.check}.</p>}
    </>
  );
}

export function Measured({ result, operations }: { result: TuneResult; operations: number }) {
  const { best, speedup, hardware } = result;
  const notes = [
    operations > 0 && `${work(operations / best.seconds)}/s`,
    hardware.software && "in software",
    hardware.emulated && "emulated",
    hardware.target === "recording" && "replayed",
  ];
  return (
    <>
      <Figure label="Speed-up" value={speedup && ratio(speedup.ratio)}>
        <Comparison result={result} />
      </Figure>
      <Figure
        label="Best time"
        value={time(best.seconds)}
        suffix={`± ${percent(best.spread / best.seconds)}`}
      >
        <span>median of {count(best.samples, "sample")}</span>
        <span>{notes.filter(Boolean).join(", ")}</span>
      </Figure>
    </>
  );
}

function Comparison({ result: { best, speedup, defaultSeconds } }: { result: TuneResult }) {
  if (!speedup || !defaultSeconds) return <span>The default schedule failed.</span>;
  if (best.seconds === defaultSeconds) return <span>This is the default schedule: nothing beat it.</span>;
  return (
    <>
      <span>over the default's {time(defaultSeconds)}</span>
      <span>
        95% interval {ratio(speedup.low)} to {ratio(speedup.high)}
      </span>
    </>
  );
}

function Provisional({ run }: { run: Run }) {
  const [best, baseline] = [run.leader?.seconds, defaultSeconds(run.trials)];
  return (
    <>
      <Figure label="Speed-up" value={best && baseline ? ratio(baseline / best) : undefined} provisional>
        {baseline && `over the default's ${time(baseline)}`}
      </Figure>
      <Figure label="Best time" value={best ? time(best) : undefined} provisional>
        {run.leader && `trial ${run.leader.trial}, ${run.live ? "to be" : "not"} timed afresh`}
      </Figure>
    </>
  );
}
