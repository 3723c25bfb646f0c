// Measures every kernel of the lesson's space, and writes examples/lesson/NAME.csv and NAME.json.
// After `npm run build`: node scripts/lesson.js NAME [--device AGENT'S ADDRESS]. It resumes from its log.

import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { axes, first, matmul, scheduleOf } from "../examples/lesson/space.js";
import { explain, initSync } from "../pkg/generated/stormdrop.js";
import { launchChromium } from "./chromium.js";
import { main, root, targetFolder } from "./run.js";
import { serve } from "./serve.js";

/** @typedef {import("stormdrop").Schedule} Schedule */
/** @typedef {import("stormdrop").LogRecord} LogRecord */

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { device: { type: "string" } },
    allowPositionals: true,
  });
  const [name] = positionals;
  if (!name) throw new Error("name the recording, as in: node scripts/lesson.js swiftshader");
  mkdirSync(targetFolder, { recursive: true });
  const log = join(targetFolder, `lesson-${name}.jsonl`);
  const rows = [first, ...combinations().filter((row) => JSON.stringify(row) !== JSON.stringify(first))];
  // In no order, so that the machine's moods do not line up with an axis.
  const shuffled = rows.toSorted((a, b) => digest(a).localeCompare(digest(b)));
  const hardware = await measure(shuffled.map(scheduleOf), values.device, log);

  initSync({ module: readFileSync(join(root, "pkg/dist/stormdrop.wasm")) });
  /** Schedules with one source share a trial. @param {Schedule} schedule */
  const sourceOf = (schedule) => explain({ source: { ...matmul, files: {} }, hardware, schedule }).source;
  const outcomes = new Map(read(log).map(({ parameters, outcome }) => [sourceOf(parameters), outcome]));
  const lines = rows.flatMap((row) => {
    const outcome = outcomes.get(sourceOf(scheduleOf(row)));
    return outcome ? [[...Object.values(row), ...cellsOf(outcome)]] : [];
  });
  const table = [[...Object.keys(axes), "samples_ms", "failure"], ...lines];
  const stem = join(root, "examples/lesson", name);
  writeFileSync(`${stem}.csv`, table.map((cells) => `${cells.join(",")}\n`).join(""));
  writeFileSync(`${stem}.json`, `${JSON.stringify(hardware, null, 2)}\n`);
  console.log(`${lines.length} of ${rows.length} kernels fit ${hardware.name}`);
});

function combinations() {
  /** @type {Schedule[]} */
  let rows = [{}];
  for (const [name, values] of Object.entries(axes))
    rows = rows.flatMap((row) => values.map((value) => ({ ...row, [name]: value })));
  return rows;
}

/** @param {Schedule} row */
function digest(row) {
  return createHash("sha1").update(JSON.stringify(row)).digest("hex");
}

/** @param {string} log @returns {LogRecord[]} */
function read(log) {
  const lines = existsSync(log) ? readFileSync(log, "utf8").split("\n").filter(Boolean) : [];
  return lines.map((line) => JSON.parse(line));
}

/** @param {LogRecord["outcome"]} outcome */
function cellsOf(outcome) {
  if (outcome.status !== "timed") return ["", outcome.status === "failed" ? outcome.failure.kind : "crash"];
  return [
    outcome.samples.map((sample) => Number(((1e3 * sample) / outcome.drift).toPrecision(4))).join(";"),
    "",
  ];
}

/**
 * @param {Schedule[]} schedule
 * @param {string | undefined} device
 * @param {string} log
 * @returns {Promise<import("stormdrop").Hardware>}
 */
async function measure(schedule, device, log) {
  const [browser, server] = await Promise.all([launchChromium(), serve({ "/pkg/": join(root, "pkg/dist") })]);
  try {
    const page = await browser.newPage();
    await page.goto(`${server.origin}/blank`);
    await page.exposeFunction("read", () => read(log));
    await page.exposeFunction("append", (/** @type {LogRecord} */ record) =>
      appendFileSync(log, `${JSON.stringify(record)}\n`),
    );
    return await page.evaluate(
      async ({ api, ...options }) =>
        (await (await import(api)).tune({ ...options, log: globalThis, onEvent() {} })).hardware,
      { api: "/pkg/index.js", ...matmul, schedule, device },
    );
  } finally {
    server.close();
    await browser.close();
  }
}
