import type { ComponentChildren } from "preact";

interface Props {
  label: string;
  value: string | undefined;
  suffix?: string;
  provisional?: boolean;
  children: ComponentChildren;
}

/** A headline number, with a note under it. */
export function Figure({ label, value, suffix, provisional, children }: Props) {
  return (
    <figure class="figure" aria-label={label}>
      <figcaption>
        {label} {provisional && value && <span class="tag">provisional</span>}
      </figcaption>
      <p>
        <b>{value ?? "–"}</b> <span>{suffix}</span>
      </p>
      <div class="hint">{children}</div>
    </figure>
  );
}
