// Draws a run's trials: time against trial number, with the failures in a strip along the top.

import * as Plot from "@observablehq/plot";
import type { Trial } from "stormdrop";
import { roundTime, time, whole } from "../format.js";
import { defaultSeconds } from "./run.js";
import { allSeries, failureNames, type Series, series, seriesOf } from "./series.js";

interface Chart {
  trials: Trial[];
  budget: number;
  /** The number of the trial to ring. */
  leader: number | undefined;
  width: number;
  height: number;
}

/** How far above the frame the failures sit, in pixels. */
const STRIP = 14;

export function plotTrials({ trials, budget, leader, width, height }: Chart) {
  const timed = trials.filter((trial) => trial.seconds !== undefined);
  const times = timed.map((trial) => trial.seconds ?? 0);
  const [fastest, slowest] = times.length ? [Math.min(...times), Math.max(...times)] : [1e-3, 1e-2];
  const [bottom, top] = [fastest / 1.3, slowest * 1.3];
  const ticks = times.length ? ticksBetween(bottom, top) : [];
  const radius = trials.length > width ? 1.5 : 3.25;
  const last = Math.max(budget, trials.length);
  const place = { x: "number", y: (trial: Trial) => trial.seconds ?? top };

  return Plot.plot({
    width,
    height,
    marginTop: 2 * STRIP,
    marginLeft: 58,
    marginRight: 14,
    marginBottom: 36,
    style: { font: "inherit", overflow: "visible" },
    x: { domain: [0, last] },
    y: { type: "log", domain: [bottom, top], label: null },
    marks: [
      Plot.gridY(ticks, { stroke: "var(--edge)", strokeOpacity: 1 }),
      Plot.axisY(ticks, { text: roundTime, tickSize: 0, tickPadding: 8 }),
      Plot.text(trials.some(({ failure }) => failure) ? ["failed"] : [], {
        frameAnchor: "top-left",
        textAnchor: "end",
        lineAnchor: "middle",
        dx: -8,
        dy: -STRIP,
      }),
      Plot.axisX({
        label: "Trial",
        ticks: Math.min(last, width / 120),
        tickFormat: whole,
        tickSize: 0,
        tickPadding: 6,
      }),
      Plot.frame({ anchor: "bottom", stroke: "var(--control-edge)" }),
      Plot.ruleY([defaultSeconds(trials)], { stroke: "var(--muted)", strokeDasharray: "3 4" }),

      allSeries.map((name) => {
        const members = trials.filter((trial) => seriesOf(trial) === name);
        return Plot.dot(members, { ...place, render: asOnePath(name, radius) });
      }),
      Plot.lineY(recordsOf(trials), {
        curve: "step-after",
        x: "number",
        y: "seconds",
        stroke: "var(--text)",
      }),
      Plot.dot(
        timed.filter(({ number }) => number === leader),
        { ...place, r: 8, stroke: "var(--text)" },
      ),
      Plot.tip(trials, Plot.pointer({ ...place, title: describe, fill: "var(--surface)", maxRadius: 24 })),
    ],
  });
}

/** One element a series rather than one a trial keeps thousands of trials quick to draw. */
function asOnePath(name: Series, radius: number): Plot.RenderFunction {
  const shape = series[name].shape(radius);
  const lift = name === "failed" ? STRIP : 0;
  return (index, _scales, { x = [], y = [] }) => {
    const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
    path.setAttribute("class", `series ${name}`);
    path.setAttribute(
      "d",
      Array.from(index, (i) => `M${x[i].toFixed(1)} ${(y[i] - lift).toFixed(1)}${shape}`).join(""),
    );
    return path;
  };
}

/** The corners of the fastest-so-far line, carried on to the latest trial. */
function recordsOf(trials: Trial[]) {
  const corners: { number: number; seconds: number }[] = [];
  for (const { number, seconds } of trials) {
    if (seconds !== undefined && seconds < (corners.at(-1)?.seconds ?? Infinity))
      corners.push({ number, seconds });
  }
  return [...corners, ...corners.slice(-1).map(({ seconds }) => ({ number: trials.length, seconds }))];
}

/** Round times, the coarsest set that still gives three. */
function ticksBetween(low: number, high: number): number[] {
  const first = Math.floor(Math.log10(low));
  const decades = Array.from({ length: Math.ceil(Math.log10(high)) - first }, (_, i) => 10 ** (first + i));
  const choices = [[1], [1, 2, 5], [1, 1.5, 2, 3, 4, 5, 7]].map((steps) =>
    decades
      .flatMap((decade) => steps.map((step) => step * decade))
      .filter((tick) => low <= tick && tick <= high),
  );
  return choices.find((ticks) => ticks.length >= 3) ?? choices.at(-1) ?? [];
}

function describe({ number, phase, sketch, seconds = 0, failure }: Trial): string {
  const outcome = failure ? failureNames[failure.kind] : time(seconds);
  return `Trial ${number}, ${phase}: ${outcome}\n${sketch}`;
}
