import { useState } from "preact/hooks";
import { type Descent, descents, watch } from "stormdrop/internal";
import { chance, count, percent, ratio, time } from "../../format.js";
import { Figure } from "../../ui/Figure.js";
import { Segmented } from "../../ui/Segmented.js";
import { useAnswer } from "../../ui/use-answer.js";
import { HeatMap } from "../HeatMap.js";
import { NoiseSlider } from "../NoiseSlider.js";
import { Player, usePlayer } from "../Player.js";
import { describeStep, differences, keyOf, NEAR, openAxes, type Recording, secondsAt } from "../recording.js";
import { Step, type StepProps } from "../Step.js";
import { Neighbours, Pairs } from "./charts.js";
import { type Frame, framesOf } from "./frames.js";

const SURVEYED = 100;
const starts = ["Lucky", "Unlucky", "Yours"] as const;

export function Raindrop({ recording, lesson }: StepProps) {
  const [choice, setChoice] = useState<(typeof starts)[number]>("Lucky");
  const [noise, setNoise] = useState(0);
  const survey = useAnswer(() => descents({ recording: recording.text, count: SURVEYED }), [recording]);
  const yours = lesson.path.findLast((place) => Number.isFinite(secondsAt(recording, place)));
  const start = choice === "Yours" ? yours : survey.value && extremes(recording, survey.value)[choice]?.start;
  const answer = useAnswer(
    async () => start && framesOf(await watch({ recording: recording.text, noise, start })),
    [recording, noise, start && keyOf(start)],
  );
  const player = usePlayer(answer.value);
  const { frame } = player;
  const arrivals = survey.value?.filter(
    ({ end }) => secondsAt(recording, end) <= NEAR * recording.best.seconds,
  ).length;
  const [down = 0, across = down] = openAxes(recording);

  return (
    <Step
      title="The raindrop"
      text={
        <p>
          Droplet Search runs downhill. It measures the kernels one step away, and races the most promising.
          Timing is noisy, so it moves only if a <em>t-test</em> on fresh pairs of samples says that the gain
          is real. It is quick, but it sees only its neighbours: a <em>local minimum</em> traps it.
        </p>
      }
      controls={
        <>
          <div class="heading">
            <span>Start</span>
            <Segmented label="Start" options={starts} value={choice} onChange={setChoice} />
          </div>
          <NoiseSlider noise={noise} onChange={setNoise} />
          <Player label="Moment" player={player} />
        </>
      }
      task="Step to the end from the lucky start, then from the unlucky one. Add noise, and see the tests need more pairs."
      answer={survey.error ? survey : { ...answer, pending: answer.pending || survey.pending }}
    >
      {frame && (
        <>
          <p class="narration" role="status">
            {narrate(recording, frame)}
          </p>
          <div class="halves">
            <Neighbours recording={recording} frame={frame} />
            <Pairs test={frame.test} />
            <HeatMap
              recording={recording}
              axes={[across, down]}
              place={frame.centre}
              marks={{ near: frame.neighbours }}
            />
            <div class="figures">
              <Figure
                label="The raindrop"
                value={percent(recording.best.seconds / secondsAt(recording, frame.centre))}
              >
                of the top speed, after {count(frame.trail.length, "move")} and{" "}
                {count(frame.samples.size, "trial")}
              </Figure>
              <Figure label="From random starts" value={arrivals?.toString()} suffix={`of ${SURVEYED}`}>
                end within a tenth of the best time
              </Figure>
              <p class="hint wide">
                The map is the slice through the raindrop, which has a solid ring. Its neighbours in the slice
                have dashed ones.
              </p>
            </div>
          </div>
        </>
      )}
    </Step>
  );
}

/** The descents that end lowest and highest, with a preference for those that have some way to go. */
function extremes(recording: Recording, survey: Descent[]) {
  const long = survey.filter(({ moves }) => moves >= 2);
  const height = ({ end }: Descent) => secondsAt(recording, end);
  const sorted = (long.length > 1 ? long : survey).toSorted(
    (a, b) => height(a) - height(b) || b.moves - a.moves,
  );
  return { Lucky: sorted[0], Unlucky: sorted.at(-1) };
}

function narrate(recording: Recording, { stage, centre, trail, fresh, test }: Frame): string {
  const [seconds, { best }] = [secondsAt(recording, centre), recording];
  switch (stage) {
    case "start":
      return `The raindrop lands on a kernel that takes ${time(seconds)}.`;
    case "look":
      return `It lists ${count(fresh, "untried neighbour")}, each one decision away.`;
    case "measure":
      return "It samples each one: once if it is plainly slow, and up to three times if it is close.";
    case "test": {
      if (!test) return "";
      const { challenger, speedup, pairs, p, passed } = test;
      const evidence = `${ratio(speedup)} the speed over ${count(pairs.length, "fresh pair")}, ${chance(p)}`;
      return `It tests ${describeStep(recording, centre, challenger)}: ${evidence}. ${passed ? "The gain is real." : "That could be luck, so it stays."}`;
    }
    case "move":
      return `It moves: ${describeStep(recording, trail.at(-1) ?? centre, centre)}. This kernel takes ${time(seconds)}.`;
    case "trapped": {
      if (seconds === best.seconds)
        return "No neighbour is faster. This is the best kernel of all, though the raindrop cannot know that.";
      const away = count(differences(centre, best.at).length, "decision");
      const verdict =
        seconds > NEAR * best.seconds ? "It is trapped in a local minimum" : "It comes to rest near the best";
      return `${verdict}: no neighbour proved faster. The best has ${ratio(seconds / best.seconds)} its speed, and differs in ${away}.`;
    }
  }
}
