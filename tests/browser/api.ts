import type { JSHandle, Page } from "@playwright/test";
import type * as stormdrop from "stormdrop";
import { test as base } from "./fixtures.js";

export { expect } from "@playwright/test";

export type Api = JSHandle<typeof stormdrop>;

/** Opens an empty page, and imports the built API into it with no bundler. */
export async function openApi(page: Page, url = "/pkg/index.js"): Promise<Api> {
  await page.goto("/blank");
  return page.evaluateHandle((url): Promise<typeof stormdrop> => import(url), url);
}

/** Runs a script in each of the page's later workers, before their own. */
export async function patchWorkers(page: Page, script: (() => void) | string) {
  await page.route("**/worker*.js", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, body: `(${script})();\n${await response.text()}` });
  });
}

/** Quick to tune on a software adapter. */
export const small = { workload: "matmul", sizes: { M: 16, N: 12, K: 7 } };

export const test = base.extend<{ api: Api }>({
  api: async ({ page }, use) => use(await openApi(page)),
});
