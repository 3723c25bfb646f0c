import { useState } from "preact/hooks";
import type { Strategy } from "stormdrop";
import { strategyNames } from "../setup/draft.js";
import { Slider } from "../ui/Slider.js";
import { useAnswer } from "../ui/use-answer.js";
import { Curves, type Outcome, runContest, Standings } from "./Laps.js";
import { NoiseSlider } from "./NoiseSlider.js";
import { Step, type StepProps } from "./Step.js";

const strategies: Strategy[] = ["stormdrop", "dpansor", "ansor", "droplet", "genetic", "random"];
const budgets = [5, 10, 15, 20, 25, 30, 40, 50, 75, 100];

export function Race({ recording }: StepProps) {
  const [explore, setExplore] = useState(25);
  const [exploit, setExploit] = useState(25);
  const [noise, setNoise] = useState(0);
  const [seeds, setSeeds] = useState(20);
  const answer = useAnswer<Outcome>(
    (asking) => {
      const trials = explore + exploit;
      const entrants = strategies.map((strategy) => ({
        name: strategyNames[strategy],
        options: strategy === "dpansor" ? { strategy, explore, exploit } : { strategy, trials },
      }));
      return runContest(recording, { trials, noise, seeds, entrants }, asking);
    },
    [recording, explore, exploit, noise, seeds],
  );

  return (
    <Step
      title="The race"
      text={
        <>
          <p>
            The storm finds the right valley, and the raindrop finds its floor. DPAnsor gives K trials to the
            one, then N to the other. Stormdrop's default lets them take turns.
          </p>
          <p>
            One search proves nothing, since it may have been lucky. So each runs with many seeds, and all get
            K + N trials.
          </p>
        </>
      }
      controls={
        <>
          <Slider label="Trials of storm" code="K" values={budgets} value={explore} onChange={setExplore} />
          <Slider
            label="Trials of raindrop"
            code="N"
            values={[0, ...budgets]}
            value={exploit}
            onChange={setExploit}
          />
          <NoiseSlider noise={noise} onChange={setNoise} />
          <Slider label="Seeds" values={[4, 8, 20, 40, 100]} value={seeds} onChange={setSeeds} />
        </>
      }
      task="Keep K + N the same, and shift trials between them. Then add noise: which search suffers most?"
      answer={answer}
    >
      {answer.value && (
        <>
          <Curves title="Best so far" outcome={answer.value} />
          <Standings recording={recording} outcome={answer.value} />
        </>
      )}
    </Step>
  );
}
