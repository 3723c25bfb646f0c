// A log from the command line or another browser, as one run for each of its workloads and devices.

import { examples, inspect, type LogRecord, type Summary } from "stormdrop";
import { type LoggedRun, readLog } from "stormdrop/internal";
import { messageOf } from "../format.js";
import { trialsOf } from "../run/logged-trials.js";
import { explainTrial, type Run } from "../run/run.js";
import { logOf, newId, saveRun } from "../run/store.js";
import { readText, stemOf } from "../ui/files.js";

export async function loggedRuns(file: File): Promise<LoggedRun[]> {
  try {
    const runs = await readLog(await readText(file));
    if (runs.length === 0) throw new Error("it has no trial");
    return runs;
  } catch (cause) {
    throw new Error(`${file.name}: ${messageOf(cause)}`, { cause });
  }
}

/** Resolves to the number of runs. A file with a fault adds none. */
export async function importLog(file: File): Promise<number> {
  const [logged, builtIn] = await Promise.all([loggedRuns(file), examples()]);
  for (const { records, example } of logged) {
    const run = await runOf(
      records,
      example ?? stemOf(file),
      builtIn.find(({ name }) => name === example)?.text,
    );
    await logOf(run).appendAll(records);
    await saveRun({ ...run, imported: file.name });
  }
  return logged.length;
}

/** A log does not hold its workload's text, so that is known only of a built-in one. */
async function runOf(records: LogRecord[], name: string, workload = ""): Promise<Run> {
  const last = records.at(-1) as LogRecord;
  const trials = trialsOf(records);
  const run: Run = {
    id: newId(),
    name,
    startedAt: Date.now(),
    summary: workload ? await inspect({ workload, sizes: last.workload.sizes }) : outlineOf(last, records),
    options: { workload, trials: trials.length },
    hardware: last.hardware,
    spent: trials.length,
    trials,
  };
  const [best] = trials.filter(({ seconds }) => seconds).sort((a, b) => (a.seconds ?? 0) - (b.seconds ?? 0));
  if (!best?.seconds) return run;
  const { number: trial, seconds, sketch, parameters } = best;
  const source = (await explainTrial(run, best).catch(() => undefined))?.source ?? "";
  return { ...run, leader: { type: "best", trial, seconds, sketch, parameters, source } };
}

function outlineOf(
  { workload: { signature, sizes }, hardware, sketch }: LogRecord,
  records: LogRecord[],
): Summary {
  const operations = records.find(({ features }) => features)?.features?.operations ?? 0;
  const kind = hardware.target === "recording" ? "recording" : sketch ? "workload" : "template";
  return {
    kind,
    signature,
    sizes,
    operations,
    tensors: [],
    parameters: {},
    tasks: [],
    randomWeights: 0,
    missingFiles: [],
    warnings: [],
  };
}
