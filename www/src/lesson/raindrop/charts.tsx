import * as Plot from "@observablehq/plot";
import { count } from "../../format.js";
import { Marker } from "../../run/Marker.js";
import { median } from "../../statistics.js";
import { Chart, type Size } from "../../ui/Chart.js";
import { axisX, axisY, countAxis, frame as margins, rangeOf, ticksIn } from "../../ui/plotting.js";
import { describeStep, keyOf, type Recording } from "../recording.js";
import type { Frame, Test } from "./frames.js";

const HERE = "the raindrop";
/** A longer list of neighbours keeps its latest. */
const MOST_ROWS = 14;
const incumbent = { fill: "var(--raindrop)", symbol: "triangle", rotate: 180, r: 4 } as const;
const challenger = { fill: "var(--storm)", r: 4 };

export function Neighbours({ recording, frame }: { recording: Recording; frame: Frame }) {
  const { centre, neighbours, samples, test } = frame;
  function draw(size: Size) {
    const rows = [centre, ...neighbours.slice(-MOST_ROWS)].map((place) => ({
      name: describeStep(recording, centre, place) || HERE,
      samples: samples.get(keyOf(place)),
      isTested: test && keyOf(test.challenger) === keyOf(place),
    }));
    const dotsOf = (chosen: typeof rows) =>
      chosen.flatMap(({ name, samples = [] }) => samples.map((seconds) => ({ name, seconds })));
    const [range, at] = [rangeOf(dotsOf(rows).map(({ seconds }) => seconds)), { x: "seconds", y: "name" }];
    const marginLeft = Math.min(175, size.width / 2);
    return Plot.plot({
      ...margins,
      ...size,
      marginTop: 8,
      marginBottom: 24,
      marginLeft,
      x: { type: "log", domain: range },
      y: { type: "point", domain: rows.map(({ name }) => name), padding: 0.6 },
      marks: [
        axisX(
          ticksIn(range).filter((_, at, all) => all.length < 5 || at % 2 === 0),
          null,
        ),
        Plot.axisY({
          tickSize: 0,
          label: null,
          fill: "var(--text)",
          lineWidth: marginLeft / 12,
          textOverflow: "ellipsis-start",
        }),
        Plot.ruleX([median(rows[0]?.samples ?? [])], { stroke: "var(--raindrop)", strokeDasharray: "3 3" }),
        Plot.dot(dotsOf(rows.slice(1).filter(({ isTested }) => !isTested)), {
          ...at,
          r: 3.5,
          stroke: "var(--muted)",
        }),
        Plot.dot(dotsOf(rows.slice(1).filter(({ isTested }) => isTested)), { ...at, ...challenger }),
        Plot.dot(dotsOf(rows.slice(0, 1)), { ...at, ...incumbent }),
        Plot.text(
          rows.filter(({ samples }) => !samples?.length),
          { y: "name", text: ({ samples }) => (samples ? "failed" : "?") },
        ),
      ],
    });
  }
  return (
    <Chart
      title="Neighbours"
      hint="a dot for each sample"
      label={`The samples of ${count(neighbours.length, "neighbour")}`}
      draw={draw}
      inputs={[frame]}
    />
  );
}

export function Pairs({ test }: { test: Test | undefined }) {
  const pairs = test?.pairs ?? [];
  function draw(size: Size) {
    if (!test)
      return Plot.plot({
        ...margins,
        ...size,
        marks: [
          Plot.text(["A neighbour that looks faster is tested here."], { frameAnchor: "middle", dx: -22 }),
        ],
      });
    const [range, x] = [rangeOf(pairs.flat(), 1.15), (_: unknown, at: number) => at + 1];
    return Plot.plot({
      ...margins,
      ...size,
      marginTop: 8,
      x: { domain: [0.5, pairs.length + 0.5] },
      y: { type: "log", domain: range },
      marks: [
        axisY(ticksIn(range), null),
        countAxis("Pair", pairs.length, size.width),
        Plot.ruleX(pairs, { x, y1: "0", y2: "1", stroke: "var(--control-edge)", strokeWidth: 1.5 }),
        Plot.dot(pairs, { x, y: "0", ...incumbent }),
        Plot.dot(pairs, { x, y: "1", ...challenger }),
      ],
    });
  }
  return (
    <Chart
      title="The t-test"
      label={`${count(pairs.length, "pair")} of fresh samples`}
      draw={draw}
      inputs={[test]}
    >
      <li>
        <Marker series="raindrop" /> Raindrop
      </li>
      <li>
        <Marker series="storm" /> Challenger
      </li>
    </Chart>
  );
}
