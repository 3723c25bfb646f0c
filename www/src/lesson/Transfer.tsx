import * as Plot from "@observablehq/plot";
import { useMemo, useState } from "preact/hooks";
import { percent, whole } from "../format.js";
import { rankCorrelation } from "../statistics.js";
import { Chart, type Size } from "../ui/Chart.js";
import { Figure } from "../ui/Figure.js";
import { axisX, axisY, frame, rangeOf, ticksIn } from "../ui/plotting.js";
import { Select } from "../ui/Select.js";
import { Slider } from "../ui/Slider.js";
import { useAnswer } from "../ui/use-answer.js";
import { Curves, type Outcome, runContest, Standings } from "./Laps.js";
import { type Recording, scheduleAt, type Timed } from "./recording.js";
import { Step, type StepProps } from "./Step.js";

const SEEDS = 12;
const MOST_DOTS = 3000;

/** A kernel's time on the teacher's device, and on the learner's. */
type Pair = [there: number, here: number];

export function Transfer({ recording, lesson }: StepProps) {
  const namesOf = ({ axes }: Recording) => JSON.stringify(axes.map(({ name }) => name));
  const teachers = lesson.recordings.filter(
    (other) => other !== recording && namesOf(other) === namesOf(recording),
  );
  const [chosen, choose] = useState(0);
  const [trials, setTrials] = useState(30);
  const teacher = teachers[chosen];
  const answer = useAnswer<Outcome>(
    async (asking) => {
      const options = { strategy: "stormdrop", trials } as const;
      const entrants = [
        { name: `Warm, from ${teacher?.name}`, options, prior: teacher?.text },
        { name: "Cold", options },
      ];
      return runContest(recording, { trials, noise: 0, seeds: teacher ? SEEDS : 0, entrants }, asking);
    },
    [recording, teacher, trials],
  );

  return (
    <Step
      title="Transfer"
      text={
        <>
          <p>
            Why not tune once, and ship the winner? Because each device has a landscape of its own: one's best
            kernel is seldom another's.
          </p>
          <p>
            Yet the landscapes are alike. A <em>warm start</em> takes the other device's times as advice, and
            trusts it only as far as its own trials bear it out.
          </p>
        </>
      }
      controls={
        teacher && (
          <>
            <Select
              label={`${recording.name} learns from`}
              options={teachers.map(({ name }) => name)}
              chosen={chosen}
              onChange={choose}
            />
            <Slider label="Trials" values={[5, 10, 15, 20, 30, 40, 60]} value={trials} onChange={setTrials} />
          </>
        )
      }
      task="Pick the other recording at the top. Does transfer work as well the other way?"
      answer={answer}
    >
      {teacher ? (
        <Devices teacher={teacher} recording={recording} outcome={answer.value} />
      ) : (
        <p class="empty">Drop a second recording with the same parameters, from another device.</p>
      )}
    </Step>
  );
}

function Devices({
  teacher,
  recording,
  outcome,
}: {
  teacher: Recording;
  recording: Recording;
  outcome: Outcome | undefined;
}) {
  const { pairs, theirs, ours, correlation } = useMemo(
    () => pairUp(teacher, recording),
    [teacher, recording],
  );

  function draw(size: Size) {
    const [across, up] = [rangeOf(pairs.map(([there]) => there)), rangeOf(pairs.map(([, here]) => here))];
    const every = Math.ceil(pairs.length / MOST_DOTS);
    const winner = (pair: Pair | undefined, fill: string, symbol: Plot.SymbolName) =>
      Plot.dot(pair ? [pair] : [], { r: 6, fill, symbol, stroke: "var(--surface)" });
    return Plot.plot({
      ...frame,
      ...size,
      x: { type: "log", domain: across },
      y: { type: "log", domain: up },
      marks: [
        axisX(ticksIn(across), `Time on ${teacher.name}`),
        axisY(ticksIn(up), `Time on ${recording.name}`),
        Plot.dot(
          pairs.filter((_, at) => at % every === 0),
          { r: 1.6, fill: "var(--muted)", fillOpacity: 0.4 },
        ),
        winner(ours, "var(--text)", "square"),
        winner(theirs, "var(--storm)", "circle"),
      ],
    });
  }

  return (
    <>
      <div class="figures">
        <Figure
          label={`${teacher.name}'s winner`}
          value={theirs ? percent(recording.best.seconds / theirs[1]) : "Invalid"}
        >
          {theirs && "of the top speed "}on {recording.name}
        </Figure>
        <Figure
          label={`${recording.name}'s winner`}
          value={ours ? percent(teacher.best.seconds / ours[0]) : "Invalid"}
        >
          {ours && "of the top speed "}on {teacher.name}
        </Figure>
        <Figure label="Agreement" value={correlation?.toFixed(2)}>
          rank correlation over {whole(pairs.length)} kernels
        </Figure>
      </div>
      <div class="halves">
        <Chart
          title="Each kernel on both"
          label="Each kernel's time on the two devices"
          draw={draw}
          inputs={[pairs]}
        >
          <li>
            <span class="swatch round storm" /> {teacher.name}'s winner
          </li>
          <li>
            <span class="swatch" /> {recording.name}'s
          </li>
        </Chart>
        {outcome && <Curves title="Warm against cold" outcome={outcome} />}
      </div>
      {outcome && <Standings recording={recording} outcome={outcome} />}
      <p class="hint">
        {teacher.name} was measured on {teacher.device}.
      </p>
    </>
  );
}

/** The kernels that worked on both, and each side's winner if it is among them. */
function pairUp(teacher: Recording, recording: Recording) {
  const nameOf = (of: Recording, { at }: Timed) => JSON.stringify(scheduleAt(of, at));
  const there = new Map(teacher.timed.map((row) => [nameOf(teacher, row), row.seconds]));
  const pairs = recording.timed.flatMap((row): Pair[] => {
    const seconds = there.get(nameOf(recording, row));
    return seconds ? [[seconds, row.seconds]] : [];
  });
  return {
    pairs,
    theirs: pairs.find(([there]) => there === teacher.best.seconds),
    ours: pairs.find(([, here]) => here === recording.best.seconds),
    correlation: rankCorrelation(pairs),
  };
}
