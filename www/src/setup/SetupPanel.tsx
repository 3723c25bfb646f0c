import type { ComponentChildren } from "preact";
import { type Hardware, type Schedule, WorkloadError } from "stormdrop";
import { Editor } from "../code/Editor.js";
import type { Job } from "../run/run.js";
import { FilePicker } from "../ui/FilePicker.js";
import { Mistake } from "../ui/Mistake.js";
import { Notice } from "../ui/Notice.js";
import { Segmented } from "../ui/Segmented.js";
import { useDropped } from "../ui/use-dropped.js";
import { analyse } from "./analyse.js";
import { ByHand } from "./ByHand.js";
import { readOwn } from "./OwnData.js";
import { Parameters } from "./Parameters.js";
import { nameOf } from "./run-name.js";
import { Search } from "./Search.js";
import { Sizes } from "./Sizes.js";
import { useObstacle } from "./use-obstacle.js";
import { methods, type Setup } from "./use-setup.js";

interface Props {
  setup: Setup;
  device: Hardware | undefined;
  busy: boolean;
  onTune(job: Job, learns?: boolean): void;
  /** The choice of device. */
  children: ComponentChildren;
}

export function SetupPanel({ setup, device, busy, onTune, children }: Props) {
  const { draft, analysis, files, recording, trials } = setup;
  const { text, strategy, seed, learns, winograd } = draft;
  const example = setup.own?.fileName ? undefined : setup.examples.find((example) => example.text === text);
  const summary = recording?.summary ?? (setup.settled ? analysis.actual : undefined);
  const hardware = summary?.kind === "recording" ? undefined : device;
  const obstacle = useObstacle({ workload: text, files }, summary, hardware);
  const canTune =
    !busy && summary !== undefined && !obstacle && (summary.kind === "recording" || hardware !== undefined);
  // A ranged size has a schedule for each bucket.
  const canChoose = hardware !== undefined && !obstacle && !summary?.tasks.length;
  const isByHand = canChoose && setup.method === "By hand";
  useDropped(setup.openFiles);

  async function start(schedule?: Schedule) {
    const search = schedule ? { schedule, trials: 2 } : { trials, strategy, seed, winograd };
    if (recording) {
      const { name, summary, file } = recording;
      return onTune({ name, summary, options: { workload: file, ...search } });
    }
    // The analysis on show may be a keystroke behind.
    const { actual } = await analyse(draft, files);
    if (!actual) return;
    const options = { workload: text, files, ...search, ...(await readOwn(setup.ownData, actual.tensors)) };
    const name = example?.name ?? nameOf({ ...setup.own, text }, actual);
    onTune({ name, summary: actual, options }, learns && !schedule);
  }

  function submit(event: Event) {
    event.preventDefault();
    if (!isByHand) void start();
  }

  return (
    <form class="card setup" aria-label="Set up a run" onSubmit={submit}>
      <section>
        <div class="heading">
          <h2>{recording ? "Recording" : "Workload"}</h2>
          <div class="actions">
            {recording ? (
              <button type="button" onClick={setup.closeRecording}>
                Close
              </button>
            ) : (
              <TextPicker setup={setup} chosen={setup.own?.id ?? example?.name} />
            )}
            <FilePicker
              title="A workload, a template with its files, or a recording"
              onPick={setup.openFiles}
            />
          </div>
        </div>
        <Mistake>{setup.unreadable}</Mistake>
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
        <div class="heading">
          <h2>Schedule</h2>
          {canChoose && (
            <Segmented label="Method" options={methods} value={setup.method} onChange={setup.setMethod} />
          )}
        </div>
        <Mistake>{obstacle}</Mistake>
        {!isByHand && <Search setup={setup} canTune={canTune} />}
        {isByHand && summary && (
          <ByHand setup={setup} summary={summary} hardware={hardware} busy={busy} onMeasure={start} />
        )}
      </section>
    </form>
  );
}

function Text({ setup: { draft, analysis, own, openings, isSaved, edit, deleteText } }: { setup: Setup }) {
  return (
    <>
      <Editor
        key={openings}
        text={draft.text}
        error={analysis.error instanceof WorkloadError ? analysis.error : undefined}
        onEdit={edit}
      />
      <Mistake>{analysis.error?.message}</Mistake>
      {own && isSaved && (
        <p class="hint">
          Saved in this browser as {own.label}.{" "}
          <button type="button" class="link" onClick={deleteText}>
            Delete this text
          </button>
        </p>
      )}
      {!isSaved && (
        <Notice tone="caution" title="This text is not being saved.">
          The browser's storage is full or turned off.
        </Notice>
      )}
    </>
  );
}

function TextPicker({
  setup: { examples, texts, open },
  chosen = "",
}: {
  setup: Setup;
  chosen: string | undefined;
}) {
  function pick(value: string) {
    const own = texts.find(({ id }) => id === value);
    open((own ?? examples.find(({ name }) => name === value))?.text ?? "", own?.id);
  }
  return (
    <select aria-label="Example" value={chosen} onChange={({ currentTarget }) => pick(currentTarget.value)}>
      {texts.map(({ id, label }) => (
        <option key={id} value={id}>
          {label}
        </option>
      ))}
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
