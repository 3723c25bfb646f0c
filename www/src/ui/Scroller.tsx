import type { ComponentChildren } from "preact";

/** Holds what may be wider or taller than its place. */
export function Scroller({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <section class="scroller" aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}
