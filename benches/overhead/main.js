// What tuning in the page costs besides its kernels: the search's time, main-thread stalls and memory.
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
const workload = "input A[16, 16], B[16, 16]\noutput C[i < 16, j < 16] = sum[k < 16](A[i, k] * B[k, j])";

await main(async () => {
  const { values } = parseArgs({
    options: { trials: { type: "string", default: "3000" }, seed: { type: "string", default: "1" } },
  });
  const wasmBytes = gzipSync(readFileSync(join(root, "pkg/dist/stormdrop.wasm"))).length;
  const browser = await launchChromium();
  const server = await serve({ "/": join(root, "www/dist") });
  try {
    const page = await browser.newPage();
    await page.goto(`${server.origin}/`);
    /** @param {string} name */
    const field = (name) => page.getByLabel(name, { exact: true });
    await field("M").waitFor();
    await page.getByRole("textbox", { name: "Workload text" }).fill(workload);
    await field("Trials").fill(values.trials);
    await field("Seed").fill(values.seed);
    const checkpoint = await checkpointPrinter(page, browser);
    const every = Math.ceil(Number(values.trials) / CHECKPOINTS);
    const [{ result, stall }] = await Promise.all([
      page.evaluate(watchTuning, { every, checkpoint }),
      page.getByRole("button", { name: "Tune", exact: true }).click(),
    ]);

    /** @param {number} seconds */
    const perTrial = (seconds) => `${((1000 * seconds) / result.trials).toFixed(2)} ms a trial`;
    console.log(`
Device: ${result.hardware.name}, ${result.hardware.driver}
Trials: ${result.trials}, stopped by ${result.stop}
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
 * Runs in the page, and resolves when its next tuning ends. The search waits to hear that each record is
 * stored, so a checkpoint that holds that word back finds the worker at rest.
 * @param {{ every: number, checkpoint: (trials: number) => Promise<void> }} setup
 * @returns {Promise<{ result: import("stormdrop").TuneResult, stall: number }>}
 */
function watchTuning({ every, checkpoint }) {
  let [stall, lastTick, trials, checked, watching] = [0, performance.now(), 0, 0, false];
  setInterval(() => {
    if (watching) stall = Math.max(stall, performance.now() - lastTick);
    lastTick = performance.now();
  }, 4);

  return new Promise((resolve, reject) => {
    const post = Worker.prototype.postMessage;
    /** @param {{ type: string }} message */
    Worker.prototype.postMessage = async function (message) {
      if (message.type === "tune") {
        watching = true;
        this.addEventListener("message", ({ data }) => {
          if (data.event?.type === "trial") trials++;
          if (data.type === "answer") resolve({ result: data.answer, stall });
          if (data.type === "fault") reject(new Error(JSON.stringify(data.fault)));
        });
      }
      if (message.type === "appended" && trials >= checked + every) {
        [watching, checked] = [false, trials];
        await checkpoint(trials);
        [watching, lastTick] = [true, performance.now()];
      }
      post.call(this, message);
    };
  });
}
