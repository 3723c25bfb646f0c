import * as Plot from "@observablehq/plot";
import { labelOf } from "../device/facts.js";
import { count, ratio, time, work } from "../format.js";
import { varyingDecisions } from "../inspect/decisions.js";
import { methodOf, sizesOf } from "../run/labels.js";
import { fastestSoFar } from "../run/plot-trials.js";
import { freshResult, hasTasks, isByHand, type Run, timesOf } from "../run/run.js";
import { Chart, type Size } from "../ui/Chart.js";
import { offerTable } from "../ui/files.js";
import { LineKey } from "../ui/LineKey.js";
import { Notice } from "../ui/Notice.js";
import { axisY, countAxis, frame, lineStyles, rangeOf, ticksIn } from "../ui/plotting.js";
import { Scroller } from "../ui/Scroller.js";

/** Runs side by side: how each went, and where their winners differ. */
export function Comparison({ runs }: { runs: Run[] }) {
  const device = ({ hardware }: Run) => (hardware ? labelOf(hardware) : "no device");
  const fastest = Math.min(...runs.map((run) => timesOf(run).seconds ?? Infinity));
  const timed = (show: (seconds: number, run: Run) => string) => (run: Run) => {
    const seconds = timesOf(run).seconds;
    return seconds ? show(seconds, run) : "–";
  };
  const winners = runs.map(({ winner }) => ({ parameters: winner?.parameters ?? {} }));
  const rows: [string, (run: Run) => string][] = [
    ["Workload", (run) => `${run.name} ${sizesOf(run)}`],
    ["Search", (run) => `${methodOf(run)}, ${count(run.trials.length, "trial")}`],
    ["Time", timed((seconds, run) => time(seconds) + (freshResult(run) ? "" : ", provisional"))],
    ["Over the fastest", timed((seconds) => ratio(seconds / fastest))],
    [
      "Rate",
      timed((seconds, { summary }) =>
        summary.operations > 0 ? `${work(summary.operations / seconds)}/s` : "–",
      ),
    ],
    ...varyingDecisions(winners).map((name): (typeof rows)[0] => [
      name,
      ({ winner }) => String(winner?.parameters[name] ?? "–"),
    ]),
  ];
  const asRow = (run: Run) => ({
    workload: run.name,
    sizes: sizesOf(run),
    device: device(run),
    search: methodOf(run),
    trials: run.trials.length,
    best_s: timesOf(run).seconds,
    timed_afresh: freshResult(run) ? "yes" : "no",
    speedup: freshResult(run)?.speedup?.ratio,
  });

  return (
    <section class="card" aria-label="Comparison">
      <div class="heading">
        <h2>Comparison</h2>
        <button type="button" onClick={() => offerTable("comparison", runs.map(asRow))}>
          Table as CSV
        </button>
      </div>
      {new Set(runs.map(({ summary }) => summary.signature)).size > 1 && (
        <Notice tone="caution" title="These are of different workloads or sizes.">
          Compare their rates rather than their times.
        </Notice>
      )}
      <Chart
        title="Fastest so far"
        hint="log scale; a dot is a run's result"
        label={`The progress of ${count(runs.length, "run")}`}
        draw={(size) => plotProgress(runs, size)}
        inputs={[runs.map(({ id, trials, result }) => [id, trials.length, result?.best.seconds]).join()]}
      />
      <div class="table">
        <Scroller label="Runs side by side">
          <table class="even">
            <thead>
              <tr>
                <td />
                {runs.map((run, at) => (
                  <th key={run.id} scope="col" class="text">
                    <LineKey at={at} /> {device(run)}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map(([name, cell]) => (
                <tr key={name}>
                  <th scope="row" class="text">
                    {name}
                  </th>
                  {runs.map((run) => (
                    <td key={run.id} class="text">
                      {cell(run)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </Scroller>
      </div>
    </section>
  );
}

function plotProgress(runs: Run[], size: Size) {
  // Only a search of one kernel makes progress.
  const lines = runs.map((run) => (hasTasks(run) || isByHand(run) ? [] : fastestSoFar(run.trials)));
  const ends = runs.map((run) => {
    const { seconds } = timesOf(run);
    return seconds ? [{ number: run.trials.length, seconds }] : [];
  });
  const range = rangeOf([...lines, ...ends].flat().map(({ seconds }) => seconds));
  const most = Math.max(1, ...runs.map(({ trials }) => trials.length));
  return Plot.plot({
    ...frame,
    ...size,
    x: { domain: [0, most] },
    y: { type: "log", domain: range },
    marks: [
      axisY(ticksIn(range), null),
      countAxis("Trial", most, size.width),
      lines.map((line, at) => [
        Plot.lineY(line, { curve: "step-after", x: "number", y: "seconds", ...lineStyles[at] }),
        Plot.dot(ends[at], { x: "number", y: "seconds", r: 4, fill: lineStyles[at]?.stroke }),
      ]),
    ],
  });
}
