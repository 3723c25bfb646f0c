// The steps from source to pkg/dist and www/dist.

import { cpSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { installPackages, runPackage } from "./packages.js";
import { root, run, runAside, targetFolder } from "./run.js";
import { environmentFor, wasmTarget } from "./toolchain.js";

const generated = join(root, "pkg/generated");
const dist = join(root, "pkg/dist");

/** @param {"wasm" | "wasm-quick"} profile Cargo.toml says what each is for. */
export async function buildAll(profile = "wasm") {
  installPackages();
  await buildWasm(profile);
  await buildApi();
  runPackage("vite", ["build", "www", "--base=./", "--logLevel=warn"]);
  // Vite gathers the licences of bundled code, but not of fonts.
  for (const font of ["inter", "jetbrains-mono"]) {
    const licence = join(root, "node_modules/@fontsource-variable", font, "LICENSE");
    cpSync(licence, join(root, `www/dist/assets/${font}-LICENSE.txt`));
  }
}

/** @param {string} profile */
async function buildWasm(profile) {
  const bindgen = ["--locked", "--package", "bindgen", "--example", "bindgen"];
  // Only this build is a cdylib, so that native ones need not link a library that nothing loads.
  const library = [
    "--locked",
    "--lib",
    "--crate-type",
    "cdylib",
    "--target",
    wasmTarget,
    "--profile",
    profile,
  ];
  const glue = runAside("cargo", ["build", "--quiet", ...bindgen]);
  run("cargo", ["rustc", ...library], environmentFor(wasmTarget));
  await glue;
  run("cargo", [
    "run",
    "--quiet",
    ...bindgen,
    "--",
    join(targetFolder, wasmTarget, profile, "stormdrop.wasm"),
    generated,
  ]);
}

async function buildApi() {
  // Imported late: on a fresh clone it has only just been installed.
  const { build } = await import("rolldown");
  rmSync(dist, { recursive: true, force: true });
  // Each is one file with no imports, so that an app's bundler can copy the worker as a plain asset.
  for (const name of ["index", "internal", "worker"]) {
    await build({ input: join(root, `pkg/src/${name}.ts`), output: { file: join(dist, `${name}.js`) } });
  }
  cpSync(join(generated, "stormdrop_bg.wasm"), join(dist, "stormdrop.wasm"));

  runPackage("typescript", ["--project", "pkg"]);
  cpSync(join(generated, "stormdrop.d.ts"), join(dist, "types/pkg/generated/stormdrop.d.ts"));
  const libraries = ["float16", "disposable"].map((name) => `/// <reference lib="esnext.${name}" />\n`);
  writeFileSync(join(dist, "index.d.ts"), `${libraries.join("")}export * from "./types/pkg/src/index.js";\n`);
}
