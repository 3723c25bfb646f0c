import { race } from "stormdrop/internal";
import { SourceView } from "../../code/SourceView.js";
import { count, percent, ratio, whole } from "../../format.js";
import { median } from "../../statistics.js";
import { Figure } from "../../ui/Figure.js";
import { Mistake } from "../../ui/Mistake.js";
import { useAnswer } from "../../ui/use-answer.js";
import { AxisControls } from "../AxisControls.js";
import { keyOf, scheduleAt, secondsAt } from "../recording.js";
import { Step, type StepProps } from "../Step.js";
import { useKernel } from "../use-kernel.js";
import { Verdict } from "../Verdict.js";
import { Histogram } from "./Histogram.js";
import { Loops } from "./Loops.js";
import { Tiles } from "./Tiles.js";
import { TimeHere } from "./TimeHere.js";

const TUNER_TRIALS = 60;
const SEEDS = [1, 2, 3, 4, 5];

export function Kernels(props: StepProps) {
  const { recording, lesson, bench } = props;
  const { place } = lesson;
  const { kernel, error, pending, cause } = useKernel(recording, place);
  const spread = (recording.timed.at(-1)?.seconds ?? 0) / recording.best.seconds;
  return (
    <Step
      title="One computation, many kernels"
      text={
        recording.hardware ? (
          <p>
            Every kernel here multiplies the same two 128&nbsp;×&nbsp;128 matrices, yet the slowest takes{" "}
            {ratio(spread)} as long as the fastest. A <em>workgroup</em> of <em>invocations</em> computes a
            tile of C. Each invocation keeps its own part in registers, so that one load serves many
            multiplications, until the registers run out.
          </p>
        ) : (
          <p>
            Every kernel here computes the same result, yet the slowest takes {ratio(spread)} as long as the
            fastest. A recording holds no source, so only the times can be shown.
          </p>
        )
      }
      controls={<AxisControls recording={recording} place={place} onChange={lesson.goTo} />}
      task="Beat the tuner: find a faster kernel than it does in as many trials."
    >
      <div class={recording.hardware ? "drawn" : ""}>
        {recording.hardware && <Tiles row={scheduleAt(recording, place)} />}
        <div class="stack">
          <div class="figures">
            <Verdict recording={recording} place={place} cause={cause} />
            <Contest {...props} />
          </div>
          <Histogram recording={recording} seconds={secondsAt(recording, place)} />
          {recording.hardware && bench?.hardware.target === "webgpu" && kernel?.source && (
            <TimeHere key={keyOf(place)} row={scheduleAt(recording, place)} bench={bench} />
          )}
        </div>
      </div>
      <Mistake>{error}</Mistake>
      {kernel && (
        <div class="listings" aria-busy={pending}>
          <h3>Loop nest</h3>
          <Loops text={kernel.loops ?? "No kernel is generated."} />
          <h3>
            WGSL{" "}
            <span class="hint">
              {kernel.source && count(kernel.source.trimEnd().split("\n").length, "line")}
            </span>
          </h3>
          <SourceView source={kernel.source ?? ""} label="WGSL" />
        </div>
      )}
    </Step>
  );
}

/** Each distinct kernel that the learner has seen the time of is a trial. */
function Contest({ recording, lesson }: StepProps) {
  const { value: [laps] = [] } = useAnswer(
    () =>
      race({
        recording: recording.text,
        noise: 0,
        // The default strategy names its best only after each batch, which would flatter the learner.
        entrants: [{ options: { strategy: "dpansor", trials: TUNER_TRIALS } }],
        seeds: SEEDS,
      }),
    [recording],
  );
  const trials = new Set(lesson.path.map(keyOf).filter((key) => recording.rows.has(key))).size;
  const yours = Math.max(...lesson.path.map((place) => recording.best.seconds / secondsAt(recording, place)));
  const tuners = laps && median(laps.map(({ shares, share }) => shares[trials - 1] ?? share));
  return (
    <>
      <Figure label="Your best" value={percent(yours)}>
        <span>of the top speed, in {count(trials, "trial")}</span>
        <span>
          <button type="button" class="link" onClick={lesson.startOver}>
            Start over
          </button>
        </span>
      </Figure>
      <Figure label="The tuner's best" value={tuners === undefined ? undefined : percent(tuners)}>
        <span>
          after {whole(Math.min(trials, TUNER_TRIALS))}; median of {SEEDS.length} seeds
        </span>
        <span>
          {tuners && tuners !== yours && (yours > tuners ? "You are ahead." : "The tuner is ahead.")}
        </span>
      </Figure>
    </>
  );
}
