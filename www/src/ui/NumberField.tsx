import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  value: number;
  min?: number;
  max?: number;
  onChange(value: number): void;
}

/** Reports only whole numbers in range. Anything else stays in the field, and stops its form's submission. */
export function NumberField({ label, value, min, max = 2 ** 31 - 1, onChange }: Props) {
  const input = useRef<HTMLInputElement>(null);
  // Written only when the value changes, so that other renders leave half-typed text alone.
  useLayoutEffect(() => {
    if (input.current && input.current.valueAsNumber !== value) input.current.valueAsNumber = value;
  }, [value]);
  return (
    <label class="field">
      <span>{label}</span>
      <input
        ref={input}
        type="number"
        inputMode="numeric"
        required
        min={min}
        max={max}
        onInput={({ currentTarget }) => currentTarget.validity.valid && onChange(currentTarget.valueAsNumber)}
      />
    </label>
  );
}
