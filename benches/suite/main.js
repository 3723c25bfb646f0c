// `npm run bench`: tuned kernels against onnxruntime-web, TensorFlow.js and jax-js, in one Chromium.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { buildAll } from "../../scripts/builds.js";
import { installPackages } from "../../scripts/packages.js";
import { main, root } from "../../scripts/run.js";
import { parseOptions, usage } from "./options.js";
import { COPYING, markdown, summary, TUNED, UNTUNED } from "./report.js";
import { savedTuning, tuneAndSave } from "./tuning.js";

/**
 * @typedef {ReturnType<typeof parseOptions>} Options
 * @typedef {import("./browser.js").Browser} Browser
 */

await main(async () => {
  const options = parseOptions();
  if (options.help) return console.log(usage);
  const tuning = options.only === undefined || options.only === "tune";
  installPackages();
  if (tuning && options.build) await buildAll();

  // Imported late: on a fresh clone its packages have only just been installed.
  const { openBrowser } = await import("./browser.js");
  const browser = await openBrowser(options);
  try {
    if (tuning) await tuneAll(browser, options);
    if (options.only !== "tune") await compareAll(browser, options);
  } finally {
    await browser.close();
  }
});

/**
 * @param {Browser} browser
 * @param {Options} options
 */
async function tuneAll(browser, options) {
  for (const task of options.tasks) {
    if (!savedTuning(task, options)) await tuneAndSave(browser, task, options);
    const saved = savedTuning(task, options);
    console.error(`${task.workload}: ${saved?.trials} trials in ${saved?.seconds.toFixed(0)} s`);
  }
}

/**
 * @param {Browser} browser
 * @param {Options} options
 */
async function compareAll(browser, options) {
  const jobs = options.tasks.map((task) => ({ task, ...kernelsFor(task, options) }));
  /** @type {import("./report.js").Results} */
  const results = {
    adapter: await browser.inPage((page) => page.evaluate(() => suite.adapter())),
    processor: `${cpus().length} cores of ${cpus()[0]?.model}`,
    versions: {
      Chromium: browser.version,
      "onnxruntime-web": versionOf("onnxruntime-web"),
      "TensorFlow.js": versionOf("@tensorflow/tfjs-backend-webgpu"),
      "jax-js": versionOf("@jax-js/jax"),
    },
    seed: options.seed,
    rows: [],
  };
  mkdirSync(options.logs, { recursive: true });
  for (const { task, tuning, scripts } of jobs) {
    const job = { task, scripts, seconds: options.seconds };
    const outcomes = await browser.inPage((page) =>
      page.evaluate(({ task, scripts, seconds }) => suite.compare(task, scripts, seconds), job),
    );
    const row = { ...task, tuning, outcomes };
    console.error(summary(row));
    results.rows.push(row);
    writeFileSync(join(options.logs, "results.json"), `${JSON.stringify(results, null, 2)}\n`);
    writeFileSync(join(options.logs, "results.md"), markdown(results));
  }
  console.log(markdown(results));
}

/**
 * @param {import("./page/main.js").Task} task
 * @param {Options} options
 * @returns {{ tuning?: import("./report.js").Row["tuning"], scripts: Record<string, string> }}
 */
function kernelsFor(task, options) {
  if (options.only === "peers") return { scripts: {} };
  const saved = savedTuning(task, options);
  if (!saved) throw new Error(`${options.logs} has no ${task.workload} for these sizes, trials and seed`);
  const { scripts, ...tuning } = saved;
  return {
    tuning,
    scripts: {
      [UNTUNED]: scripts.untuned,
      [TUNED]: scripts.tuned,
      ...(options.device === "wasm" && { [COPYING]: scripts.tuned }),
    },
  };
}

/**
 * @param {string} name
 * @returns {string}
 */
function versionOf(name) {
  return JSON.parse(readFileSync(join(root, "benches/node_modules", name, "package.json"), "utf8")).version;
}
