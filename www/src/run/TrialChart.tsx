import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { count, whole } from "../format.js";
import { Marker } from "./Marker.js";
import { plotTrials } from "./plot-trials.js";
import type { Run } from "./run.js";
import { series, seriesFor, seriesOf } from "./series.js";

export function TrialChart({ run }: { run: Run }) {
  const { trials } = run;
  const [budget, leader] = [run.options.trials, run.leader?.trial];
  const frame = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<DOMRectReadOnly>();

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setSize(entry?.contentRect));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (!size) return;
    frame.current?.replaceChildren(
      plotTrials({ trials, budget, leader, width: size.width, height: size.height }),
    );
  }, [trials, budget, leader, size]);

  return (
    <figure class="chart">
      <figcaption>
        <span>
          <strong>Trial times</strong> <span class="hint">log scale</span>
        </span>
        <ul class="legend" aria-label="Legend">
          {seriesFor(run.options.strategy).map((name) => (
            <li key={name}>
              <Marker series={name} />
              {series[name].label}{" "}
              {name !== "default" && (
                <b>{whole(trials.filter((trial) => seriesOf(trial) === name).length)}</b>
              )}
            </li>
          ))}
          <li>
            <span class="line-key" />
            Fastest so far
          </li>
          <li>
            <span class="ring-key" />
            Best kernel
          </li>
        </ul>
      </figcaption>
      <div
        class="plot"
        ref={frame}
        role="img"
        aria-label={`Chart of the times of ${count(trials.length, "trial")}`}
      />
    </figure>
  );
}
