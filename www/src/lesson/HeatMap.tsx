import * as Plot from "@observablehq/plot";
import type { Place, Row } from "stormdrop/internal";
import { roundTime, time } from "../format.js";
import { Scroller } from "../ui/Scroller.js";
import { keyOf, type Recording, rowAt, valueText } from "./recording.js";

/** Of a longer axis, the values around the current one are shown. */
const MOST_VALUES = 16;
/** Viridis runs from dark to light, which every kind of colour vision can follow. */
const colours = Plot.scale({ color: { type: "linear", scheme: "viridis", domain: [0, 1] } });
/** From here up, black text has more contrast than white. */
const LIGHT = 0.425;

interface Props {
  recording: Recording;
  /** The positions of the axes across and down. They are the same where there is only one. */
  axes: [number, number];
  /** The current kernel, which fixes the other axes. */
  place: Place;
  /** Each cell then has the fastest kernel over the other axes. */
  isBestOf?: boolean;
  /** Cells to mark, by the class of their mark. */
  marks?: Record<string, Place[]>;
  onPick?(place: Place): void;
}

export function HeatMap({ recording, axes: [x, y], place, isBestOf, marks = {}, onPick }: Props) {
  const { axes, timed, best } = recording;
  // A few dreadful kernels would leave the rest one colour.
  const slow = timed[Math.floor(timed.length * 0.95)]?.seconds ?? best.seconds;
  const speedOf = (seconds: number) =>
    Math.max(0, 1 - Math.log(seconds / best.seconds) / (Math.log(slow / best.seconds) || 1));
  const fastest = new Map<string, Row>(
    isBestOf ? timed.toReversed().map((row) => [`${row.at[x]},${row.at[y]}`, row]) : [],
  );
  const positions = (axis: number) => {
    const all = [...(axes[axis]?.values.keys() ?? [])];
    const first = Math.max(0, Math.min((place[axis] ?? 0) - MOST_VALUES / 2, all.length - MOST_VALUES));
    return all.slice(first, first + MOST_VALUES);
  };
  const text = (axis: number, at: number) => valueText(axes[axis]?.values[at]);

  function cell(column: number, line: number) {
    const own = place.with(y, line).with(x, column);
    const row = fastest.get(`${own[x]},${own[y]}`) ?? rowAt(recording, own);
    const speed = row?.seconds && speedOf(row.seconds);
    const style =
      speed === undefined ? {} : { background: colours.apply(speed), color: speed > LIGHT ? "#000" : "#fff" };
    // On a phone the unit goes under the number.
    const content = row?.seconds ? time(row.seconds).replace("\u00a0", " ") : row ? "failed" : "invalid";
    const isAt = (other: Place) => keyOf(other) === keyOf(own);
    const classes = Object.entries({ ...marks, here: [place] }).flatMap(([name, places]) =>
      places.some(isAt) ? name : [],
    );
    return (
      <td key={column} style={style} class={[speed === undefined ? "invalid" : "", ...classes].join(" ")}>
        {onPick ? (
          <button type="button" aria-pressed={isAt(place)} onClick={() => onPick(row?.at ?? own)}>
            {content}
          </button>
        ) : (
          content
        )}
      </td>
    );
  }

  const ramp = Array.from({ length: 9 }, (_, at) => colours.apply(1 - at / 8));
  return (
    <figure class="heat">
      <Scroller label="Heat map">
        <table>
          <thead>
            <tr>
              <td colSpan={2} rowSpan={2} />
              <th scope="colgroup" colSpan={positions(x).length}>
                {axes[x]?.name}
              </th>
            </tr>
            <tr>
              {positions(x).map((at) => (
                <th key={at} scope="col">
                  {text(x, at)}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {(x === y ? [0] : positions(y)).map((line, at, lines) => (
              <tr key={line}>
                {at === 0 && (
                  <th scope="rowgroup" rowSpan={lines.length}>
                    <span>{x !== y && axes[y]?.name}</span>
                  </th>
                )}
                <th scope="row">{x === y ? "time" : text(y, line)}</th>
                {positions(x).map((column) => cell(column, line))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      <figcaption class="legend">
        {roundTime(best.seconds)}
        <span class="ramp" style={{ background: `linear-gradient(to right, ${ramp})` }} />
        {roundTime(slow)} or more
      </figcaption>
    </figure>
  );
}
