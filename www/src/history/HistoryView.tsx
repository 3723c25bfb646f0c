import { useEffect, useState } from "preact/hooks";
import { labelOf } from "../device/facts.js";
import { count, messageOf, ratio, time } from "../format.js";
import { downloadLog } from "../run/download.js";
import { bestSeconds, methodOf, type SavedRun, sizesOf } from "../run/run.js";
import { logOf } from "../run/store.js";
import type { Runs } from "../run/use-runs.js";
import { FilePicker } from "../ui/FilePicker.js";
import { Mistake } from "../ui/Mistake.js";
import { lineStyles } from "../ui/plotting.js";
import { type Column, Table } from "../ui/Table.js";
import { useDropped } from "../ui/use-dropped.js";
import { Comparison } from "./Comparison.js";
import { importLog } from "./import-log.js";

export function HistoryView({ runs }: { runs: Runs }) {
  const { saved, shown } = runs;
  const [ticked, setTicked] = useState<string[]>([]);
  const [news, setNews] = useState<{ said?: string; error?: string }>({});
  const compared = ticked.flatMap((id) => saved.filter((run) => run.id === id));
  const toggle = (id: string) =>
    setTicked(
      ticked.includes(id)
        ? ticked.filter((other) => other !== id)
        : [...ticked, id].slice(-lineStyles.length),
    );

  async function take(files: File[]) {
    let [added, error] = [0, ""];
    for (const file of files) {
      try {
        added += await importLog(file);
      } catch (cause) {
        error += `${messageOf(cause)}\n`;
      }
    }
    await runs.show(shown?.id);
    setNews({ said: added > 0 ? `Imported ${count(added, "run")}.` : undefined, error });
  }
  useDropped(take);
  // Another tab may have added some.
  useEffect(() => void runs.show(shown?.id), []);

  return (
    <>
      <section class="card" aria-label="History">
        <div class="heading">
          <div>
            <h2>Runs in this browser</h2>
            <p class="hint" role="status">
              {news.said}{" "}
              {saved.length > 0 ? `Tick up to ${lineStyles.length} to compare them.` : "There are none yet."}
            </p>
          </div>
          <div class="actions">
            <FilePicker label="Import logs…" title="From --log, or from another browser" onPick={take} />
            <button
              type="button"
              disabled={saved.length === 0}
              onClick={() => downloadLog("history", ...saved.toReversed().map(logOf))}
            >
              Export all
            </button>
          </div>
        </div>
        <Mistake>{news.error}</Mistake>
        {saved.length > 0 ? (
          <Table label="Runs" rows={saved} columns={columnsFor(runs, ticked, toggle)} />
        ) : (
          <p class="empty">
            <a href="#tune">Tune a kernel</a>, or drop a log here from <code>stormdrop tune --log</code>.
            Later runs learn from both.
          </p>
        )}
      </section>
      {compared.length > 0 && <Comparison runs={compared} />}
    </>
  );
}

function columnsFor(runs: Runs, ticked: string[], toggle: (id: string) => void): Column<SavedRun>[] {
  const open = (run: SavedRun) => runs.show(run.id).then(() => location.assign("#tune"));
  const isLive = (run: SavedRun) => runs.busy && run.id === runs.shown?.id;
  const device = ({ hardware }: SavedRun) => hardware && labelOf(hardware);
  return [
    {
      name: "Compare",
      isText: true,
      show: (run) => (
        <input
          type="checkbox"
          aria-label={`Compare ${run.name}`}
          checked={ticked.includes(run.id)}
          onChange={() => toggle(run.id)}
        />
      ),
    },
    {
      name: "Workload",
      isText: true,
      key: ({ name }) => name,
      show: (run) => (
        <>
          <button type="button" class="link" disabled={runs.busy && !isLive(run)} onClick={() => open(run)}>
            {run.name}
          </button>
          <small>{sizesOf(run)}</small>
        </>
      ),
    },
    { name: "Device", isText: true, key: device },
    { name: "Search", isText: true, key: methodOf },
    { name: "Trials", key: ({ spent }) => spent, show: (run) => (isLive(run) ? "running" : run.spent) },
    {
      name: "Best time",
      key: bestSeconds,
      show: (run) => (
        <>
          {run.leader ? time(bestSeconds(run) ?? 0) : "–"}
          {run.leader && !run.result && <small>provisional</small>}
        </>
      ),
    },
    {
      name: "Speed-up",
      key: ({ result }) => result?.speedup?.ratio,
      show: ({ result }) => (result?.speedup ? ratio(result.speedup.ratio) : "–"),
    },
    {
      name: "Added",
      key: ({ startedAt }) => startedAt,
      show: ({ startedAt }) =>
        new Date(startedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    },
    {
      name: "Log",
      show: (run) => (
        <>
          <button type="button" class="link" onClick={() => downloadLog(run.name, logOf(run))}>
            Export
          </button>{" "}
          <button type="button" class="link" disabled={isLive(run)} onClick={() => runs.remove(run)}>
            Delete
          </button>
        </>
      ),
    },
  ];
}
