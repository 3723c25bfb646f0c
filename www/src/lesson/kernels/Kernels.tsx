import { useState } from "preact/hooks";
import { count, ratio, whole } from "../../format.js";
import { Slider } from "../../ui/Slider.js";
import { LiveKernels } from "../live/LiveKernels.js";
import { Step, type StepProps } from "../Step.js";
import { Verdict } from "../Verdict.js";
import { Histogram } from "./Histogram.js";

export function Kernels({ recording }: StepProps) {
  const { timed, best, hardware } = recording;
  const [row, setRow] = useState(timed[timed.length >> 1] ?? best);
  const spread = (timed.at(-1) ?? best).seconds / best.seconds;
  return (
    <Step
      title="One result, many programs"
      text={
        <>
          {hardware && (
            <p>
              Take two matrices A and B, each 128&nbsp;×&nbsp;128. Every element of their product C is a sum
              of 128 terms.
            </p>
          )}
          <p>
            A <dfn>GPU</dfn> is a chip that works on many sums at once. A program that runs on it is called a{" "}
            <dfn>kernel</dfn>.
          </p>
          <p>
            Many different kernels give the same result, yet the slowest here takes {ratio(spread)} as long as
            the fastest. This lesson is about finding a fast one.
          </p>
          <p>
            The times come from a <dfn>recording</dfn>: a table of {count(timed.length, "kernel")} that were
            timed beforehand. A millisecond (ms) is a thousandth of a second.
          </p>
        </>
      }
      task="Slide from the fastest kernel to the slowest. Would a kernel picked blindly be close to the fastest?"
      controls={
        <Slider
          label="Kernel, from fastest to slowest"
          values={timed}
          value={row}
          show={(row) => `${whole(timed.indexOf(row) + 1)} of ${whole(timed.length)}`}
          onChange={(row) => setRow(row)}
        />
      }
      more={<LiveKernels />}
    >
      <Verdict recording={recording} place={row.at} />
      <Histogram recording={recording} seconds={row.seconds} />
    </Step>
  );
}
