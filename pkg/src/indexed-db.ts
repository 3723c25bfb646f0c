// Logs in the browser's own storage.

import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import type { LogRecord } from "../generated/stormdrop.js";
import type { Log } from "./log.js";

export interface IndexedDbLog extends Log {
  /** Deletes this log's records, so that the next run starts afresh. */
  clear(): Promise<void>;
}

interface Schema extends DBSchema {
  records: { key: number; value: { log: string; record: LogRecord }; indexes: { log: string } };
}

/** The version of the stores. Each record carries that of its own format. */
const SCHEMA_VERSION = 1;

/** The log of this name, in this origin's IndexedDB. It is created by its first record. */
export function indexedDbLog(name = "default"): IndexedDbLog {
  if (typeof name !== "string") throw new TypeError("a log's name must be a string");
  return {
    read: () =>
      withDatabase(async (database) => {
        const entries = await database.getAllFromIndex("records", "log", name);
        return entries.map(({ record }) => record);
      }),
    append: (record) => appendAll(name, [record]),
    clear: () =>
      withDatabase(async (database) => {
        const { store, done } = database.transaction("records", "readwrite");
        const keys = store.index("log").getAllKeys(name);
        await Promise.all([keys.then((all) => Promise.all(all.map((key) => store.delete(key)))), done]);
      }),
  };
}

/** In one transaction, so all are stored or none. */
export function appendAll(log: string, records: LogRecord[]): Promise<void> {
  return withDatabase(async (database) => {
    const { store, done } = database.transaction("records", "readwrite", { durability: "strict" });
    await Promise.all([done, ...records.map(async (record) => store.add({ log, record }))]);
  });
}

/** No connection stays open, so none blocks another tab's upgrade or goes stale when site data is cleared. */
async function withDatabase<T>(use: (database: IDBPDatabase<Schema>) => Promise<T>): Promise<T> {
  const database = await openDB<Schema>("stormdrop", SCHEMA_VERSION, {
    upgrade: (created) =>
      created.createObjectStore("records", { autoIncrement: true }).createIndex("log", "log"),
  });
  try {
    return await use(database);
  } finally {
    database.close();
  }
}
