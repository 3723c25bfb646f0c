import { useMemo } from "preact/hooks";
import { count, percent, ratio } from "../format.js";
import type { Run } from "../run/run.js";
import { type Column, Table } from "../ui/Table.js";
import { type Effect, effectsOf } from "./decisions.js";

const LEAST_TRIALS = 12;

export function Effects({ run: { trials, live } }: { run: Run }) {
  const timed = trials.filter(({ seconds }) => seconds !== undefined).length;
  // A live run is fitted again whenever it has grown by a tenth.
  const stage = live ? Math.floor(Math.log(timed) / Math.log(1.1)) : trials;
  const { effects, explained } = useMemo(() => effectsOf(trials), [stage]);
  const [largest] = effects;
  if (timed < LEAST_TRIALS || !largest)
    return <p class="hint">This takes at least {LEAST_TRIALS} trials that worked.</p>;

  const columns: Column<Effect>[] = [
    { name: "Decision", isText: true, key: ({ name }) => name, show: ({ name }) => <code>{name}</code> },
    { name: "Best value", key: ({ best }) => best },
    { name: "Worst value", key: ({ worst }) => worst },
    {
      name: "Worst over best",
      isText: true,
      key: (effect) => effect.ratio,
      show: (effect) => (
        <span class="gauge" style={{ "--share": Math.log(effect.ratio) / Math.log(largest.ratio) }}>
          {ratio(effect.ratio)}
        </span>
      ),
    },
  ];
  return (
    <>
      <Table label="Effects of the decisions" rows={effects} columns={columns} />
      <p class="hint">
        From a fit in which each decision multiplies the time by a factor of its own. It accounts for{" "}
        {percent(explained)} of the variance of these {count(timed, "trial")}. It misses decisions that only
        pay together, and a search does not sample evenly, so take it as a guide.
      </p>
    </>
  );
}
