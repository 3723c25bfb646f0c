// What the charts have in common.

import * as Plot from "@observablehq/plot";
import { roundTime } from "../format.js";

export const frame = {
  marginTop: 30,
  marginLeft: 60,
  marginRight: 16,
  marginBottom: 40,
  style: { font: "inherit", overflow: "visible" },
};

export type Range = [low: number, high: number];

/** Covers the values, with some room on a log scale. */
export function rangeOf(values: number[], room = 1.3): Range {
  if (values.length === 0) return [1e-3, 1e-2];
  return [values.reduce((a, b) => Math.min(a, b)) / room, values.reduce((a, b) => Math.max(a, b)) * room];
}

/** Round numbers for a log scale: the coarsest set that still gives three. */
export function ticksIn([low, high]: Range): number[] {
  const first = Math.floor(Math.log10(low));
  const decades = Array.from({ length: Math.ceil(Math.log10(high)) - first }, (_, i) => 10 ** (first + i));
  const choices = [
    [1],
    [1, 3],
    [1, 2, 5],
    [1, 1.5, 2, 3, 4, 5, 7],
    [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9],
  ].map((steps) =>
    decades
      .flatMap((decade) => steps.map((step) => step * decade))
      .filter((tick) => low <= tick && tick <= high),
  );
  return choices.find((ticks) => ticks.length >= 3) ?? choices.at(-1) ?? [];
}

const gridLines = { stroke: "var(--edge)", strokeOpacity: 1 };
const plain = { tickSize: 0, tickPadding: 7, labelArrow: "none" } as const;

type Text = (value: number) => string;

/** Grid lines and their labels. */
export function axisX(ticks: number[], label: string | null, text: Text = roundTime) {
  return [
    Plot.gridX(ticks, gridLines),
    Plot.axisX(ticks, { ...plain, text, label, labelAnchor: "center", labelOffset: 36 }),
  ];
}

export function axisY(ticks: number[], label: string | null, text: Text = roundTime) {
  return [Plot.gridY(ticks, gridLines), Plot.axisY(ticks, { ...plain, text, label, labelAnchor: "top" })];
}

/** Of things that are counted, such as trials. */
export function countAxis(label: string, most: number, width: number) {
  return [
    Plot.axisX({
      ...plain,
      label,
      labelAnchor: "center",
      labelOffset: 36,
      ticks: Math.min(most, width / 100),
      tickFormat: ",d",
    }),
    Plot.frame({ anchor: "bottom", stroke: "var(--control-edge)" }),
  ];
}

/** Lines differ in their dashes too, so that colour is never the only cue. */
export const lineStyles = ["none", "9 4", "2 4", "11 4 2 4", "5 5", "1 7"].map((strokeDasharray, at) => ({
  stroke: `var(--line-${at + 1})`,
  strokeDasharray,
  strokeWidth: 2.25,
}));
