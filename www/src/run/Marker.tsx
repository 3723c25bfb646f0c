import { type Series, series } from "./series.js";

export function Marker({ series: name }: { series: Series }) {
  return (
    <svg class="marker" viewBox="-6 -6 12 12" aria-hidden="true">
      <path class={`series ${name}`} d={`M0 0${series[name].shape(3.5)}`} />
    </svg>
  );
}
