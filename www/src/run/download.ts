import { strToU8, type Zippable, zipSync } from "fflate";
import { type Log, type RecordingFormat, recording, type TuneResult } from "stormdrop";
import { offer } from "../ui/files.js";
import type { SavedRun } from "./run.js";
import { logOf } from "./store.js";

export function downloadKernel(name: string, { files, weights }: TuneResult) {
  const entries: [string, Zippable[string]][] = Object.entries(files).map(([file, text]) => [
    file,
    strToU8(text),
  ]);
  // Weights hardly compress, and trying takes many seconds.
  if (weights) entries.push(["weights.bin", [weights, { level: 0 }]]);
  offer(new File([zipSync(Object.fromEntries(entries))], `${name}.zip`, { type: "application/zip" }));
}

/** As JSON Lines, which the command line takes for `--log` and `--prior`. */
export async function downloadLog(name: string, ...logs: Log[]) {
  const records = (await Promise.all(logs.map((log) => log.read()))).flat();
  const lines = records.map((record) => `${JSON.stringify(record)}\n`);
  offer(new File(lines, `${name}.jsonl`, { type: "application/jsonl" }));
}

export async function downloadRecording(run: SavedRun, format: RecordingFormat) {
  const text = await recording(await logOf(run).read(), format);
  offer(new File([text], `${run.name}.${format === "csv" ? "csv" : "t4.json"}`));
}
