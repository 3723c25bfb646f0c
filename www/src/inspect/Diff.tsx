import { useState } from "preact/hooks";
import type { Trial } from "stormdrop";
import { DiffView } from "../code/DiffView.js";
import { explainTrial, type Run } from "../run/run.js";
import { outcomeOf } from "../run/series.js";
import { Mistake } from "../ui/Mistake.js";
import { Segmented } from "../ui/Segmented.js";
import { useAnswer } from "../ui/use-answer.js";
import { varyingDecisions } from "./decisions.js";

const forms = ["Loop nest", "Source"] as const;

/** A log holds no source, so both kernels are generated again from their decisions. */
export function Diff({ run, before, after }: { run: Run; before: Trial; after: Trial }) {
  const [form, setForm] = useState<(typeof forms)[number]>("Loop nest");
  const kernels = useAnswer(
    () => Promise.all([before, after].map((trial) => explainTrial(run, trial))),
    [before, after],
  );
  const [old, fresh] = (kernels.value ?? []).map(
    (kernel) => (form === "Loop nest" && kernel?.loops) || kernel?.source,
  );
  const shown = (trial: Trial, name: string) => String(trial.parameters[name] ?? "–");

  return (
    <section class="stack" aria-label="Diff">
      <div class="heading">
        <h2>
          <del>
            Trial {before.number} ({outcomeOf(before)})
          </del>{" "}
          to{" "}
          <ins>
            trial {after.number} ({outcomeOf(after)})
          </ins>
        </h2>
        {kernels.value?.[0]?.loops && (
          <Segmented label="Form" options={forms} value={form} onChange={setForm} />
        )}
      </div>
      <ul class="changes" aria-label="Changed decisions">
        {varyingDecisions([before, after]).map((name) => (
          <li key={name}>
            {name} <del>{shown(before, name)}</del> → <ins>{shown(after, name)}</ins>
          </li>
        ))}
      </ul>
      <Mistake>{kernels.error}</Mistake>
      {old && fresh && <DiffView key={old + fresh} before={old} after={fresh} />}
    </section>
  );
}
