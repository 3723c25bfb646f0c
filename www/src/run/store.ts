// Runs in IndexedDB. Each has a log of its own, so a fresh start never touches an earlier run's trials.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import { indexedDbLog, type LogRecord } from "stormdrop";
import { trialsOf } from "./logged-trials.js";
import type { Run, SavedRun } from "./run.js";

interface Schema extends DBSchema {
  runs: { key: string; value: SavedRun };
}

const SCHEMA_VERSION = 1;

export const logOf = (run: SavedRun) => indexedDbLog(run.id);

/** A teacher that has been deleted has no records. */
export async function priorOf({ teachers = [] }: SavedRun): Promise<LogRecord[]> {
  return (await Promise.all(teachers.map((id) => indexedDbLog(id).read()))).flat();
}

/** Newest first. */
export async function listRuns(): Promise<SavedRun[]> {
  const runs = await withDatabase((database) => database.getAll("runs"));
  return runs.sort((a, b) => b.startedAt - a.startedAt);
}

export async function saveRun({ trials: _trials, live: _live, ...saved }: Run): Promise<void> {
  await withDatabase((database) => database.put("runs", saved));
}

export async function deleteRun(run: SavedRun): Promise<void> {
  await logOf(run).clear();
  await withDatabase((database) => database.delete("runs", run.id));
}

export async function withTrials(run: SavedRun): Promise<Run> {
  return { ...run, trials: trialsOf(await logOf(run).read()) };
}

async function withDatabase<T>(use: (database: IDBPDatabase<Schema>) => Promise<T>): Promise<T> {
  const database = await openDB<Schema>("stormdrop-page", SCHEMA_VERSION, {
    upgrade: (created) => created.createObjectStore("runs", { keyPath: "id" }),
  });
  return use(database).finally(() => database.close());
}
