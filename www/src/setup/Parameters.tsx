import type { Summary } from "stormdrop";

/** Of a longer list only the ends are shown. */
const MOST_VALUES = 10;

/** What a template or a recording leaves to be chosen. */
export function Parameters({ summary }: { summary: Summary }) {
  const shown = (values: unknown[]) =>
    (values.length > MOST_VALUES ? [...values.slice(0, 3), "…", values.at(-1)] : values)
      .map((value) => (value === "" ? "none" : String(value)))
      .join(", ");
  return (
    <dl class="parameters" aria-label="Parameters">
      {Object.entries(summary.parameters).map(([name, values]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{shown(values)}</dd>
        </div>
      ))}
    </dl>
  );
}
