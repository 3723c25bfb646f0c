// What tuning costs besides its kernels: the search's time, main-thread stalls and memory.
// After `npm run build`: node benches/overhead/main.js [--trials 3000] [--seed 1]

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { launchChromium } from "../../scripts/chromium.js";
import { main, root } from "../../scripts/run.js";
import { serve } from "../../scripts/serve.js";
import { measureMemory } from "./memory.js";

const CHECKPOINTS = 10;
const problem = { workload: "matmul", sizes: { M: 32, N: 32, K: 32 } };

await main(async () => {
  const { values } = parseArgs({
    options: { trials: { type: "string", default: "3000" }, seed: { type: "string", default: "1" } },
  });
  const options = { ...problem, trials: Number(values.trials), seed: Number(values.seed) };
  const wasmBytes = gzipSync(readFileSync(join(root, "pkg/dist/stormdrop.wasm"))).length;
  const browser = await launchChromium();
  const server = await serve({ "/": join(root, "pkg/dist") });
  try {
    const page = await browser.newPage();
    await page.goto(`${server.origin}/blank`);
    const checkpoint = await checkpointPrinter(page, browser);
    const every = Math.ceil(options.trials / CHECKPOINTS);
    const { result, stall } = await page.evaluate(tuneWatched, {
      api: "/index.js",
      options,
      every,
      checkpoint,
    });

    /** @param {number} seconds */
    const perTrial = (seconds) => `${((1000 * seconds) / result.trials).toFixed(2)} ms a trial`;
    console.log(`
Device: ${result.hardware.name}, ${result.hardware.driver}
Trials: ${result.trials} of ${JSON.stringify(problem)}, stopped by ${result.stop}
Failed: ${JSON.stringify(result.failures)}
Search: ${perTrial(result.searchSeconds)}
Lowering: ${perTrial(result.loweringSeconds)}
Longest main-thread stall: ${stall.toFixed(0)} ms
Wasm: ${(wasmBytes / 1000).toFixed(0)} kB gzipped`);
  } finally {
    server.close();
    await browser.close();
  }
});

/**
 * Gives the page a function that prints one row of the memory table.
 * @param {import("@playwright/test").Page} page
 * @param {import("@playwright/test").Browser} browser
 * @returns {Promise<import("@playwright/test").JSHandle<(trials: number) => Promise<void>>>}
 */
async function checkpointPrinter(page, browser) {
  console.log("Memory after garbage collection, in MB\n");
  console.log("| Trials | Page heap | Worker heap | Wasm memory | Renderer RSS | GPU process RSS |");
  console.log("|---|---|---|---|---|---|");
  await page.exposeFunction("checkpoint", async (/** @type {number} */ trials) => {
    const { pageHeap, workerHeap, wasm, renderer, gpu } = await measureMemory(browser);
    const cells = [pageHeap, workerHeap, wasm, renderer, gpu].map((bytes) => (bytes / 1e6).toFixed(1));
    console.log(`| ${trials} | ${cells.join(" | ")} |`);
  });
  return page.evaluateHandle("checkpoint");
}

/**
 * Runs in the page. The search waits for its log, so a checkpoint there finds the worker at rest.
 * @param {{ api: string, options: import("stormdrop").TuneOptions, every: number,
 *   checkpoint: (trials: number) => Promise<void> }} setup
 */
async function tuneWatched({ api, options, every, checkpoint }) {
  /** @type {typeof import("stormdrop")} */
  const { tune, indexedDbLog } = await import(api);
  let [stall, lastTick, ended, watching] = [0, performance.now(), 0, true];
  const ticker = setInterval(() => {
    if (watching) stall = Math.max(stall, performance.now() - lastTick);
    lastTick = performance.now();
  }, 4);

  const stored = indexedDbLog();
  /** @param {import("stormdrop").LogRecord} record */
  async function append(record) {
    await stored.append(record);
    if (record.outcome.status === "started" || ++ended % every !== 0) return;
    watching = false;
    await checkpoint(ended);
    [watching, lastTick] = [true, performance.now()];
  }

  const result = await tune({ ...options, log: { read: stored.read, append } });
  clearInterval(ticker);
  return { result, stall };
}
