// Tunes a workload in the browser, keeping its log and its result in files so that it can resume.

import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/**
 * @typedef {import("./page/main.js").Task} Task
 * @typedef {{ logs: string, strategy: import("stormdrop").Strategy, trials: number, seed: number, suffix: string }} Settings
 *
 * @typedef {object} Tuned
 * @property {number} trials
 * @property {number} seconds The wall-clock time of tuning, over all resumptions.
 * @property {import("stormdrop").Schedule} schedule
 * @property {{ tuned: string, untuned: string }} scripts Each is the text of a kernel.js.
 */

/** How often in a row a tuning may fail without logging anything before it is given up. */
const FRUITLESS_ATTEMPTS = 3;

/**
 * The result of a finished tuning, if there is one.
 * @param {Task} task
 * @param {Settings} settings
 * @returns {Tuned | undefined}
 */
export function savedTuning(task, settings) {
  const file = join(folderOf(task, settings), "result.json");
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
}

/**
 * @param {import("./browser.js").Browser} browser
 * @param {Task} task
 * @param {Settings} settings
 */
export async function tuneAndSave(browser, task, settings) {
  const folder = folderOf(task, settings);
  const options = { ...task, strategy: settings.strategy, trials: settings.trials, seed: settings.seed };
  let fruitless = 0;

  /** @param {import("@playwright/test").Page} page */
  async function attempt(page) {
    const clock = await keepLog(page, folder, () => {
      fruitless = 0;
    });
    const tuned = await page.evaluate((options) => suite.tuneWithLog(options), options);
    const seconds = clock();
    if (tuned.stop === "device-lost") throw new Error("the device was lost and could not be replaced");
    const untuned = await page.evaluate((options) => suite.tune(options), { ...task, trials: 0 });
    /** @type {Tuned} */
    const result = {
      trials: tuned.trials,
      seconds,
      schedule: tuned.best.parameters,
      scripts: { tuned: scriptOf(tuned), untuned: scriptOf(untuned) },
    };
    writeFileSync(join(folder, "result.partial"), JSON.stringify(result));
    renameSync(join(folder, "result.partial"), join(folder, "result.json"));
  }

  for (;;) {
    try {
      return await browser.inPage(attempt);
    } catch (error) {
      if (++fruitless >= FRUITLESS_ATTEMPTS) throw error;
      console.error(`${task.workload}: resuming in a new page after: ${error}`);
    }
  }
}

/**
 * Keeps a page's log in a folder. The result gives the seconds spent so far, over all resumptions.
 * @param {import("@playwright/test").Page} page
 * @param {string} folder
 * @param {() => void} [onRecord]
 */
export async function keepLog(page, folder, onRecord) {
  mkdirSync(folder, { recursive: true });
  const [log, clock] = [join(folder, "log.jsonl"), join(folder, "seconds.jsonl")];
  let since = performance.now();
  function countTime() {
    const now = performance.now();
    appendLine(clock, (now - since) / 1000);
    since = now;
  }
  await page.exposeFunction("readLog", () => readLines(log));
  await page.exposeFunction("appendToLog", (/** @type {unknown} */ record) => {
    appendLine(log, record);
    countTime();
    onRecord?.();
  });
  return () => {
    countTime();
    return readLines(clock).reduce((/** @type {number} */ total, each) => total + Number(each), 0);
  };
}

/**
 * @param {Task} task
 * @param {Settings} settings
 */
function folderOf({ workload, sizes }, { logs, strategy, trials, seed, suffix }) {
  return join(
    logs,
    `${workload}-${Object.values(sizes).join("x")}-${strategy}${trials}-seed${seed}${suffix}`,
  );
}

/** @param {import("stormdrop").TuneResult} result */
function scriptOf({ files }) {
  const script = files["kernel.js"];
  if (!script) throw new Error("the result has no kernel.js");
  return script;
}

/**
 * @param {string} file
 * @param {unknown} value
 */
function appendLine(file, value) {
  appendFileSync(file, `${JSON.stringify(value)}\n`);
}

/**
 * Cuts off a last line that an interruption left torn, so that the next starts on a line of its own.
 * @param {string} file
 * @returns {unknown[]}
 */
function readLines(file) {
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
  if (lines.pop()) writeFileSync(file, lines.map((line) => `${line}\n`).join(""));
  return lines.map((line) => JSON.parse(line));
}
