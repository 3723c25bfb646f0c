import { useState } from "preact/hooks";
import { ratio } from "../../format.js";
import { mean } from "../../statistics.js";
import { type Column, Table } from "../../ui/Table.js";
import type { Contest } from "../Laps.js";
import { FEWEST_SEEDS } from "../standings.js";
import { Live, type TuneHere } from "./Live.js";

interface Row {
  name: string;
  /** For each seed, over the kernel that every search starts from. That is timed beside the winner, so drift cancels. */
  speedups: number[];
}

const columns: Column<Row>[] = [
  { name: "Strategy", isText: true, key: ({ name }) => name },
  { name: "Seeds", key: ({ speedups }) => speedups.length },
  { name: "Speed-up", key: ({ speedups }) => mean(speedups), show: ({ speedups }) => ratio(mean(speedups)) },
];

/** Each press gives every strategy one more seed. */
export function LiveRace({ entrants }: Pick<Contest, "entrants">) {
  const [speedups, setSpeedups] = useState<number[][]>([]);
  async function measure(tuneHere: TuneHere) {
    const seed = 1 + Math.min(...entrants.map((_, at) => speedups[at]?.length ?? 0));
    for (const [at, { options }] of entrants.entries()) {
      if (speedups[at]?.length === seed) continue;
      const { speedup } = await tuneHere({ ...options, seed });
      setSpeedups((all) => all.toSpliced(at, 1, [...(all[at] ?? []), speedup?.ratio ?? 1]));
    }
  }
  const rows = speedups.map((speedups, at) => ({ name: entrants[at]?.name ?? "", speedups }));
  return (
    <Live action="Race one seed" measure={measure}>
      {rows.length > 0 && <Table label="Live standings" rows={rows} columns={columns} />}
      <p class="hint">
        Each strategy really tunes the product, and scores its speed-up over the kernel that they all start
        from. That kernel is already good, and fewer than {FEWEST_SEEDS} seeds name no winner.
      </p>
    </Live>
  );
}
