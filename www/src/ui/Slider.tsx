interface Props<T> {
  label: string;
  /** Its name in a schedule, or in a paper. */
  code?: string;
  values: readonly T[];
  value: T;
  show?(value: T): string;
  onChange(value: T, position: number): void;
}

export function Slider<T>({ label, code, values, value, show = String, onChange }: Props<T>) {
  return (
    <label class="slider">
      <span>
        {label} {code && <code>{code}</code>}
      </span>
      <b aria-hidden="true">{show(value)}</b>
      <input
        type="range"
        min={0}
        max={values.length - 1}
        value={values.indexOf(value)}
        aria-valuetext={show(value)}
        onInput={({ currentTarget: { valueAsNumber: at } }) => onChange(values[at] ?? value, at)}
      />
    </label>
  );
}
