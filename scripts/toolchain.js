// Finds or installs a Rust that can build for another target.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cacheFolder } from "./cache.js";
import { findProgram, outputOf, run } from "./run.js";

export const wasmTarget = "wasm32-unknown-unknown";

// conda-forge has these libraries for few versions, and each must match its compiler exactly.
const condaVersion = "1.94.0";
const condaPrefix = cacheFolder(`rust-${condaVersion}`);
const condaPrograms = join(condaPrefix, process.platform === "win32" ? "Library/bin" : "bin");

/**
 * The environment in which `cargo` has a target: rustup's if it can be had, else conda-forge's.
 * @param {string} target
 */
export function environmentFor(target) {
  if (hasTarget(target, process.env)) return process.env;
  const conda = withProgramsFirst(condaPrograms);
  if (hasTarget(target, conda)) return conda;

  console.log(`Adding Rust's ${target} target`);
  outputOf("rustup", ["target", "add", target]);
  if (hasTarget(target, process.env)) return process.env;

  const installer = findProgram("micromamba", "mamba", "conda");
  if (!installer) {
    throw new Error(
      `\`rustup target add ${target}\` failed. Run it to see why, or install micromamba, ` +
        "with which this script takes Rust from conda-forge.",
    );
  }
  console.log(
    `rustup could not add it, so Rust ${condaVersion} is installed from conda-forge in ${condaPrefix}`,
  );
  const packages = [`rust=${condaVersion}`, `rust-std-${target}=${condaVersion}`];
  run(installer, [
    existsSync(condaPrefix) ? "install" : "create",
    "-qy",
    "-p",
    condaPrefix,
    "--override-channels",
    "-c",
    "conda-forge",
    ...packages,
  ]);
  return conda;
}

/** rustup's minimal profile has neither. */
export function installLinters() {
  const missing = ["fmt", "clippy"].some((tool) => outputOf("cargo", [tool, "--version"]) === undefined);
  if (missing) run("rustup", ["component", "add", "rustfmt", "clippy"]);
}

/**
 * @param {string} target
 * @param {NodeJS.ProcessEnv} env
 */
function hasTarget(target, env) {
  const libraries = outputOf("rustc", ["--print", "target-libdir", "--target", target], env);
  return libraries !== undefined && existsSync(libraries);
}

/** @param {string} folder */
function withProgramsFirst(folder) {
  // Windows spells it Path, and a copy of the environment is case-sensitive.
  const name = Object.keys(process.env).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
  return { ...process.env, [name]: folder + delimiter + process.env.PATH };
}
