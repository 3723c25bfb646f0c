import { useId } from "preact/hooks";

interface Props<T> {
  label: string;
  options: readonly T[];
  value: T;
  onChange(value: NoInfer<T>, position: number): void;
}

/** One choice among a few. They are radio buttons, so the arrow keys move among them. */
export function Segmented<T extends string>({ label, options, value, onChange }: Props<T>) {
  const name = useId();
  return (
    <div class="segmented" role="radiogroup" aria-label={label}>
      {options.map((option, at) => (
        <label key={option}>
          <input type="radio" name={name} checked={option === value} onChange={() => onChange(option, at)} />
          {option}
        </label>
      ))}
    </div>
  );
}
