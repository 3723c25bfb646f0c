// The trials that a run begins with. Its log holds only those that count towards it.

import type { Hardware, LogRecord } from "stormdrop";
import { resumable, sourceOf } from "stormdrop/internal";
import { loaded } from "../ui/files.js";
import { hasTasks, isByHand, isNetwork, type Job, type SavedRun } from "./run.js";
import { addRun, listRuns, logOf, newId } from "./store.js";

/** The most earlier runs that a new one learns from. */
const MOST_PRIOR_RUNS = 24;

/** A network also goes on from the earlier trials of its tasks. */
export async function newRun(job: Job, hardware: Hardware | undefined, learns: boolean): Promise<SavedRun> {
  const alike = learns ? (await listRuns()).filter(({ summary }) => summary.kind === job.summary.kind) : [];
  const teachers = alike.slice(0, MOST_PRIOR_RUNS).map(({ id }) => id);
  const run = { ...job, id: newId(), startedAt: Date.now(), hardware, teachers };
  const earlier = isNetwork(job) ? await recordsOf(teachers.toReversed()) : [];
  await addRun(run, hardware && earlier.length > 0 ? await resumableRecords(job, hardware, earlier) : []);
  return run;
}

/** If some of its trials no longer hold, as after an update of the browser, it stays as it is and a new run takes over. */
export async function resumedRun(old: SavedRun, hardware: Hardware | undefined): Promise<SavedRun> {
  const records = await logOf(old).read();
  const kept = hardware ? await resumableRecords(old, hardware, records) : records;
  if (kept.length === records.length) return old;
  const { name, summary, options, teachers = [] } = old;
  const run = {
    name,
    summary,
    options,
    hardware,
    id: newId(),
    startedAt: Date.now(),
    teachers: [old.id, ...teachers],
  };
  await addRun(run, kept);
  return run;
}

/** Those of its teachers, less what it has taken over from them. A teacher that has been deleted has none. */
export const priorOf = ({ teachers = [] }: SavedRun, own: LogRecord[]) => recordsOf(teachers, own);

/** Networks' logs repeat one another's records, and each is given once. */
async function recordsOf(ids: string[], except: LogRecord[] = []): Promise<LogRecord[]> {
  const records = (await Promise.all(ids.map((id) => logOf({ id }).read()))).flat();
  const byText = new Map(records.map((record) => [JSON.stringify(record), record]));
  for (const record of except) byText.delete(JSON.stringify(record));
  return [...byText.values()];
}

async function resumableRecords(job: Job, hardware: Hardware, records: LogRecord[]): Promise<LogRecord[]> {
  const { tasks, sizes } = job.summary;
  const kernels = hasTasks(job)
    ? tasks.map(({ text, sizes }) => ({ workload: text, sizes }))
    : [{ ...(await loaded(job.options)), sizes }];
  return resumable({
    sources: await Promise.all(kernels.map(sourceOf)),
    isNetwork: isNetwork(job),
    hardware,
    winograd: job.options.winograd ?? isByHand(job),
    records,
  });
}
