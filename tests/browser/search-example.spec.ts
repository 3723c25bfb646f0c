// examples/search, built outside the checkout as its manual says, with the real model.

import { execSync, spawnSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { nativeBinary, root } from "../../scripts/run.js";
import { serve } from "../../scripts/serve.js";
import { expect, test } from "./fixtures.js";
import { button, status, withoutWebGpu } from "./page-helpers.js";

test("the search example finds passages by their meaning", async ({ page }, { outputDir: cwd }) => {
  test.setTimeout(20 * 60_000);
  cpSync(join(root, "examples/search"), cwd, {
    recursive: true,
    filter: (path) => !path.includes("node_modules"),
  });
  const download = spawnSync(process.execPath, ["download.js"], { cwd, encoding: "utf8" });
  test.skip(/cannot download|fetch failed/.test(download.stderr), "the model's download was refused");

  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_local)/.test(name),
  );
  const PATH = dirname(nativeBinary()) + delimiter + process.env.PATH;
  const env = { ...Object.fromEntries(inherited), PATH, STORMDROP_LOCKS: cwd, STORMDROP_PROBE_SECONDS: "60" };
  const shell = (command: string) => execSync(command, { cwd, env, stdio: "pipe" });
  shell(`npm pack --ignore-scripts "${root}"`);
  shell("npm install --prefer-offline --no-audit --no-fund ./stormdrop-*.tgz");
  // A short range has one bucket, and makes the app cut its passages.
  const [, command] =
    /`(stormdrop tune model_quantized.*?)`/.exec(readFileSync(join(root, "docs/install.md"), "utf8")) ?? [];
  shell(`${command?.replace("--time 5m", "--trials 0").replace("256", "7")} --limits default`);
  shell("npm run tune -- 5s 7");
  shell("npm run build");

  const site = await serve({ "/": join(cwd, "dist") });
  for (const [question, word] of [
    ["Where can I buy a loaf of something to eat?", "bakery"],
    ["What will the weather be like this evening?", "rain"],
  ] as const) {
    await page.goto(site.origin);
    await page.getByLabel("Question").fill(question);
    await button(page, "Search").click();
    await expect(page.getByRole("listitem").first()).toContainText(word);
    await withoutWebGpu(page);
  }
  await expect(status(page)).toHaveText("The nearest passage comes first.");
  site.close();
});
