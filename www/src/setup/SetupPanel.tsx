import type { ComponentChildren } from "preact";
import { type Strategy, WorkloadError } from "stormdrop";
import { Editor } from "../code/Editor.js";
import type { Device } from "../device/find-device.js";
import type { Job } from "../run/run.js";
import { Notice } from "../ui/Notice.js";
import { NumberField } from "../ui/NumberField.js";
import { analyse } from "./analyse.js";
import { strategyNames } from "./draft.js";
import { Sizes } from "./Sizes.js";
import { SOFTWARE_TRIALS } from "./shrink.js";
import { type Setup, useSetup } from "./use-setup.js";

const USUAL_TRIALS = 300;

interface Props {
  device: Device;
  canTune: boolean;
  onTune(job: Job): void;
  /** The choice of device. */
  children: ComponentChildren;
}

export function SetupPanel({ device, canTune, onTune, children }: Props) {
  const setup = useSetup(device);
  const { draft, analysis, change } = setup;
  const { text, strategy, seed, trials = setup.software ? SOFTWARE_TRIALS : USUAL_TRIALS } = draft;
  const example = setup.examples.find((example) => example.text === text);

  async function submit(event: Event) {
    event.preventDefault();
    // The analysis on show may be a keystroke behind.
    const { actual } = await analyse(draft);
    if (!actual) return;
    onTune({
      name: example?.name ?? "workload",
      summary: actual,
      options: { workload: text, trials, strategy, seed },
    });
  }

  return (
    <form class="card setup" aria-label="Set up a run" onSubmit={submit}>
      <section>
        <div class="heading">
          <h2>Workload</h2>
          <ExamplePicker setup={setup} chosen={example?.name} />
        </div>
        <Editor
          text={text}
          error={analysis.error instanceof WorkloadError ? analysis.error : undefined}
          onEdit={(text) => change({ text, ownText: text })}
        />
        {analysis.error && (
          <p class="mistake" role="alert">
            {analysis.error.message}
          </p>
        )}
        {!setup.saved && (
          <Notice tone="caution" title="This text is not being saved.">
            The browser's storage is full or turned off.
          </Notice>
        )}
      </section>
      <Sizes setup={setup} />
      {children}
      <section>
        <h2>Search</h2>
        <div class="search-options">
          <label class="field">
            <span>Strategy</span>
            <select
              value={strategy}
              onChange={({ currentTarget }) => change({ strategy: currentTarget.value as Strategy })}
            >
              {Object.entries(strategyNames).map(([value, name]) => (
                <option key={value} value={value}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <NumberField label="Trials" value={trials} min={1} onChange={(trials) => change({ trials })} />
          <NumberField label="Seed" value={seed} min={0} onChange={(seed) => change({ seed })} />
        </div>
        <button type="submit" class="primary tune" disabled={!canTune || !setup.settled || !analysis.actual}>
          Tune
        </button>
      </section>
    </form>
  );
}

function ExamplePicker({ setup, chosen = "" }: { setup: Setup; chosen: string | undefined }) {
  const { examples, draft, open } = setup;
  const pick = (name: string) =>
    open(examples.find((example) => example.name === name)?.text ?? draft.ownText ?? "");
  return (
    <select aria-label="Example" value={chosen} onChange={({ currentTarget }) => pick(currentTarget.value)}>
      {(draft.ownText !== undefined || !chosen) && <option value="">Your own text</option>}
      <optgroup label="Examples">
        {examples.map(({ name }) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </optgroup>
    </select>
  );
}
