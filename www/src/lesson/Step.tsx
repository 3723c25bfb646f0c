import type { ComponentChildren } from "preact";
import type { Bench } from "../device/find-device.js";
import { Mistake } from "../ui/Mistake.js";
import type { Answer } from "../ui/use-answer.js";
import type { Recording } from "./recording.js";
import type { Lesson } from "./use-lesson.js";

export interface StepProps {
  recording: Recording;
  lesson: Lesson;
  bench: Bench | undefined;
}

interface Props {
  title: string;
  text: ComponentChildren;
  controls: ComponentChildren;
  /** Something to try with the controls. */
  task: string;
  /** What the engine has been asked for the figures. */
  answer?: Answer<unknown>;
  children: ComponentChildren;
}

/** The layout of a step: what it teaches and its controls, beside its figures. */
export function Step({ title, text, controls, task, answer, children }: Props) {
  return (
    <div class="step">
      <section class="card teaching">
        <h2>{title}</h2>
        {text}
        <div class="controls">{controls}</div>
        <p class="task">
          <strong>Try it.</strong> {task}
        </p>
      </section>
      <section class="card stage" aria-label="Figures" aria-busy={answer?.pending ?? false}>
        <Mistake>{answer?.error}</Mistake>
        {answer && !answer.value && !answer.error && <p class="empty">Searching the recording…</p>}
        {children}
      </section>
    </div>
  );
}
