import * as Plot from "@observablehq/plot";
import { useState } from "preact/hooks";
import type { Summary } from "stormdrop";
import type { Peaks } from "stormdrop/internal";
import { fingerprintOf } from "../device/facts.js";
import type { ReadyDevice } from "../device/find-device.js";
import { bytes, messageOf, percent, roundNumber, work } from "../format.js";
import { winnerLabel } from "../run/labels.js";
import { type Run, timesOf } from "../run/run.js";
import { sum } from "../statistics.js";
import { Chart, type Size } from "../ui/Chart.js";
import { Figure } from "../ui/Figure.js";
import { Mistake } from "../ui/Mistake.js";
import { axisX, axisY, frame, rangeOf, ticksIn } from "../ui/plotting.js";
import { knownPeaks, learnPeaks } from "./peaks.js";

const ELEMENT_BYTES = { f32: 4, f16: 2, i32: 4, u32: 4, i16: 2, i8: 1, u8: 1, i4: 0.5, u4: 0.5, bool: 1 };

export function Roofline({ run, idleDevice }: { run: Run; idleDevice: ReadyDevice | undefined }) {
  const { hardware, summary } = run;
  const [measuring, setMeasuring] = useState<{ isOn?: boolean; error?: string }>({});
  const { seconds: best, baseline } = timesOf(run);
  if (!hardware || !best || summary.tensors.length === 0 || summary.operations === 0)
    return (
      <p class="hint">A roofline needs a workload's text, from which its operations and bytes are counted.</p>
    );

  const peaks = knownPeaks(hardware);
  const canMeasure = idleDevice && fingerprintOf(idleDevice.hardware) === fingerprintOf(hardware);
  function measure() {
    if (!idleDevice || !hardware) return;
    setMeasuring({ isOn: true });
    learnPeaks(hardware, idleDevice.address).then(
      () => setMeasuring({}),
      (error) => setMeasuring({ error: messageOf(error) }),
    );
  }

  return (
    <section class="stack" aria-label="Roofline">
      {peaks && (
        <Roof peaks={peaks} summary={summary} best={best} untuned={baseline} label={winnerLabel(run)} />
      )}
      <p class="hint">
        The roof is the best that two tuned probes reach on this device: a chain of multiply-adds, and a copy
        of a large tensor. Each tensor is counted once, so a kernel whose data stay in a cache can pass the
        slope.
      </p>
      <div class="actions">
        <button
          type="button"
          class={peaks ? "" : "primary"}
          disabled={!canMeasure || measuring.isOn}
          onClick={measure}
        >
          {measuring.isOn ? "Measuring…" : `Measure the peaks${peaks ? " again" : ""}`}
        </button>
        <span class="hint">
          {canMeasure ? "It takes about half a minute." : `This needs ${hardware.name}, chosen and idle.`}
        </span>
      </div>
      <Mistake>{measuring.error}</Mistake>
    </section>
  );
}

/** The unit is set small, so that the figure fits a phone. */
function rate(amount: string) {
  const [value, unit] = amount.split("\u00a0");
  return { value, suffix: `${unit}/s` };
}

interface RoofProps {
  peaks: Peaks;
  summary: Summary;
  /** Both in seconds. */
  best: number;
  untuned: number | undefined;
  /** Of the kernel whose time is `best`. */
  label: string;
}

function Roof({ peaks, summary: { operations, tensors }, best, untuned, label }: RoofProps) {
  const moved = tensors.filter(({ role }) => role !== "temporary");
  const intensity =
    operations / sum(moved.map(({ shape, dtype }) => shape.reduce((a, b) => a * b, ELEMENT_BYTES[dtype])));
  const roofAt = (x: number) => Math.min(peaks.operations, x * peaks.bytes);
  const ridge = peaks.operations / peaks.bytes;
  const share = operations / best / roofAt(intensity);

  function draw(size: Size) {
    const across = rangeOf([ridge, intensity], 10);
    const up = rangeOf(
      [roofAt(across[0]), peaks.operations, operations / best, operations / (untuned ?? best)],
      1.6,
    );
    const at = { x: intensity, y: (seconds: number) => operations / seconds };
    const named = { ...at, fill: "var(--text)" };
    return Plot.plot({
      ...frame,
      ...size,
      marginLeft: 90,
      x: { type: "log", domain: across },
      y: { type: "log", domain: up },
      marks: [
        axisX(ticksIn(across), "Operations for each byte", roundNumber),
        axisY(ticksIn(up), null, (rate) => `${work(rate)}/s`),
        Plot.line([across[0], ridge, across[1]], {
          x: (x) => x,
          y: roofAt,
          stroke: "var(--text)",
          strokeWidth: 2,
        }),
        Plot.dot(untuned ? [untuned] : [], { ...at, symbol: "square", r: 4, fill: "var(--muted)" }),
        Plot.text(untuned ? [untuned] : [], {
          ...named,
          text: () => "default",
          textAnchor: "end",
          dx: -10,
          dy: 6,
        }),
        Plot.dot([best], { ...at, r: 5.5, fill: "var(--raindrop)" }),
        Plot.text([best], { ...named, text: () => label.toLowerCase(), textAnchor: "start", dx: 10, dy: 6 }),
      ],
    });
  }

  return (
    <>
      <div class="figures">
        <Figure label="Share of the roof" value={percent(share)}>
          bound by {intensity < ridge ? "memory" : "arithmetic"}, at {roundNumber(intensity)} operations a
          byte
        </Figure>
        <Figure label="Arithmetic peak" {...rate(work(peaks.operations))}>
          the kernel does {work(operations / best)}/s
        </Figure>
        <Figure label="Memory peak" {...rate(bytes(peaks.bytes))}>
          read and written
        </Figure>
      </div>
      <Chart
        title="Roofline"
        hint="log scales"
        label={`${label} is at ${percent(share)} of the roof`}
        draw={draw}
        inputs={[peaks.operations, best, untuned]}
      />
    </>
  );
}
