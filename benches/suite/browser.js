// One Chromium, and a fresh page of the benchmark's code for each job.

import { join } from "node:path";
import { build } from "rolldown";
import { installBrowser } from "../../scripts/browser.js";
import { launchChromium } from "../../scripts/chromium.js";
import { root } from "../../scripts/run.js";
import { isolation, serve } from "../../scripts/serve.js";

/** @typedef {Awaited<ReturnType<typeof openBrowser>>} Browser */

/**
 * @param {{ device: string, threads: number }} backend
 * @param {Record<string, string>} [folders] More to serve, by their paths.
 */
export async function openBrowser({ device, threads }, folders) {
  installBrowser();
  const bundle = join(root, "benches/suite/dist");
  await build({
    input: join(root, "benches/suite/page/main.ts"),
    output: { dir: bundle },
    logLevel: "silent",
  });
  // Without these, Chromium refuses WebGPU for good after its GPU process has died a few times.
  const browser = await launchChromium([
    "--disable-domain-blocking-for-3d-apis",
    "--disable-gpu-process-crash-limit",
  ]);
  const server = await serve(
    {
      "/page/": bundle,
      "/pkg/": join(root, "pkg/dist"),
      "/onnxruntime/": join(root, "benches/node_modules/onnxruntime-web/dist"),
      "/tensorflow/": join(root, "benches/node_modules/@tensorflow/tfjs-backend-wasm/dist"),
      ...folders,
    },
    { headers: device === "wasm" && threads > 1 ? isolation : {} },
  );
  return {
    version: browser.version(),

    /**
     * @template T
     * @param {(page: import("@playwright/test").Page) => Promise<T>} job
     */
    async inPage(job) {
      const page = await browser.newPage();
      try {
        await page.goto(`${server.origin}/blank?device=${device}&threads=${threads}`);
        await page.evaluate('import("/page/main.js").then(() => {})');
        return await job(page);
      } finally {
        await page.close();
      }
    },

    async close() {
      server.close();
      await browser.close();
    },
  };
}
