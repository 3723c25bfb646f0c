// The JS API in each JavaScript engine that wasm kernels are tested on.

import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser } from "@playwright/test";
import puppeteer from "puppeteer-core";
import type * as internal from "stormdrop/internal";
import { findProgram, root } from "../../scripts/run.js";

/** Only its text reaches a browser, so it may use nothing outside itself. */
export type Script<Argument, Answer> = (api: typeof internal, argument: Argument) => Promise<Answer>;

export interface Engine {
  run<Argument, Answer>(script: Script<Argument, Answer>, argument: Argument): Promise<Answer>;
  close(): Promise<void>;
}

interface AnyPage {
  goto(url: string): Promise<unknown>;
  evaluate(text: string): Promise<unknown>;
}

async function inPage(page: AnyPage, origin: string, close: () => Promise<void>): Promise<Engine> {
  await page.goto(`${origin}/blank`);
  const call = (script: unknown, argument: unknown) =>
    page.evaluate(`import("/pkg/internal.js").then((api) => (${script})(api, ${JSON.stringify(argument)}))`);
  return { run: call as Engine["run"], close };
}

export const engines: Record<string, (browser: Browser, origin: string) => Promise<Engine>> = {
  async Chromium(browser, origin) {
    const page = await browser.newPage();
    return inPage(page, origin, () => page.close());
  },

  async Firefox(_, origin) {
    const executablePath = findProgram("firefox-esr", "firefox");
    const firefox = await puppeteer.launch({ browser: "firefox", executablePath });
    return inPage(await firefox.newPage(), origin, () => firefox.close());
  },

  async Node() {
    const api = await import(pathToFileURL(join(root, "pkg/dist/internal.js")).href);
    return { run: (script, argument) => script(api, argument), async close() {} };
  },
};
