// The lesson in the system's own Firefox, which Playwright cannot drive.

import puppeteer from "puppeteer-core";
import { findProgram } from "../../scripts/run.js";
import { expect, sitePath, test } from "./fixtures.js";

test("the lesson runs in Firefox", async ({ origin }) => {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: findProgram("firefox-esr", "firefox"),
  });
  try {
    const page = await browser.newPage();
    const faults: unknown[] = [];
    page.on("pageerror", (error) => faults.push(error));
    // biome-ignore lint/performance/useDomNodeTextContent: it is what is drawn that matters
    const text = () => page.$eval("main", (main) => main.innerText.replace(/\s+/g, " "));
    const shows = (pattern: RegExp) => expect.poll(text).toMatch(pattern);
    async function slide(position: number, key: "End" | "Home" | "ArrowRight") {
      await page.waitForSelector('.stage[aria-busy="false"]', { timeout: 0 });
      await (await page.$$("input[type=range]")).at(position)?.press(key);
    }
    const onward = () => page.click(".onward a");

    await page.setViewport({ width: 1280, height: 900 });
    await page.goto(`${origin}${sitePath}#learn`);
    await shows(/workgroups w0 < 32, w1 < 32.*@compute/);
    await slide(0, "ArrowRight");
    await shows(/Invocation: 2 × 1.*workgroups w0 < 16, w1 < 32/);
    await onward();
    await shows(/The landscape.*\d ms invalid/);
    await onward();
    await shows(/The raindrop lands on a kernel/);
    await slide(-1, "End");
    await shows(/no neighbour (is|proved) faster/i);
    await onward();
    await shows(/8 of them measured/);
    await slide(-1, "End");
    await shows(/The model's order 0\.[5-9].*after 73 trials/);
    await onward();
    await shows(/mean of \d+ seeds.*Storm, then raindrop \d+\.\d%/);
    await onward();
    await shows(/lavapipe's winner \d+%.*Warm, from lavapipe \d+\.\d%/);
    expect(faults).toEqual([]);
  } finally {
    await browser.close();
  }
});
