import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { networks, type Summary } from "stormdrop";
import { count, sentence, work } from "../format.js";
import { noFiles, OwnData } from "../setup/OwnData.js";
import { Winograd } from "../setup/Winograd.js";
import { sum } from "../statistics.js";
import { Checkbox } from "../ui/Checkbox.js";
import { FilePicker } from "../ui/FilePicker.js";
import { Mistake } from "../ui/Mistake.js";
import { Notice } from "../ui/Notice.js";
import { NumberField } from "../ui/NumberField.js";
import type { Model } from "./use-model.js";
import type { Tuner } from "./use-tuning.js";

const USUAL_MINUTES = 5;
const NAMED_FILES = 3;

interface Props {
  model: Model;
  canTune: boolean;
  onTune: Tuner["start"];
  /** The choice of device. */
  children: ComponentChildren;
}

export function ModelPanel({ model, canTune, onTune, children }: Props) {
  const { source, sizes, summary, error } = model;
  const [names, setNames] = useState<string[]>([]);
  const [minutes, setMinutes] = useState(USUAL_MINUTES);
  const [winograd, setWinograd] = useState(false);
  const [randomWeights, setRandomWeights] = useState(false);
  const [own, setOwn] = useState(noFiles);
  const missing = summary?.missingFiles ?? [];
  const isBuiltIn = typeof source.workload === "string";
  // If this fails, so does the analysis, which says why.
  useEffect(() => void networks().then(setNames, () => {}), []);
  useEffect(() => {
    setRandomWeights(false);
    setOwn(noFiles);
  }, [source]);

  function submit(event: Event) {
    event.preventDefault();
    if (summary) void onTune(source, sizes, 60 * minutes, { winograd, randomWeights, own, summary });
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
        <Mistake>{error}</Mistake>
        {summary ? <Facts summary={summary} /> : !error && <p class="hint">Importing…</p>}
        {missing.length > 0 && (
          <>
            <Notice tone={randomWeights ? "caution" : "error"} title="Its weights are missing.">
              Open the model together with {missing.slice(0, NAMED_FILES).join(", ")}
              {missing.length > NAMED_FILES && ` and ${missing.length - NAMED_FILES} more`}.
            </Notice>
            <Checkbox label="Use random weights" checked={randomWeights} onChange={setRandomWeights} />
          </>
        )}
        {(missing.length === 0 || randomWeights) &&
          summary?.warnings.map((warning) => (
            <Notice key={warning} tone="caution" title="Note.">
              {sentence(warning)}
            </Notice>
          ))}
        <p class="hint">Drop an .onnx file on the page, with any external data. It stays in this browser.</p>
      </section>
      {Object.keys(sizes).length > 0 && (
        <section>
          <h2>Dimensions</h2>
          <div class="search-options">
            {Object.entries(sizes).map(([name, size]) => (
              <NumberField
                key={name}
                label={name}
                value={size}
                min={1}
                onChange={(size) => model.resize(name, size)}
              />
            ))}
          </div>
        </section>
      )}
      {children}
      <section>
        <h2>Search</h2>
        <div class="search-options">
          <NumberField label="Minutes" value={minutes} min={1} max={24 * 60} onChange={setMinutes} />
        </div>
        <Winograd checked={winograd} onChange={setWinograd} />
        {summary && <OwnData tensors={summary.tensors} files={own} onChange={setOwn} />}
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
