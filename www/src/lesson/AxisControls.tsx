import type { Place } from "stormdrop/internal";
import { Segmented } from "../ui/Segmented.js";
import { Slider } from "../ui/Slider.js";
import { type Recording, valueText } from "./recording.js";

/** What the decisions of the project's own recordings mean, in the order in which they are taught. */
const meanings = new Map([
  ["registers.C.i", "Rows in a register tile"],
  ["registers.C.j", "Columns in a register tile"],
  ["invocations.C.i", "Invocations down"],
  ["invocations.C.j", "Invocations across"],
  ["unroll.C.k", "Steps unrolled"],
]);
const MOST_BUTTONS = 4;

interface Props {
  recording: Recording;
  place: Place;
  /** The axes that have no control. */
  except?: number[];
  onChange(place: Place): void;
}

export function AxisControls({ recording: { axes, hardware }, place, except = [], onChange }: Props) {
  const order = [...(hardware ? meanings.keys() : []), "sketch"];
  const shown = [...axes.entries()]
    .filter(([axis, { values }]) => values.length > 1 && !except.includes(axis))
    .sort(([, a], [, b]) => order.indexOf(a.name) - order.indexOf(b.name));
  return (
    <>
      {shown.map(([axis, { name, values }]) => {
        const options = values.map(valueText);
        const props = {
          value: options[place[axis] ?? 0] ?? "",
          onChange: (_: string, at: number) => onChange(place.with(axis, at)),
        };
        const meaning = hardware && meanings.get(name);
        return values.length > MOST_BUTTONS || values.some((value) => typeof value === "number") ? (
          <Slider key={name} label={meaning ?? name} code={meaning && name} values={options} {...props} />
        ) : (
          <div key={name} class="heading">
            <span>{name === "sketch" ? "Sketch" : name}</span>
            <Segmented label={name} options={options} {...props} />
          </div>
        );
      })}
    </>
  );
}
