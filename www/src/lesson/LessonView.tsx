import { useEffect, useRef } from "preact/hooks";
import type { Bench } from "../device/find-device.js";
import { count } from "../format.js";
import { FilePicker } from "../ui/FilePicker.js";
import { Mistake } from "../ui/Mistake.js";
import { useDropped } from "../ui/use-dropped.js";
import { Kernels } from "./kernels/Kernels.js";
import { Landscape } from "./Landscape.js";
import { Race } from "./Race.js";
import { Raindrop } from "./raindrop/Raindrop.js";
import { Storm } from "./Storm.js";
import { Transfer } from "./Transfer.js";
import type { Lesson } from "./use-lesson.js";

const steps = [
  { id: "kernels", name: "Kernels", Step: Kernels },
  { id: "landscape", name: "Landscape", Step: Landscape },
  { id: "raindrop", name: "Raindrop", Step: Raindrop },
  { id: "storm", name: "Storm", Step: Storm },
  { id: "race", name: "Race", Step: Race },
  { id: "transfer", name: "Transfer", Step: Transfer },
] as const;

interface Props {
  lesson: Lesson;
  page: string;
  bench: Bench | undefined;
}

export function LessonView({ lesson, page, bench }: Props) {
  const { recordings, recording } = lesson;
  const current = steps.find(({ id }) => id === page) ?? steps[0];
  const next = steps[steps.indexOf(current) + 1];
  useDropped(lesson.open);
  const shown = useRef(page);
  useEffect(() => {
    if (shown.current !== page) scrollTo(0, 0);
    shown.current = page;
  }, [page]);

  return (
    <>
      <div class="heading">
        <nav class="steps" aria-label="Steps">
          {steps.map(({ id, name }, at) => (
            <a key={id} href={`#learn/${id}`} aria-current={id === current.id ? "step" : undefined}>
              <b>{at + 1}</b> {name}
            </a>
          ))}
        </nav>
        <div class="actions">
          <label class="inline">
            Recording
            <select
              value={recording?.name}
              onChange={({ currentTarget }) => lesson.choose(currentTarget.selectedIndex)}
            >
              {recordings.map(({ name }) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <FilePicker
            title="A recording: CSV, T4 or a Kernel Tuner cache. You can also drop it here."
            onPick={lesson.open}
          />
        </div>
      </div>
      <Mistake>{lesson.error}</Mistake>
      {recording ? (
        <>
          <p class="hint provenance">
            Replaying {count(recording.rows.size, "kernel")} measured on {recording.device}.{" "}
            {recording.hardware?.software && "It runs on a CPU, so a GPU's winners will differ."}
          </p>
          <current.Step key={recording.name} recording={recording} lesson={lesson} bench={bench} />
          <p class="onward">
            {next ? (
              <a href={`#learn/${next.id}`}>Next: {next.name} →</a>
            ) : (
              <a href="#tune">Now tune a kernel on your own device →</a>
            )}
          </p>
        </>
      ) : (
        !lesson.error && <p class="empty">Loading the engine and its recordings…</p>
      )}
    </>
  );
}
