import * as Plot from "@observablehq/plot";
import { labelOf } from "../device/facts.js";
import { count, ratio, time, work } from "../format.js";
import { varyingDecisions } from "../inspect/decisions.js";
import { recordsOf } from "../run/plot-trials.js";
import { bestSeconds, methodOf, type Run, type SavedRun, sizesOf } from "../run/run.js";
import { withTrials } from "../run/store.js";
import { Chart, type Size } from "../ui/Chart.js";
import { offerTable } from "../ui/files.js";
import { LineKey } from "../ui/LineKey.js";
import { Notice } from "../ui/Notice.js";
import { axisY, countAxis, frame, lineStyles, rangeOf, ticksIn } from "../ui/plotting.js";
import { Scroller } from "../ui/Scroller.js";
import { useAnswer } from "../ui/use-answer.js";

/** Runs side by side: how each went, and where their winners differ. */
export function Comparison({ runs: saved }: { runs: SavedRun[] }) {
  const { value: runs } = useAnswer(
    () => Promise.all(saved.map(withTrials)),
    [saved.map(({ id, spent }) => id + spent).join()],
  );
  if (!runs) return null;
  const device = ({ hardware }: Run) => (hardware ? labelOf(hardware) : "no device");
  const fastest = Math.min(...runs.map((run) => bestSeconds(run) ?? Infinity));
  const timed = (show: (seconds: number, run: Run) => string) => (run: Run) => {
    const seconds = bestSeconds(run);
    return seconds ? show(seconds, run) : "–";
  };
  const winners = runs.map(({ leader }) => ({ parameters: leader?.parameters ?? {} }));
  const rows: [string, (run: Run) => string][] = [
    ["Workload", (run) => `${run.name} ${sizesOf(run)}`],
    ["Search", (run) => `${methodOf(run)}, ${count(run.trials.length, "trial")}`],
    ["Best time", timed((seconds, { result }) => time(seconds) + (result ? "" : ", provisional"))],
    ["Over the fastest", timed((seconds) => ratio(seconds / fastest))],
    [
      "Rate",
      timed((seconds, { summary }) =>
        summary.operations > 0 ? `${work(summary.operations / seconds)}/s` : "–",
      ),
    ],
    ...varyingDecisions(winners).map((name): (typeof rows)[0] => [
      name,
      ({ leader }) => String(leader?.parameters[name] ?? "–"),
    ]),
  ];
  const asRow = (run: Run) => ({
    workload: run.name,
    sizes: sizesOf(run),
    device: device(run),
    search: methodOf(run),
    trials: run.trials.length,
    best_s: bestSeconds(run),
    timed_afresh: run.result ? "yes" : "no",
    speedup: run.result?.speedup?.ratio,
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
        hint="log scale"
        label={`The progress of ${count(runs.length, "run")}`}
        draw={(size) => plotProgress(runs, size)}
        inputs={[runs]}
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
  const lines = runs.map(({ trials }) => recordsOf(trials));
  const range = rangeOf(lines.flat().map(({ seconds }) => seconds));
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
        Plot.dot(line.slice(-1), { x: "number", y: "seconds", r: 4, fill: lineStyles[at]?.stroke }),
      ]),
    ],
  });
}
