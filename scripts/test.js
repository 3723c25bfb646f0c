// `npm test` runs every check, quickest first. An optional suite that this machine cannot run is named
// at the end, and is a failure where STORMDROP_NO_SKIPS is set.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { buildAll } from "./builds.js";
import { installPackages, runPackage } from "./packages.js";
import { main, root, run } from "./run.js";
import { hasNativeAdapter, integrationTests } from "./rust-tests.js";
import { installLinters, wasmEnvironment, wasmTarget } from "./toolchain.js";

/** The files in tests/ that open no device. */
const deviceFreeTests = ["check", "indices", "language"];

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
  await step("Rust lints", lintRust);
  await step("Build", buildAll);
  await step("Types", checkTypes);
  await step("Rust tests", testRust);
  await step("Browser tests", async () => {
    // Imported late: it needs the packages.
    (await import("./browser.js")).installBrowser();
    runPackage("@playwright/test", ["test"]);
  });
  console.log(
    skipped.length > 0 ? "\nAll passed, but these were skipped:" : "\nAll passed, and none was skipped.",
  );
  for (const suite of skipped) console.log(`- ${suite}`);
});

function lintRust() {
  const strictly = ["--", "-D", "warnings"];
  run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", ...strictly]);
  // The binary and the files in tests/ are native only. The test profile adds the library's own tests.
  const wasm = ["clippy", "--locked", "--lib", "--profile", "test", "--target", wasmTarget];
  run("cargo", [...wasm, ...strictly], wasmEnvironment());
}

function checkTypes() {
  runPackage("typescript", []);
  if (existsSync(join(root, "benches/node_modules")))
    runPackage("typescript", ["--project", "benches/suite"]);
  else skip("type check of benches/suite", "its peers are not installed (npm ci --prefix benches)");
}

function testRust() {
  const test = ["test", "--locked", "--no-fail-fast"];
  if (hasNativeAdapter()) return run("cargo", test);
  const names = integrationTests();
  const needy = names.filter((name) => !deviceFreeTests.includes(name));
  skip(`native GPU tests (${needy.join(", ")})`, "there is no Vulkan, Metal or Direct3D 12 adapter");
  const runnable = names.filter((name) => !needy.includes(name)).map((name) => `--test=${name}`);
  run("cargo", [...test, "--lib", "--bins", ...runnable]);
  run("cargo", [...test, "--doc"]);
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
 */
function skip(suite, reason) {
  if (process.env.STORMDROP_NO_SKIPS) throw new Error(`the ${suite} may not be skipped, but ${reason}`);
  skipped.push(`${suite}: ${reason}`);
}
