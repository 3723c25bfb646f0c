// Runs in IndexedDB. Each has a log of its own, so a fresh start never touches an earlier run's trials.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import type { LogRecord } from "stormdrop";
import { attempt } from "../storage/attempt.js";
import { keptLog } from "../storage/kept-log.js";
import { trialsOf } from "./logged-trials.js";
import type { Run, SavedRun } from "./run.js";

interface Schema extends DBSchema {
  runs: { key: string; value: SavedRun };
}

const SCHEMA_VERSION = 1;

/** Those that the storage refused, by id. */
const unsaved = new Map<string, SavedRun>();

export const logOf = (run: SavedRun) => keptLog(run.id);

/** `randomUUID` is missing where the page is not served securely. */
export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A teacher that has been deleted has no records. */
export async function priorOf({ teachers = [] }: SavedRun): Promise<LogRecord[]> {
  return (await Promise.all(teachers.map((id) => keptLog(id).read()))).flat();
}

/** Newest first. */
export async function listRuns(): Promise<SavedRun[]> {
  const stored = (await withDatabase((database) => database.getAll("runs")))?.value ?? [];
  const runs = [...stored.filter(({ id }) => !unsaved.has(id)), ...unsaved.values()];
  return runs.sort((a, b) => b.startedAt - a.startedAt);
}

export async function saveRun({ trials, live: _live, ...rest }: Run): Promise<void> {
  const saved = { ...rest, spent: trials.length };
  if (await withDatabase((database) => database.put("runs", saved))) unsaved.delete(saved.id);
  else unsaved.set(saved.id, saved);
}

export async function deleteRun(run: SavedRun): Promise<void> {
  await logOf(run).clear();
  unsaved.delete(run.id);
  await withDatabase((database) => database.delete("runs", run.id));
}

export async function withTrials(run: SavedRun): Promise<Run> {
  return { ...run, trials: trialsOf(await logOf(run).read()) };
}

function withDatabase<T>(use: (database: IDBPDatabase<Schema>) => Promise<T>) {
  return attempt(async () => {
    const database = await openDB<Schema>("stormdrop-page", SCHEMA_VERSION, {
      upgrade: (created) => created.createObjectStore("runs", { keyPath: "id" }),
    });
    return use(database).finally(() => database.close());
  });
}
