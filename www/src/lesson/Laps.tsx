// Searches raced over many seeds: running them, their mean curves, and their table.

import * as Plot from "@observablehq/plot";
import { type Entrant, type Lap, race } from "stormdrop/internal";
import { count, percent } from "../format.js";
import { mean, standardError } from "../statistics.js";
import { Chart, type Size } from "../ui/Chart.js";
import { offerTable } from "../ui/files.js";
import { LineKey } from "../ui/LineKey.js";
import { axisY, countAxis, frame, lineStyles } from "../ui/plotting.js";
import { type Column, Table } from "../ui/Table.js";
import type { Asking } from "../ui/use-answer.js";
import type { Recording } from "./recording.js";

/** Results are shown after each heat, and a change of settings waits for no more than one. */
const HEAT = 4;

export interface Contest {
  trials: number;
  noise: number;
  seeds: number;
  entrants: (Entrant & { name: string })[];
}

export interface Outcome extends Contest {
  /** For each entrant, those of the seeds so far. */
  laps: Lap[][];
}

export async function runContest(
  { text }: Recording,
  contest: Contest,
  { signal, show }: Asking<Outcome>,
): Promise<Outcome> {
  const { noise, entrants } = contest;
  let laps = entrants.map((): Lap[] => []);
  for (let done = 0; done < contest.seeds && !signal.aborted; done += HEAT) {
    const seeds = Array.from({ length: Math.min(HEAT, contest.seeds - done) }, (_, at) => done + at + 1);
    const heat = await race({ recording: text, noise, entrants, seeds });
    laps = laps.map((own, at) => [...own, ...(heat[at] ?? [])]);
    show({ ...contest, laps });
  }
  return { ...contest, laps };
}

export function Curves({ title, outcome }: { title: string; outcome: Outcome }) {
  const { laps, trials } = outcome;
  function draw(size: Size) {
    // A search that runs out of kernels ends early, and keeps its result.
    const curves = laps.map((own) =>
      Array.from({ length: trials }, (_, at) => mean(own.map(({ shares, share }) => shares[at] ?? share))),
    );
    return Plot.plot({
      ...frame,
      ...size,
      marginLeft: 44,
      x: { domain: [0, trials] },
      y: { domain: [0, 1] },
      marks: [
        axisY([0, 0.25, 0.5, 0.75, 1], "Share of the top speed", (share) => `${100 * share}%`),
        countAxis("Trial", trials, size.width),
        curves
          .map((curve, at) =>
            Plot.lineY(curve, { x: (_, trial) => trial + 1, y: (share) => share, ...lineStyles[at] }),
          )
          .reverse(),
      ],
    });
  }
  return (
    <Chart
      title={title}
      hint={`mean of ${count(laps[0]?.length ?? 0, "seed")}`}
      label="Each search's best so far, trial by trial"
      draw={draw}
      inputs={[outcome]}
    />
  );
}

export function Standings({
  recording,
  outcome: { entrants, laps, trials, noise },
}: {
  recording: Recording;
  outcome: Outcome;
}) {
  const rows = entrants.map(({ name, options }, at) => {
    const shares = laps[at]?.map(({ share }) => share) ?? [];
    return {
      at,
      name,
      options,
      seeds: shares.length,
      mean: mean(shares),
      error: standardError(shares),
      worst: Math.min(...shares),
    };
  });
  const tenths = (share: number) => `${(100 * share).toFixed(1)}%`;
  const columns: Column<(typeof rows)[number]>[] = [
    {
      name: "Search",
      isText: true,
      key: ({ name }) => name,
      show: ({ at, name }) => (
        <>
          <LineKey at={at} /> {name}
        </>
      ),
    },
    {
      name: `Mean after ${count(trials, "trial")}`,
      key: ({ mean }) => mean,
      show: ({ mean }) => tenths(mean),
    },
    { name: "Standard error", key: ({ error }) => error, show: ({ error }) => tenths(error) },
    { name: "Worst seed", key: ({ worst }) => worst, show: ({ worst }) => percent(worst) },
  ];
  const download = () =>
    offerTable(
      "race",
      rows.map(({ name, options: { strategy, explore, exploit }, seeds, mean, error, worst }) => {
        return {
          recording: recording.name,
          search: name,
          strategy,
          trials,
          explore,
          exploit,
          noise,
          seeds,
          mean,
          standard_error: error,
          worst,
        };
      }),
    );
  return (
    <>
      <Table label="Standings" rows={rows} columns={columns} />
      <div class="actions">
        <button type="button" onClick={download}>
          Table as CSV
        </button>
        <span class="hint">Each winner is judged by its recorded time, and not by what its search saw.</span>
      </div>
    </>
  );
}
