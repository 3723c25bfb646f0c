import type { TargetedEvent } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Size } from "stormdrop";
import { isSameSize, readSize, sizeText } from "../size.js";

interface Props {
  label: string;
  value: Size;
  onChange(value: Size): void;
}

const ADVICE = "Give a whole number, or a range such as 1..=512.";

/** Reports only sizes. Anything else stays in the field, and stops its form's submission. */
export function SizeField({ label, value, onChange }: Props) {
  const input = useRef<HTMLInputElement>(null);
  // Written only when the value changes, so that other renders leave half-typed text alone.
  useLayoutEffect(() => {
    if (!input.current || isSameSize(readSize(input.current.value), value)) return;
    input.current.value = sizeText(value);
    input.current.setCustomValidity("");
  }, [sizeText(value)]);

  function read({ currentTarget }: TargetedEvent<HTMLInputElement>) {
    const size = readSize(currentTarget.value);
    currentTarget.setCustomValidity(size === undefined ? ADVICE : "");
    if (size !== undefined) onChange(size);
  }

  return (
    <label class="field">
      <span>{label}</span>
      <input ref={input} type="text" title={ADVICE} autocomplete="off" spellcheck={false} onInput={read} />
    </label>
  );
}
