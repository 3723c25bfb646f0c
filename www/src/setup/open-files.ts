// The files that a user picks: a text for the editor with what it names, or a recording.

import { inspect, type Summary } from "stormdrop";
import { bytesOf, stemOf } from "../ui/files.js";
import type { Files } from "./analyse.js";

/** Too long for the editor, and nobody edits one. */
export interface Recording {
  name: string;
  bytes: Uint8Array;
  summary: Summary;
}

export interface Opened {
  recording?: Recording;
  text?: string;
  files: Files;
}

const RECORDING = /\.(csv|tsv|json|gz)$/i;
const TEMPLATE = /\.(wgsl|c|cu)$/i;
const WORKLOAD = /\.(drop|txt)$/i;

/** Rejects with the cause where a recording cannot be read. */
export async function openFiles(picked: File[]): Promise<Opened> {
  const first = (kind: RegExp) => picked.find(({ name }) => kind.test(name));
  const table = first(RECORDING);
  if (table) {
    const bytes = await bytesOf(table);
    const summary = await inspect({ workload: bytes });
    if (summary.kind !== "recording") throw new Error(`${table.name} is not a recording`);
    return { recording: { name: stemOf(table), bytes, summary }, files: {} };
  }
  const source = first(TEMPLATE) ?? first(WORKLOAD);
  const named = picked
    .filter((file) => file !== source)
    .map(async (file) => [file.name, await bytesOf(file)]);
  return { text: await source?.text(), files: Object.fromEntries(await Promise.all(named)) };
}
