// Logs in IndexedDB, which go on in memory once that fails.

import { type IndexedDbLog, indexedDbLog, type LogRecord } from "stormdrop";
import { appendAll } from "stormdrop/internal";
import { attempt } from "./attempt.js";

/** By the name of their log. They all come after its stored records. */
const unsaved = new Map<string, LogRecord[]>();

export interface KeptLog extends IndexedDbLog {
  appendAll(records: LogRecord[]): Promise<void>;
}

export function keptLog(name: string): KeptLog {
  const stored = indexedDbLog(name);
  async function keep(records: LogRecord[]) {
    if (!unsaved.has(name) && (await attempt(() => appendAll(name, records)))) return;
    const held = unsaved.get(name) ?? [];
    unsaved.set(name, held);
    for (const record of records) held.push(record);
  }
  return {
    read: async () => [...((await attempt(stored.read))?.value ?? []), ...(unsaved.get(name) ?? [])],
    append: (record) => keep([record]),
    appendAll: keep,
    async clear() {
      unsaved.delete(name);
      await attempt(stored.clear);
    },
  };
}
