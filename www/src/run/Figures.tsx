import { bytes, count, percent, ratio, sentence, time, whole, work } from "../format.js";
import { sizesText } from "../size.js";
import { Figure } from "../ui/Figure.js";
import { Notice } from "../ui/Notice.js";
import { freshResult, isByHand, isNetwork, type Result, type Run, timesOf } from "./run.js";

const timeLabel = (run: Run) => (isByHand(run) ? "Your kernel's time" : "Best time");

/** The headline figures of a kernel's run. */
export function Figures({ run }: { run: Run }) {
  const [fresh, spent] = [freshResult(run), run.trials.length];
  const budget = isByHand(run) ? undefined : run.options.trials;
  return (
    <>
      <div class="figures">
        {fresh ? <Measured run={run} result={fresh} /> : <Provisional run={run} />}
        <Figure label="Trials" value={whole(spent)} suffix={budget ? `of ${whole(budget)}` : undefined}>
          {budget && <progress aria-label="Trials spent" value={spent} max={budget} />}
        </Figure>
      </div>
      <Verdict run={run} />
    </>
  );
}

/** Whether a result's output was checked. */
export function Verdict({ run }: { run: Run }) {
  const { result } = run;
  if (!result || run.summary.kind === "recording") return null;
  if (result.best.verdict === "passed") return result.check ? <p>Check passed: {result.check}.</p> : null;
  const doubt =
    run.summary.kind === "template"
      ? "The reference changes no output to a finite value."
      : "The reference was too costly to compute, or not finite on any test input.";
  return (
    <Notice tone="caution" title={`This ${isNetwork(run) ? "model" : "kernel"} is unchecked.`}>
      {result.check ? sentence(result.check) : `${doubt} Check it on your own data before you rely on it.`}
    </Notice>
  );
}

export function Measured({ run, result }: { run: Run; result: Result }) {
  const { best, speedup, throughput } = result;
  const { hardware, summary } = run;
  const lengths = result.buckets?.at(-1)?.lengths;
  const operations = throughput?.operations ?? (lengths ? 0 : summary.operations / best.seconds);
  const notes = [
    lengths && `at ${sizesText(lengths)}`,
    operations > 0 && `${work(operations)}/s`,
    throughput && `${bytes(throughput.bytes)}/s`,
    throughput?.rooflineShare && `${percent(throughput.rooflineShare)} of the roofline`,
    hardware?.software && "in software",
    hardware?.emulated && "emulated",
    hardware?.target === "recording" && "replayed",
  ];
  return (
    <>
      <Figure label="Speed-up" value={speedup && ratio(speedup.ratio)}>
        <Comparison run={run} result={result} />
      </Figure>
      <Figure
        label={timeLabel(run)}
        value={time(best.seconds)}
        suffix={`± ${percent(best.spread / best.seconds)}`}
      >
        <span>median of {count(best.samples, "sample")}</span>
        <span>{notes.filter(Boolean).join(", ")}</span>
        {best.noisy && <strong>The machine was too noisy to trust this.</strong>}
      </Figure>
    </>
  );
}

function Comparison({
  run,
  result: { best, speedup, defaultSeconds, buckets },
}: {
  run: Run;
  result: Result;
}) {
  if (!speedup || !defaultSeconds) return <span>The default schedule failed.</span>;
  if (best.seconds === defaultSeconds && buckets?.length)
    return <span>Nothing beat the default in the longest bucket.</span>;
  if (best.seconds === defaultSeconds)
    return <span>This is the default schedule{isByHand(run) ? "." : ": nothing beat it."}</span>;
  return (
    <>
      <span>{against(speedup.ratio, defaultSeconds)}</span>
      <span>
        95% interval {ratio(speedup.low)} to {ratio(speedup.high)}
      </span>
    </>
  );
}

const against = (speedup: number, baseline: number) =>
  `${speedup < 1 ? "slower than" : "over"} the default's ${time(baseline)}`;

/** The search's own figures, which luck flatters. */
function Provisional({ run }: { run: Run }) {
  const { seconds, baseline, speedup } = timesOf(run);
  return (
    <>
      <Figure label="Speed-up" value={speedup ? ratio(speedup) : undefined} provisional>
        {speedup && baseline && against(speedup, baseline)}
      </Figure>
      <Figure label={timeLabel(run)} value={seconds ? time(seconds) : undefined} provisional>
        {run.winner && `trial ${run.winner.number}, ${run.live ? "to be" : "not"} timed afresh`}
      </Figure>
    </>
  );
}
