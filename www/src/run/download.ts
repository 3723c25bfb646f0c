import { strToU8, zipSync } from "fflate";
import { type RecordingFormat, recording, type TuneResult } from "stormdrop";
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

export async function downloadRecording(run: SavedRun, format: RecordingFormat) {
  const text = await recording(await logOf(run).read(), format);
  offer(new File([text], `${run.name}.${format === "csv" ? "csv" : "t4.json"}`));
}

function offer(file: File) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  // Safari reads the address some time after the click.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
