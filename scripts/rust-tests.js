// Which of the Rust tests there are, and whether this machine can run those that need a GPU.

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { outputOf, run } from "./run.js";

/** Any other failure of the command counts as an adapter, so that the tests run and show it. */
export function hasNativeAdapter() {
  // This builds the binary too. `cargo build` would compile wgpu a second time, with other features.
  run("cargo", ["test", "--locked", "--no-run"]);
  const out = mkdtempSync(join(tmpdir(), "stormdrop-"));
  const tune = ["tune", "gemv", "--size=N=4", "--size=K=4", "--trials=0", "--out", out];
  const { stderr } = spawnSync(join(metadata().target_directory, "debug/stormdrop"), tune, {
    encoding: "utf8",
  });
  rmSync(out, { recursive: true });
  return !stderr.includes("no WebGPU adapter");
}

/** The names of the test targets in tests/. */
export function integrationTests() {
  const targets = metadata().packages.flatMap(({ targets }) => targets);
  return targets.filter(({ kind }) => kind.includes("test")).map(({ name }) => name);
}

/** @returns {{ target_directory: string, packages: { targets: { name: string, kind: string[] }[] }[] }} */
function metadata() {
  return JSON.parse(outputOf("cargo", ["metadata", "--no-deps", "--format-version=1"]) ?? "");
}
