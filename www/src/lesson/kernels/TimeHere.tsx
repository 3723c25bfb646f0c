import { useState } from "preact/hooks";
import { type Schedule, tune } from "stormdrop";
import { matmul, scheduleOf } from "../../../../examples/lesson/space.js";
import { labelOf } from "../../device/facts.js";
import type { Bench } from "../../device/find-device.js";
import { messageOf, sentence, time } from "../../format.js";
import { alone } from "../../run/alone.js";

/** Runs a kernel of the lesson for real. */
export function TimeHere({ row, bench }: { row: Schedule; bench: Bench }) {
  const [news, setNews] = useState<string>();
  function measure() {
    setNews("Measuring…");
    alone(() => tune({ ...matmul, schedule: scheduleOf(row), device: bench.address }))
      .then(
        ({ best, hardware }) => `It takes ${time(best.seconds)} on ${labelOf(hardware)}.`,
        (error) => sentence(messageOf(error)),
      )
      .then(setNews);
  }
  return (
    <p class="hint">
      <button type="button" class="link" onClick={measure}>
        Time it on this device
      </button>{" "}
      <span role="status">{news}</span>
    </p>
  );
}
