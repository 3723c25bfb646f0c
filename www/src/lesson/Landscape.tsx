import { useState } from "preact/hooks";
import { percent, whole } from "../format.js";
import { Figure } from "../ui/Figure.js";
import { Segmented } from "../ui/Segmented.js";
import { Select } from "../ui/Select.js";
import { AxisControls } from "./AxisControls.js";
import { HeatMap } from "./HeatMap.js";
import { NEAR, openAxes } from "./recording.js";
import { Step, type StepProps } from "./Step.js";
import { useKernel } from "./use-kernel.js";
import { Verdict } from "./Verdict.js";

const modes = ["As set", "At their best"] as const;

export function Landscape({ recording, lesson: { place, goTo } }: StepProps) {
  const open = openAxes(recording);
  const [[x, y], setAxes] = useState<[number, number]>([open[1] ?? open[0] ?? 0, open[0] ?? 0]);
  const [mode, setMode] = useState<(typeof modes)[number]>("As set");
  const { cause } = useKernel(recording, place);
  const { axes, timed, best } = recording;
  const names = open.map((axis) => axes[axis]?.name ?? "");
  const combinations = axes.reduce((all, { values }) => all * values.length, 1);
  const near = timed.filter(({ seconds }) => seconds <= best.seconds * NEAR).length;

  function choose(across: number, down: number) {
    // Picking the other side's axis swaps the two.
    setAxes(across === down ? [y, x] : [across, down]);
  }

  return (
    <Step
      title="The landscape"
      text={
        <p>
          Think of each decision as a direction, and of time as height: tuning is a search for the lowest
          point. This map is a slice along two of {open.length} directions. Neighbours are mostly alike, which
          is what lets a search work. Hatched kernels are invalid, and the best often lie close to them.
        </p>
      }
      controls={
        <>
          <div class="halves">
            <Select
              label="Across"
              options={names}
              chosen={open.indexOf(x)}
              onChange={(at) => choose(open[at] ?? x, y)}
            />
            <Select
              label="Down"
              options={names}
              chosen={open.indexOf(y)}
              onChange={(at) => choose(x, open[at] ?? y)}
            />
          </div>
          <div class="heading">
            <span>The others</span>
            <Segmented label="The other decisions" options={modes} value={mode} onChange={setMode} />
          </div>
          {mode === "As set" && (
            <AxisControls recording={recording} place={place} except={[x, y]} onChange={goTo} />
          )}
        </>
      }
      task="Find the fastest cell, then change another decision. Is it still the fastest? Pick a hatched cell to learn why it is invalid."
    >
      <div class="figures">
        <Verdict recording={recording} place={place} cause={cause} />
        <Figure label="Invalid" value={percent(1 - timed.length / combinations)}>
          of {whole(combinations)} combinations
        </Figure>
        <Figure label="Near the best" value={percent(near / timed.length)}>
          {whole(near)} within a tenth of its time
        </Figure>
      </div>
      <HeatMap
        recording={recording}
        axes={[x, y]}
        place={place}
        isBestOf={mode === "At their best"}
        onPick={goTo}
      />
    </Step>
  );
}
