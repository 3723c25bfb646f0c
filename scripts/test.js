// `npm test` runs every check. An optional suite that this machine cannot run is named
// at the end, and is a failure where STORMDROP_NO_SKIPS is set, unless it needs a real GPU or ../shared.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { buildAll } from "./builds.js";
import { installPackages, programOf, runPackage } from "./packages.js";
import { testPython } from "./python-tests.js";
import { findProgram, main, root, run, runAside, targetFolder } from "./run.js";
import { buildForArm, buildRustTests, testRust } from "./rust-tests.js";
import { environmentFor, installLinters, wasmTarget } from "./toolchain.js";

/** @type {string[]} */
const skipped = [];
/** @type {string[]} */
const failed = [];

await main(async () => {
  installPackages();
  installLinters();
  await step("Formatting and JavaScript lints", () => {
    run("cargo", ["fmt", "--all", "--check"]);
    runPackage("@biomejs/biome", ["check", "--error-on-warnings"]);
  });
  await step("Python lints and types", checkPython);
  await buildAll();
  await step("Types", checkTypes);
  const programs = buildRustTests();
  // Browser tests often wait, and builds fill the gaps. The Rust tests keep every core busy by themselves.
  await Promise.all([
    step("Browser tests", testInBrowsers).then(() => step("Dawn tests", testOnDawn)),
    step("Build for ARM", buildForArm).then(() => step("Rust lints", lintRust)),
  ]);
  await step("Rust tests", () => testRust(programs, skip));
  await step("Python tests", () => testPython(skip));
  if (failed.length > 0) throw new Error(`these failed:\n${failed.join("\n")}`);
  console.log(
    skipped.length > 0 ? "\nAll passed, but these were skipped:" : "\nAll passed, and none was skipped.",
  );
  for (const suite of skipped) console.log(`- ${suite}`);
});

async function testInBrowsers() {
  // Imported late: it needs the packages.
  (await import("./browser.js")).installBrowser();
  const hasFirefox = findProgram("firefox-esr", "firefox");
  if (!hasFirefox) skip("lesson in Firefox", "neither firefox-esr nor firefox is on PATH");
  const filters = hasFirefox ? [] : ["--grep-invert=Firefox"];
  await runAside(process.execPath, [programOf("@playwright/test"), "test", ...filters]);
}

async function testOnDawn() {
  const driver = process.env.STORMDROP_DAWN_DRIVER;
  if (!driver) return skip("f16 tests on Dawn", "STORMDROP_DAWN_DRIVER names no Vulkan driver");
  if (!existsSync(join(root, "tests/dawn/node_modules")))
    return skip("f16 tests on Dawn", "it is not installed (npm ci --prefix tests/dawn)");
  const env = { ...process.env, VK_ICD_FILENAMES: driver, NODE_PATH: join(root, "tests/dawn/node_modules") };
  await runAside(process.execPath, ["--test", "tests/dawn/f16.test.js", "tests/dawn/api.test.js"], { env });
}

async function lintRust() {
  /** @type {(what: string[], env?: NodeJS.ProcessEnv) => Promise<void>} */
  const clippy = (what, env = process.env) =>
    runAside("cargo", ["clippy", "--locked", ...what, "--", "-D", "warnings"], { env, whenIdle: true });
  await clippy(["--workspace", "--all-targets"]);
  // In this profile the macros and build scripts are already built.
  await clippy(["--lib", "--target", wasmTarget, "--profile", "wasm"], environmentFor(wasmTarget));
}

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
  const sources = ["python/stormdrop", "benches/native", "tests/differential/generator"];
  run("ruff", ["format", "--check", cache, ...sources, "tests/python"]);
  run("ruff", ["check", cache, ...sources, "tests/python"]);
  for (const folder of sources) run("mypy", ["--config-file=benches/native/mypy.ini", cache, folder]);
}

/**
 * A failure does not keep the other steps from running.
 * @param {string} title
 * @param {() => void | Promise<void>} body
 */
async function step(title, body) {
  console.log(`\n== ${title}`);
  const start = performance.now();
  try {
    await body();
  } catch (error) {
    failed.push(`- ${title}: ${error instanceof Error ? error.message : error}`);
  }
  console.log(`== ${title}: ended after ${((performance.now() - start) / 1000).toFixed(0)} s`);
}

/** @type {import("./rust-tests.js").Skip} */
function skip(suite, reason, options) {
  if (process.env.STORMDROP_NO_SKIPS && !options?.isAllowedInCi)
    throw new Error(`the ${suite} may not be skipped, but ${reason}`);
  skipped.push(`${suite}: ${reason}`);
}
