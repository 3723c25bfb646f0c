// Whole networks, tuned in Chromium, against onnxruntime-web.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { main, root } from "../../scripts/run.js";
import { openBrowser } from "./browser.js";
import { backendOf, backendOptions } from "./options.js";
import { networksMarkdown } from "./report.js";
import { keepLog } from "./tuning.js";

const usage = `Usage: node benches/suite/networks.js MODEL.onnx... [--time 20m] [--seed 1] [--logs DIR] [--device wasm --threads N]

Needs \`npm run build\` and \`npm ci --prefix benches\`. Each model is one that benches/native/networks.py left in
its logs, with its inputs and its output in MODEL.json. A finished tuning is replayed, and an unfinished one resumes.`;

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      ...backendOptions,
      time: { type: "string", default: "20m" },
      seed: { type: "string", default: "1" },
      logs: { type: "string", default: join(root, "benches/suite/logs") },
    },
  });
  if (positionals.length === 0) throw new Error(usage);
  const rows = [];
  for (const file of positionals) {
    rows.push(await measure(resolve(file), values));
    console.error(networksMarkdown(rows.slice(-1)));
  }
  console.log(networksMarkdown(rows));
});

/**
 * @param {string} file
 * @param {{ time: string, seed: string, logs: string, device: string, threads: string }} settings
 * @returns {Promise<import("./report.js").Row>}
 */
async function measure(file, { time, seed, logs, ...chosen }) {
  const backend = backendOf(chosen);
  const workload = basename(file, ".onnx");
  const folder = join(logs, `${workload}-${time}-seed${seed}${backend.suffix}`);
  const finished = join(folder, "tuning.json");
  const browser = await openBrowser(backend, { "/models/": dirname(file) });
  const measuring = browser.inPage(async (page) => {
    const clock = await keepLog(page, folder);
    const saved = existsSync(finished) ? JSON.parse(readFileSync(finished, "utf8")) : undefined;
    const search = { seed: Number(seed), ...(saved ? { trials: saved.trials } : { time }) };
    const result = await page.evaluateHandle(({ workload, search }) => suite.tuneNetwork(workload, search), {
      workload,
      search,
    });
    const tuning = saved ?? { trials: await result.evaluate(({ trials }) => trials), seconds: clock() };
    writeFileSync(finished, JSON.stringify(tuning));
    const bytes = await result.evaluate(({ files }) => files["kernel.js"]?.length);
    console.error(`${workload}: kernel.js has ${bytes} bytes`);
    const outcomes = await result.evaluate(
      (result, workload) => suite.compareNetwork(workload, result),
      workload,
    );
    writeFileSync(join(folder, "outcomes.json"), JSON.stringify(outcomes, null, 2));
    return { workload, sizes: {}, tuning, outcomes };
  });
  return measuring.finally(browser.close);
}
