// The JS API in each JavaScript engine that wasm kernels are tested on.

import { EventEmitter, once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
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

const call = (script: unknown, argument: unknown) =>
  `import("/pkg/internal.js").then((api) => (${script})(api, ${JSON.stringify(argument)}))`;

export const engines: Record<string, (browser: Browser, origin: string) => Promise<Engine>> = {
  async Chromium(browser, origin) {
    const page = await browser.newPage();
    await page.goto(`${origin}/blank`);
    return { run: (script, argument) => page.evaluate(call(script, argument)), close: () => page.close() };
  },

  // While Firefox is automated, a worker that starts another sometimes hangs. So the driver only opens the page, which
  // then posts each answer to a server, and gets its next script in reply.
  async Firefox(_, origin) {
    const posts = new EventEmitter();
    const server = createServer(async (request, response) =>
      posts.emit("post", response, await json(request)),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    const firefox = await puppeteer.launch({
      browser: "firefox",
      executablePath: findProgram("firefox-esr", "firefox"),
    });
    const page = await firefox.newPage();
    await page.goto(`${origin}/blank`);
    const first = once(posts, "post");
    await page.evaluate(`void (async (answer = {}) => {
      for (;;) {
        const reply = await fetch("http://127.0.0.1:${(server.address() as AddressInfo).port}", { method: "POST", body: JSON.stringify(answer) });
        answer = await eval(await reply.text()).then((value) => ({ value }), (error) => ({ error: String(error) }));
      }
    })()`);
    let waiting: ServerResponse = (await first)[0];
    await firefox.disconnect();
    return {
      async run(script, argument) {
        waiting.setHeader("access-control-allow-origin", origin).end(call(script, argument));
        const [response, { value, error }] = await once(posts, "post");
        waiting = response;
        if (error) throw new Error(error);
        return value;
      },
      async close() {
        firefox.process()?.kill();
        server.close().closeAllConnections();
      },
    };
  },

  async Node() {
    const api = await import(pathToFileURL(join(root, "pkg/dist/internal.js")).href);
    return { run: (script, argument) => script(api, argument), async close() {} };
  },
};
