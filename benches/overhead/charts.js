// How quickly the page answers with a run of 10,000 trials, which it replays from a made-up table.
// After `npm run build`: node benches/overhead/charts.js

import { join } from "node:path";
import { launchChromium } from "../../scripts/chromium.js";
import { main, root } from "../../scripts/run.js";
import { serve } from "../../scripts/serve.js";

const TRIALS = 10_000;
const DECISIONS = 14;

await main(async () => {
  const [browser, server] = await Promise.all([launchChromium(), serve({ "/": join(root, "www/dist") })]);
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 1200 } });
    await page.goto(`${server.origin}/`);
    await page.getByRole("textbox", { name: "M", exact: true }).waitFor();
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "table.csv", mimeType: "", buffer: Buffer.from(table()) });
    await page.getByLabel("Parameters").waitFor();
    await page.getByLabel("Strategy").selectOption("grid");
    await page.getByRole("spinbutton", { name: "Trials" }).fill(String(TRIALS));
    const frames = await page.evaluateHandle(watchFrames);

    console.log("| While | Median frame, ms | Longest |\n|---|--:|--:|");
    /** @param {string} name @param {() => Promise<unknown>} action */
    async function report(name, action) {
      await frames.evaluate((gaps) => gaps.splice(0));
      await action();
      await page.waitForTimeout(200);
      const gaps = (await frames.jsonValue()).sort((a, b) => a - b);
      console.log(`| ${name} | ${gaps[gaps.length >> 1]?.toFixed(0)} | ${gaps.at(-1)?.toFixed(0)} |`);
    }
    await report("The trials arrive", async () => {
      await page.getByRole("button", { name: "Tune", exact: true }).click();
      await page.getByRole("button", { name: "Download log" }).waitFor({ timeout: 0 });
    });
    const { x = 0, y = 0, width = 0, height = 0 } = (await page.locator(".plot").boundingBox()) ?? {};
    await report("The pointer crosses the chart", async () => {
      await page.mouse.move(x, y + height / 2);
      await page.mouse.move(x + width, y + height / 2, { steps: 120 });
    });
    await report("The table is opened and sorted", async () => {
      await page.getByRole("radio", { name: "Trials and diff" }).check();
      await page.getByRole("button", { name: "Time", exact: true }).click();
    });
    await report("The decisions are fitted", () =>
      page.getByRole("radio", { name: "What mattered" }).check(),
    );
  } finally {
    server.close();
    await browser.close();
  }
});

/** Each decision is a bit of the row's number. */
function table() {
  const names = Array.from({ length: DECISIONS }, (_, bit) => `bit${bit}`);
  const row = (/** @type {number} */ at) => [
    ...names.map((_, bit) => (at >> bit) & 1),
    1.5 ** (3 * Math.sin(at) + (at & 3)),
  ];
  return [[...names, "time_ms"], ...Array.from({ length: TRIALS }, (_, at) => row(at))].join("\n");
}

/** Runs in the page. The list gains the milliseconds between each frame and the next. */
function watchFrames() {
  /** @type {number[]} */
  const gaps = [];
  let last = performance.now();
  requestAnimationFrame(function tick() {
    gaps.push(performance.now() - last);
    last = performance.now();
    requestAnimationFrame(tick);
  });
  return gaps;
}
