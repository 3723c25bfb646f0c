import type { Hardware } from "stormdrop";
import type { Runs } from "../run/use-runs.js";
import { Layers } from "./Layers.js";
import { TasksCard } from "./TasksCard.js";
import type { Model } from "./use-model.js";

interface Props {
  model: Model;
  runs: Runs;
  device: Hardware | undefined;
}

/** A network's run, and the chosen model's layers if that is another. */
export function NetworkPanel({ model: { source, summary }, runs, device }: Props) {
  const run = runs.shown("networks");
  const isOfRun = run?.name === source.name && run.summary.signature === summary?.signature;
  return (
    <div class="results">
      {run && <TasksCard run={run} runs={runs} device={device} />}
      {(run ? summary && !isOfRun : runs.saved) && (
        <section class="card run" aria-label="Chosen model">
          <h2>{source.name}</h2>
          <Layers tasks={summary?.tasks ?? []} />
        </section>
      )}
    </div>
  );
}
