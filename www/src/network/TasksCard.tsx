import type { Hardware } from "stormdrop";
import { clock, count, ratio, time, whole } from "../format.js";
import { Failures } from "../run/Failures.js";
import { Measured, Verdict } from "../run/Figures.js";
import { RunHeading } from "../run/RunHeading.js";
import { freshResult, isNetwork, type Run } from "../run/run.js";
import type { Runs } from "../run/use-runs.js";
import { sum } from "../statistics.js";
import { Figure } from "../ui/Figure.js";
import { Notice } from "../ui/Notice.js";
import { Buckets } from "./Buckets.js";
import { Layers } from "./Layers.js";
import { Rates } from "./Rates.js";
import { type Task, tasksOf } from "./tasks.js";

interface Props {
  run: Run;
  runs: Runs;
  device: Hardware | undefined;
}

/** A run that is tuned as tasks. */
export function TasksCard({ run, runs, device }: Props) {
  const [tasks, fresh] = [tasksOf(run), freshResult(run)];
  const active = run.live?.stage === "network" ? run.trials.at(-1)?.workload : undefined;
  return (
    <section class="card run" aria-label={isNetwork(run) ? "Network" : "Run"}>
      <RunHeading run={run} runs={runs} device={device}>
        {!run.live && !run.isLiveElsewhere && (
          <button type="button" onClick={() => runs.remove(run)}>
            Delete run
          </button>
        )}
      </RunHeading>
      <div class="figures">
        {fresh ? <Measured run={run} result={fresh} /> : <Provisional tasks={tasks} />}
        <Budget run={run} />
      </div>
      {fresh?.generation && <Rates {...fresh.generation} />}
      <Verdict run={run} />
      {run.saved.result?.randomWeights && !run.live && (
        <Notice tone="caution" title="This export has random weights.">
          Its outputs mean nothing.
        </Notice>
      )}
      <Buckets buckets={fresh?.buckets ?? []} />
      <Layers tasks={tasks} active={active} />
      <Failures run={run} />
    </section>
  );
}

function Provisional({ tasks }: { tasks: Task[] }) {
  const times = tasks.flatMap((task) => task.times ?? []);
  const [before, after] = [sum(times.map(({ before }) => before)), sum(times.map(({ after }) => after))];
  const hasLayers = tasks.every(({ layers }) => layers.length > 0);
  return (
    <>
      <Figure label="Speed-up" value={after > 0 ? ratio(before / after) : undefined} provisional>
        {after > 0 && `over the default's ${time(before)}`}
      </Figure>
      <Figure
        label={`Sum of the ${hasLayers ? "layers" : "tasks"}`}
        value={after > 0 ? time(after) : undefined}
        provisional
      >
        {after > 0 && `${times.length} of ${count(tasks.length, "task")} measured`}
      </Figure>
    </>
  );
}

function Budget({ run: { live, trials, summary, options } }: { run: Run }) {
  if (!live || options.time === undefined) {
    return (
      <Figure
        label="Trials"
        value={whole(trials.length)}
        suffix={options.trials ? `of ${whole(options.trials)}` : undefined}
      >
        over {count(summary.tasks.length, "task")}
      </Figure>
    );
  }
  const limit = options.time;
  const left = live.stage === "measuring" ? 0 : Math.max(0, limit - live.elapsedSeconds);
  return (
    <Figure label="Time left" value={clock(left)} suffix={count(trials.length, "trial")}>
      <progress aria-label="Time spent" value={limit - left} max={limit} />
    </Figure>
  );
}
