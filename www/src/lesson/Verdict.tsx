import type { Place } from "stormdrop/internal";
import { count, ratio, sentence, time, whole } from "../format.js";
import { Figure } from "../ui/Figure.js";
import { type Recording, rowAt } from "./recording.js";

/** A kernel's recorded time and its rank, or the cause of its having none. */
export function Verdict({ recording, place, cause }: { recording: Recording; place: Place; cause: string }) {
  const { seconds, samples = 0 } = rowAt(recording, place) ?? {};
  if (seconds === undefined) {
    return (
      <Figure label="Measured time" value="Invalid">
        {cause && sentence(cause)}
      </Figure>
    );
  }
  const rank = recording.timed.findIndex((row) => row.seconds === seconds) + 1;
  return (
    <Figure label="Measured time" value={time(seconds)}>
      <span>mean of {count(samples, "sample")}</span>
      <span>
        {rank === 1
          ? "the fastest of all"
          : `${ratio(seconds / recording.best.seconds)} the best; rank ${whole(rank)}`}
      </span>
    </Figure>
  );
}
