import { join } from "node:path";
import { test as base } from "@playwright/test";
import { root } from "../../scripts/run.js";
import { serve } from "../../scripts/serve.js";

export { expect } from "@playwright/test";

/** Where the built page is served: under a prefix, as it may be when deployed. */
export const sitePath = "/some/prefix/";

/** Serves what `npm run build` left: the page, the JS API, and the wasm's own glue. */
export const test = base.extend<object, { origin: string }>({
  origin: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const server = await serve({
        [sitePath]: join(root, "www/dist"),
        "/pkg/": join(root, "pkg/dist"),
        "/generated/": join(root, "pkg/generated"),
      });
      await use(server.origin);
      server.close();
    },
    { scope: "worker" },
  ],
  baseURL: ({ origin }, use) => use(origin),
});
