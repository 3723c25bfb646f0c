import { useState } from "preact/hooks";
import type { Strategy } from "stormdrop";
import { strategyNames } from "../setup/draft.js";
import { Slider } from "../ui/Slider.js";
import { useAnswer } from "../ui/use-answer.js";
import { Curves, Download, type Outcome, runContest, Standings } from "./Laps.js";
import { LiveRace } from "./live/LiveRace.js";
import { NoiseSlider } from "./NoiseSlider.js";
import { Step, type StepProps } from "./Step.js";

const strategies: Strategy[] = ["stormdrop", "dpansor", "ansor", "droplet", "genetic", "random"];
const budgets = [5, 10, 15, 20, 25, 30, 40, 50, 75, 100];

export function Race({ recording }: StepProps) {
  const [explore, setExplore] = useState(25);
  const [exploit, setExploit] = useState(25);
  const [noise, setNoise] = useState(0);
  const [seeds, setSeeds] = useState(20);
  const trials = explore + exploit;
  const entrants = strategies.map((strategy) => ({
    name: strategyNames[strategy],
    options: strategy === "dpansor" ? { strategy, explore, exploit } : { strategy, trials },
  }));
  const answer = useAnswer<Outcome>(
    (asking) => runContest(recording, { trials, noise, seeds, entrants }, asking),
    [recording, explore, exploit, noise, seeds],
  );

  return (
    <Step
      title="The race"
      text={
        <>
          <p>
            The storm finds a good valley, and the raindrop finds its floor. A{" "}
            <a href="https://arxiv.org/abs/2406.20037">paper of 2024</a> (arXiv 2406.20037) joined them: “
            {strategyNames.dpansor}” gives K trials to the one, then N to the other. Stormdrop itself uses “
            {strategyNames.stormdrop}
            ”.
          </p>
          <p>
            They race “{strategyNames.ansor}”, “{strategyNames.droplet}”, “{strategyNames.random}” and “
            <dfn>{strategyNames.genetic}</dfn>”, which breeds kernels as the storm does, but has no cost
            model. Each gets K&nbsp;+&nbsp;N trials.
          </p>
          <p>
            An average of a few seeds is itself uncertain. Its <dfn>interval</dfn> is a range that holds the
            average of all possible seeds, 19 times in 20. A strategy wins only if no other interval reaches
            its own.
          </p>
        </>
      }
      controls={
        <>
          <Slider label="Storm trials" code="K" values={budgets} value={explore} onChange={setExplore} />
          <Slider
            label="Raindrop trials"
            code="N"
            values={[0, ...budgets]}
            value={exploit}
            onChange={setExploit}
          />
          <NoiseSlider isAdded noise={noise} onChange={setNoise} />
          <Slider label="Seeds" values={[4, 8, 20, 40, 100]} value={seeds} onChange={setSeeds} />
        </>
      }
      task="Is there a winner with 20 seeds? With 100? Then add noise, and see which strategy suffers most."
      answer={answer}
      more={
        answer.value && (
          <>
            <Curves outcome={answer.value} />
            <Download recording={recording} outcome={answer.value} />
            <LiveRace key={`${explore} ${exploit}`} entrants={entrants} />
          </>
        )
      }
    >
      {answer.value && <Standings outcome={answer.value} />}
    </Step>
  );
}
