// Runs the Rust tests that this machine can, and names the rest.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { findProgram, nativeBinary, outputOf, root, run, runTogether } from "./run.js";
import { environmentFor } from "./toolchain.js";

/** The files in tests/ that open a WebGPU adapter. */
const adapterTests = ["cli", "device", "lowering", "recipes", "templates"];
/** Those of them that time kernels, which a busy machine could make seem hopeless. */
const timedTests = ["cli", "device", "recipes", "templates"];
/** Parts of the names of the tests in tests/native that only check kernels. */
const nativeProperties = ["random_workloads", "awkward", "with_clang"];
const armTarget = "aarch64-unknown-linux-gnu";
const isLinux = process.platform === "linux";

/** @param {(suite: string, reason: string, options?: { needsGpu: boolean }) => void} skip */
export async function testRust(skip) {
  // This builds the binary too. `cargo build` would compile wgpu a second time, with other features.
  run("cargo", ["test", "--locked", "--no-run"]);
  /** @type {{ id: string, unavailable?: string }[]} */
  const devices = JSON.parse(outputOf(nativeBinary(), ["devices", "--json"]) ?? "");
  /** @param {string} device */
  const lack = (device) => devices.find(({ id }) => id === device)?.unavailable;

  // The ignored tests of tests/native, by the start of their names, and what each lacks here.
  const lacks = {
    "cpu::with_clang": missing("clang"),
    "arm::": missing("qemu-aarch64", "aarch64-linux-gnu-gcc"),
    "cuda::": isLinux ? missing("g++") : "the shim needs Linux",
    "nvrtc::": hasNvrtc() ? undefined : "libnvrtc is not in a folder of LD_LIBRARY_PATH",
    "slurm::": missing("srun") ?? (existsSync("/usr/sbin/slurmctld") ? undefined : "slurmctld is missing"),
    "gpu::": lack("cuda"),
  };
  const filters = Object.entries(lacks).flatMap(([name, reason]) => {
    if (reason) skip(`${name} tests`, reason, { needsGpu: name === "gpu::" });
    return reason ? [`--skip=${name}`] : [];
  });
  if (!lacks["arm::"]) buildForArm();

  const noAdapter = lack("webgpu");
  if (noAdapter) skip(`native WebGPU tests (${adapterTests.join(", ")})`, noAdapter);
  const noData = !existsSync(join(root, "../shared/data"));
  if (noData) skip("tests on published models", "there is no ../shared/data");
  const others = readdirSync(join(root, "tests"))
    .filter((name) => name.endsWith(".rs"))
    .map((name) => name.replace(".rs", ""))
    .filter((name) => !(noAdapter && adapterTests.includes(name)) && !(noData && name === "published"));
  const cargo = ["test", "--locked", "--no-fail-fast"];
  const harness = ["--", "--include-ignored", ...filters];
  const targets = (/** @type {boolean} */ timed) =>
    others.filter((name) => timedTests.includes(name) === timed).map((name) => `--test=${name}`);
  // The native properties wait for one another's workers, which leaves room for other tests that time nothing.
  await runTogether("cargo", [
    [...cargo, "--test=native", ...harness, ...nativeProperties],
    [...cargo, "--lib", ...targets(false), ...harness],
  ]);
  run("cargo", [...cargo, "--test=native", ...harness, ...nativeProperties.map((name) => `--skip=${name}`)]);
  if (!noAdapter) run("cargo", [...cargo, ...targets(true), ...harness]);
}

/** @param {...string} programs */
function missing(...programs) {
  const absent = programs.find((program) => !findProgram(program));
  return absent && `${absent} is not on PATH`;
}

function hasNvrtc() {
  const folders = (process.env.LD_LIBRARY_PATH ?? "").split(":").filter(existsSync);
  return folders.some((folder) => readdirSync(folder).some((name) => name.startsWith("libnvrtc.so")));
}

/** The libraries hardly run under the emulator, so they are not optimised. */
function buildForArm() {
  const env = {
    ...environmentFor(armTarget),
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER: "aarch64-linux-gnu-gcc",
  };
  run(
    "cargo",
    ["build", "--locked", "--bins", "--target", armTarget, '--config=profile.dev.package."*".opt-level=0'],
    env,
  );
}
