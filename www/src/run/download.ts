import { strToU8, zipSync } from "fflate";
import type { TuneResult } from "stormdrop";
import type { SavedRun } from "./run.js";
import { logOf } from "./store.js";

export function downloadKernel(name: string, { files }: TuneResult) {
  const entries = Object.entries(files).map(([file, text]) => [file, strToU8(text)]);
  offer(new File([zipSync(Object.fromEntries(entries))], `${name}.zip`, { type: "application/zip" }));
}

/** As JSON Lines, which the command line takes for `--log` and `--prior`. */
export async function downloadLog(run: SavedRun) {
  const records = await logOf(run).read();
  const lines = records.map((record) => `${JSON.stringify(record)}\n`);
  offer(new File(lines, `${run.name}.jsonl`, { type: "application/jsonl" }));
}

function offer(file: File) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  // Safari reads the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
