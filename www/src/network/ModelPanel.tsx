import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { networks, type Summary } from "stormdrop";
import { count, sentence, work } from "../format.js";
import type { Job } from "../run/run.js";
import { OwnData, readOwn } from "../setup/OwnData.js";
import { Winograd } from "../setup/Winograd.js";
import { contextOf } from "../size.js";
import { sum } from "../statistics.js";
import { useStored } from "../storage/use-stored.js";
import { Checkbox } from "../ui/Checkbox.js";
import { FilePicker } from "../ui/FilePicker.js";
import { Mistake } from "../ui/Mistake.js";
import { Notice } from "../ui/Notice.js";
import { NumberField } from "../ui/NumberField.js";
import { SizeField } from "../ui/SizeField.js";
import type { Model } from "./use-model.js";

const usualSearch = { minutes: 5, winograd: false, learns: true };
const NAMED_FILES = 3;

interface Props {
  model: Model;
  canTune: boolean;
  onTune(job: Job, learns: boolean): void;
  /** The choice of device. */
  children: ComponentChildren;
}

export function ModelPanel({ model, canTune, onTune, children }: Props) {
  const { source, sizes, summary, error, missingFiles: missing } = model;
  const [names, setNames] = useState<string[]>([]);
  const [search, setSearch] = useStored("network search", usualSearch);
  const change = (changes: Partial<typeof search>) => setSearch({ ...search, ...changes });
  const [randomWeights, setRandomWeights] = useState(false);
  const context = contextOf(sizes);
  const isBuiltIn = typeof source.workload === "string";
  // If this fails, so does the analysis, which says why.
  useEffect(() => void networks().then(setNames, () => {}), []);
  useEffect(() => setRandomWeights(false), [source]);

  async function submit(event: Event) {
    event.preventDefault();
    if (!summary) return;
    const [{ name, ...files }, { minutes, winograd, learns }] = [source, search];
    const data = await readOwn(model.ownData, summary.tensors);
    onTune(
      { name, summary, options: { ...files, ...data, time: 60 * minutes, winograd, randomWeights } },
      learns,
    );
  }

  return (
    <form class="card setup" onSubmit={submit}>
      <section>
        <div class="heading">
          <h2>Model</h2>
          <div class="actions">
            <select
              aria-label="Network"
              value={isBuiltIn ? source.name : ""}
              onChange={({ currentTarget: { value } }) =>
                model.choose({ name: value, workload: value, files: {} })
              }
            >
              {!isBuiltIn && <option value="">{source.name}</option>}
              {names.map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
            <FilePicker title="An ONNX model, with any files of external data" onPick={model.open} />
          </div>
        </div>
        <Mistake>{model.unreadable}</Mistake>
        <Mistake>{error}</Mistake>
        {summary ? <Facts summary={summary} /> : !error && <p class="hint">Importing…</p>}
        {missing.length > 0 && (
          <>
            <Notice tone={randomWeights ? "caution" : "error"} title="Its weights are missing.">
              Drop or open {missing.slice(0, NAMED_FILES).join(", ")}
              {missing.length > NAMED_FILES && ` and ${missing.length - NAMED_FILES} more`}.
            </Notice>
            {missing.some((path) => /[\\/]/.test(path)) && (
              <FilePicker
                folder
                label="Open the model's folder…"
                title="The folder that holds the model and its data"
                onPick={model.open}
              />
            )}
            {summary && (
              <Checkbox label="Use random weights" checked={randomWeights} onChange={setRandomWeights} />
            )}
          </>
        )}
        {(missing.length === 0 || randomWeights) &&
          summary?.warnings.map((warning) => (
            <Notice key={warning} tone="caution" title="Note.">
              {sentence(warning)}
            </Notice>
          ))}
        <p class="hint">
          Drop an .onnx file on the page with any external data, or its folder. It stays in this browser.
        </p>
      </section>
      {context !== undefined && (
        <section>
          <h2>Context</h2>
          <div class="search-options">
            <NumberField label="Tokens" value={context} min={2} onChange={model.setContext} />
          </div>
          <p class="hint">This is a language model. Its export remembers up to this many tokens.</p>
        </section>
      )}
      {context === undefined && Object.keys(sizes).length > 0 && (
        <section>
          <h2>Dimensions</h2>
          <div class="search-options">
            {Object.entries(sizes).map(([name, size]) => (
              <SizeField key={name} label={name} value={size} onChange={(size) => model.resize(name, size)} />
            ))}
          </div>
          <p class="hint">With a range, such as 1..=256, one export serves every length in it.</p>
        </section>
      )}
      {children}
      <section>
        <h2>Search</h2>
        <div class="search-options">
          <NumberField
            label="Minutes"
            value={search.minutes}
            min={1}
            max={24 * 60}
            onChange={(minutes) => change({ minutes })}
          />
        </div>
        <Winograd checked={search.winograd} onChange={(winograd) => change({ winograd })} />
        <Checkbox
          label="Learn from earlier runs"
          hint="Layers that were tuned on this device keep their trials."
          checked={search.learns}
          onChange={(learns) => change({ learns })}
        />
        <OwnData tensors={summary?.tensors ?? []} files={model.ownData} onChange={model.setOwnData} />
        <button
          type="submit"
          class="primary tune"
          disabled={!canTune || !summary || (missing.length > 0 && !randomWeights)}
        >
          Tune
        </button>
      </section>
    </form>
  );
}

function Facts({ summary: { signature, tasks, operations } }: { summary: Summary }) {
  const layers = sum(tasks.map((task) => task.layers.length));
  return (
    <>
      <samp>{signature}</samp>
      <p>
        {count(layers, "layer")} in {count(tasks.length, "task")}, {work(operations)}
      </p>
    </>
  );
}
