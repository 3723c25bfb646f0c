// Runs as JSON Lines, which the command line takes for `--log` and `--prior`. docs/log.md has the format.

import { type Example, examples, inspect, type LogRecord } from "stormdrop";
import { type About, type LoggedRun, readLog } from "stormdrop/internal";
import { messageOf } from "../format.js";
import { kernelSummary, networkSummary } from "../run/outline.js";
import { hasTasks, type Run, runOf, type SavedRun } from "../run/run.js";
import { addRun, listRuns, logOf, newId } from "../run/store.js";
import { offer, readText, refuseMisfit, stemOf } from "../ui/files.js";

export async function downloadLog(name: string, runs: SavedRun[]) {
  async function linesOf(run: SavedRun) {
    const records = await logOf(run).read();
    const about = (at: number) => (at === records.length - 1 ? aboutOf(runOf(run, records)) : undefined);
    return records.map((record, at) => `${JSON.stringify({ ...record, run: run.id, about: about(at) })}\n`);
  }
  offer(
    new File((await Promise.all(runs.map(linesOf))).flat(), `${name}.jsonl`, { type: "application/jsonl" }),
  );
}

/** Logs get passed around, so this holds no text of a workload or a kernel. */
function aboutOf(run: Run): About {
  const { strategy, seed, trials, time, schedule, winograd } = run.options;
  const { signature, sizes, operations, tasks } = run.summary;
  const { result } = run;
  return {
    name: run.name,
    startedAt: run.startedAt,
    search: { strategy, seed, trials, time, schedule, winograd },
    network: hasTasks(run)
      ? { signature, sizes, operations, tasks: tasks.map((task) => ({ ...task, text: "" })) }
      : undefined,
    result: result && {
      stop: result.stop,
      best: result.best,
      defaultSeconds: result.defaultSeconds,
      speedup: result.speedup,
      tasks: result.tasks,
      buckets: result.buckets,
      generation: result.generation,
      throughput: result.throughput,
      check: result.check,
      randomWeights: result.randomWeights,
    },
  };
}

/** Counts the runs that it added, and those that were here already. A file with a fault adds none. */
export async function importLog(file: File): Promise<{ added: number; known: number }> {
  const [logged, builtIn, here] = await Promise.all([loggedRuns(file), examples(), listRuns()]);
  const counts = { added: 0, known: 0 };
  for (const entry of logged) {
    const { id = "", records } = entry;
    const twin = here.find((run) => run.id === id);
    if (twin && areSame(records, await logOf(twin).read())) {
      counts.known++;
      continue;
    }
    // Any other id could be the name of an app's log.
    const keepsId = !twin && /^\d+(-\d+){3}$/.test(id);
    await addRun({ ...(await describe(entry, file, builtIn)), id: keepsId ? id : newId() }, records);
    counts.added++;
  }
  return counts;
}

async function loggedRuns(file: File): Promise<LoggedRun[]> {
  await refuseMisfit(file);
  try {
    const runs = await readLog(await readText(file));
    if (runs.length === 0) throw new Error("it has no trial");
    return runs;
  } catch (cause) {
    throw new Error(`${file.name}: ${messageOf(cause)}`, { cause });
  }
}

function areSame(these: LogRecord[], those: LogRecord[]): boolean {
  const essence = (records: LogRecord[]) =>
    JSON.stringify(records.map(({ sourceHash, outcome }) => [sourceHash, outcome]));
  return essence(these) === essence(those);
}

/** A log does not hold its workload's text, so that is known only of a built-in one. */
async function describe(
  { records, about, example, isNetwork }: LoggedRun,
  file: File,
  builtIn: Example[],
): Promise<Omit<SavedRun, "id">> {
  const workload = builtIn.find(({ name }) => name === example)?.text ?? "";
  const outline = isNetwork ? { ...networkSummary(records), ...about?.network } : kernelSummary(records);
  return {
    name: about?.name ?? example ?? stemOf(file),
    startedAt: about?.startedAt ?? Date.now(),
    imported: file.name,
    summary: workload ? await inspect({ workload, sizes: outline.sizes }) : outline,
    options: { ...about?.search, workload },
    result: about?.result,
  };
}
