// `npm test` runs every check. An optional suite that this machine cannot run is named
// at the end, and is a failure where STORMDROP_NO_SKIPS is set, unless it needs a real GPU.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { buildAll } from "./builds.js";
import { installPackages, runPackage } from "./packages.js";
import { findProgram, main, root, run, runInBackground, targetFolder } from "./run.js";
import { testRust } from "./rust-tests.js";
import { installLinters } from "./toolchain.js";

/** @type {string[]} */
const skipped = [];

await main(async () => {
  await step("Packages", () => {
    installPackages();
    installLinters();
  });
  await step("Formatting and JavaScript lints", () => {
    run("cargo", ["fmt", "--all", "--check"]);
    runPackage("@biomejs/biome", ["check", "--error-on-warnings"]);
  });
  await step("Python lints and types", checkPython);
  await step("Build", buildAll);
  await step("Types", checkTypes);
  await step("Rust tests", () => testRust(skip));
  await step("Browser tests and Rust lints", async () => {
    // Imported late: it needs the packages.
    (await import("./browser.js")).installBrowser();
    // The browser tests often wait, and leave a core idle.
    const lints = runInBackground(process.execPath, ["scripts/clippy.js"]);
    const hasFirefox = findProgram("firefox-esr", "firefox");
    if (!hasFirefox) skip("lesson in Firefox", "neither firefox-esr nor firefox is on PATH");
    for (const project of ["timed", "untimed"])
      runPackage("@playwright/test", [
        "test",
        `--project=${project}`,
        ...(hasFirefox ? [] : ["--grep-invert=Firefox"]),
      ]);
    await lints;
  });
  console.log(
    skipped.length > 0 ? "\nAll passed, but these were skipped:" : "\nAll passed, and none was skipped.",
  );
  for (const suite of skipped) console.log(`- ${suite}`);
});

function checkTypes() {
  runPackage("typescript", []);
  if (existsSync(join(root, "benches/node_modules")))
    runPackage("typescript", ["--project", "benches/suite"]);
  else skip("type check of benches/suite", "its peers are not installed (npm ci --prefix benches)");
}

function checkPython() {
  if (!findProgram("ruff") || !findProgram("mypy"))
    return skip("checks of the Python", "ruff or mypy is not on PATH");
  const cache = `--cache-dir=${join(targetFolder, "python-cache")}`;
  for (const folder of ["benches/native", "tests/differential/generator"]) {
    run("ruff", ["format", "--check", cache, folder]);
    run("ruff", ["check", cache, folder]);
    run("mypy", ["--config-file=benches/native/mypy.ini", cache, folder]);
  }
}

/**
 * @param {string} title
 * @param {() => void | Promise<void>} body
 */
async function step(title, body) {
  console.log(`\n== ${title}`);
  const start = performance.now();
  await body();
  console.log(`== ${title}: done in ${((performance.now() - start) / 1000).toFixed(0)} s`);
}

/**
 * @param {string} suite
 * @param {string} reason
 * @param {{ needsGpu: boolean }} [options]
 */
function skip(suite, reason, options) {
  if (process.env.STORMDROP_NO_SKIPS && !options?.needsGpu)
    throw new Error(`the ${suite} may not be skipped, but ${reason}`);
  skipped.push(`${suite}: ${reason}`);
}
