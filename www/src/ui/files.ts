// Files that come from the user, and files for the user.

import { textOf } from "stormdrop/internal";

export const bytesOf = async (file: File) => new Uint8Array(await file.arrayBuffer());

/** Unpacks a gzipped file. */
export const readText = async (file: File) => textOf(await bytesOf(file));

/** As in `run` for run.jsonl.gz. */
export const stemOf = (file: File) => file.name.replace(/(\.\w+)?(\.gz)?$/i, "");

export function offer(file: File) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  // Safari reads the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

type Cell = string | number | undefined;

export function offerTable(name: string, rows: Record<string, Cell>[]) {
  const lines = [Object.keys(rows[0] ?? {}), ...rows.map(Object.values)];
  const text = lines.map((cells) => `${cells.map(written).join(",")}\n`);
  offer(new File(text, `${name}.csv`, { type: "text/csv" }));
}

function written(cell: Cell): string {
  if (typeof cell !== "string") return Number.isFinite(cell) ? String(Number(cell?.toPrecision(6))) : "";
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const text = /^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
