import { lineStyles } from "./plotting.js";

/** A sample of a chart's line, by its position. */
export function LineKey({ at }: { at: number }) {
  const { stroke, strokeDasharray, strokeWidth } = lineStyles[at] ?? {};
  return (
    <svg class="line-sample" viewBox="0 0 30 6" aria-hidden="true">
      <path
        d="M1 3h28"
        stroke={stroke}
        stroke-dasharray={strokeDasharray}
        stroke-width={strokeWidth}
        stroke-linecap="round"
      />
    </svg>
  );
}
