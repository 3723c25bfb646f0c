import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Strategy, WorkloadError } from "stormdrop";
import { Editor } from "../code/Editor.js";
import type { Device } from "../device/find-device.js";
import { messageOf } from "../format.js";
import type { Job } from "../run/run.js";
import { Notice } from "../ui/Notice.js";
import { NumberField } from "../ui/NumberField.js";
import { analyse } from "./analyse.js";
import { strategyNames } from "./draft.js";
import { FilePicker } from "./FilePicker.js";
import { openFiles, type Recording } from "./open-files.js";
import { Parameters } from "./Parameters.js";
import { Sizes } from "./Sizes.js";
import { SOFTWARE_TRIALS } from "./shrink.js";
import { type Setup, useSetup } from "./use-setup.js";

const USUAL_TRIALS = 300;

interface Props {
  device: Device;
  busy: boolean;
  onTune(job: Job, learns?: boolean): void;
  /** The choice of device. */
  children: ComponentChildren;
}

export function SetupPanel({ device, busy, onTune, children }: Props) {
  const setup = useSetup(device);
  const { draft, analysis, files, change } = setup;
  const [recording, setRecording] = useState<Recording>();
  const [unreadable, setUnreadable] = useState<string>();
  const isSlow = setup.software && !recording;
  const { text, strategy, seed, learns, trials = isSlow ? SOFTWARE_TRIALS : USUAL_TRIALS } = draft;
  const example = setup.examples.find((example) => example.text === text);
  const summary = recording?.summary ?? (setup.settled ? analysis.actual : undefined);
  const canTune = !busy && summary && (summary.kind === "recording" || device.state === "ready");

  async function open(picked: File[]) {
    const opened = await openFiles(picked);
    setUnreadable(undefined);
    setRecording(opened.recording);
    setup.addFiles(opened.files);
    if (opened.text !== undefined) setup.open(opened.text);
  }

  async function submit(event: Event) {
    event.preventDefault();
    if (recording)
      return onTune({
        name: recording.name,
        summary: recording.summary,
        options: { workload: recording.bytes, trials, strategy, seed },
      });
    // The analysis on show may be a keystroke behind.
    const { actual } = await analyse(draft, files);
    if (!actual) return;
    const options = { workload: text, files, trials, strategy, seed };
    onTune({ name: example?.name ?? actual.kind, summary: actual, options }, learns);
  }

  return (
    <form class="card setup" aria-label="Set up a run" onSubmit={submit}>
      <section>
        <div class="heading">
          <h2>{recording ? "Recording" : "Workload"}</h2>
          <div class="actions">
            {recording ? (
              <button type="button" onClick={() => setRecording(undefined)}>
                Close
              </button>
            ) : (
              <ExamplePicker setup={setup} chosen={example?.name} />
            )}
            <FilePicker
              title="A workload, a template with its files, or a recording"
              onPick={(picked) =>
                open(picked).catch((error) => setUnreadable(`${picked[0]?.name}: ${messageOf(error)}`))
              }
            />
          </div>
        </div>
        {unreadable && (
          <p class="mistake" role="alert">
            {unreadable}
          </p>
        )}
        {recording ? (
          <p class="hint">
            <strong>{recording.name}</strong> is replayed with its own noise and failures, and needs no
            device.
          </p>
        ) : (
          <Text setup={setup} />
        )}
        {summary && summary.kind !== "workload" && <Parameters summary={summary} />}
      </section>
      {!recording && <Sizes setup={setup} />}
      {!recording && children}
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
        {!recording && (
          <label class="choice">
            <input
              type="checkbox"
              checked={learns}
              onChange={({ currentTarget }) => change({ learns: currentTarget.checked })}
            />
            Learn from earlier runs
          </label>
        )}
        <button type="submit" class="primary tune" disabled={!canTune}>
          Tune
        </button>
      </section>
    </form>
  );
}

function Text({ setup: { draft, analysis, saved, change } }: { setup: Setup }) {
  return (
    <>
      <Editor
        text={draft.text}
        error={analysis.error instanceof WorkloadError ? analysis.error : undefined}
        onEdit={(text) => change({ text, ownText: text })}
      />
      {analysis.error && (
        <p class="mistake" role="alert">
          {analysis.error.message}
        </p>
      )}
      {!saved && (
        <Notice tone="caution" title="This text is not being saved.">
          The browser's storage is full or turned off.
        </Notice>
      )}
    </>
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
