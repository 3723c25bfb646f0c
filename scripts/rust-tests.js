// Runs the Rust tests that this machine can, and names the rest.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { findProgram, nativeBinary, outputOf, root, run, runAside, runInBackground } from "./run.js";
import { environmentFor } from "./toolchain.js";

/** The files in tests/ that open a WebGPU adapter. */
const adapterTests = ["cli", "device", "formats", "lowering", "recipes", "templates"];
/** Those of them that time kernels, which a busy machine could make seem hopeless. */
const timedTests = ["cli", "device", "recipes", "templates"];
/** Parts of the names of the tests in tests/native that need no quiet machine. Nor do those of ARM. */
const untimedNative = ["random_workloads", "awkward", "with_clang"];
const armTarget = "aarch64-unknown-linux-gnu";
const isLinux = process.platform === "linux";

/** @param {(suite: string, reason: string, options?: { needsGpu: boolean }) => void} skip */
export async function testRust(skip) {
  const programs = buildTests();
  /** @type {{ id: string, unavailable?: string }[]} */
  const devices = JSON.parse(outputOf(nativeBinary(), ["devices", "--json"]) ?? "");
  /** @param {string} device */
  const lack = (device) => devices.find(({ id }) => id === device)?.unavailable;
  const noAdapter = lack("webgpu");

  // The ignored tests of tests/native, by the start of their names, and what each lacks here.
  const lacks = {
    "cpu::with_clang": missing("clang"),
    "arm::": missing("qemu-aarch64", "aarch64-linux-gnu-gcc"),
    "cuda::": isLinux ? missing("g++") : "the shim needs Linux",
    "manual::": noAdapter,
    "nvrtc::": hasNvrtc() ? undefined : "libnvrtc is not in a folder of LD_LIBRARY_PATH",
    "slurm::": missing("srun") ?? (existsSync("/usr/sbin/slurmctld") ? undefined : "slurmctld is missing"),
    "gpu::": lack("cuda"),
  };
  const filters = Object.entries(lacks).flatMap(([name, reason]) => {
    if (reason) skip(`${name} tests`, reason, { needsGpu: name === "gpu::" });
    return reason ? [`--skip=${name}`] : [];
  });
  if (noAdapter) skip(`native WebGPU tests (${adapterTests.join(", ")})`, noAdapter);
  const noData = !existsSync(join(root, "../shared/data"));
  if (noData) skip("tests on published models", "there is no ../shared/data");
  const noDifferential = noAdapter ?? lack("cpu") ?? missingOnnxRuntime();
  if (noDifferential) skip("differential test against ONNX Runtime", noDifferential);
  const leftOut = [
    "native",
    ...(noAdapter ? adapterTests : []),
    ...(noData ? ["published"] : []),
    ...(noDifferential ? ["differential"] : []),
  ];
  const others = [...programs.keys()].filter((name) => !leftOut.includes(name));

  /** @type {unknown[]} */
  const failures = [];
  /** @param {string[]} names @param {string[]} [args] */
  async function test(names, args = []) {
    for (const name of names) {
      console.log(`\nRust tests: ${name}`);
      await runAside(programs.get(name) ?? name, ["--include-ignored", ...filters, ...args]).catch((error) =>
        failures.push(error),
      );
    }
  }
  // The timed tests often wait, and the build for ARM takes only the time that they leave.
  const building = lacks["arm::"] ? undefined : buildForArm().catch((error) => failures.push(error));
  await test(
    ["native"],
    [...untimedNative, "arm::"].map((name) => `--skip=${name}`),
  );
  await test(others.filter((name) => timedTests.includes(name)));
  await test(others.filter((name) => !timedTests.includes(name)));
  await Promise.all([
    test(["native"], [...untimedNative, "--skip=arm::"]),
    building?.then(() => test(["native"], ["arm::"])),
  ]);
  if (failures.length > 0) throw failures[0];
}

/**
 * The test programs by name. They are run directly, since cargo would wait for a build in the background.
 * This builds the binary too.
 * @returns {Map<string, string>}
 */
function buildTests() {
  const build = ["test", "--locked", "--no-run"];
  run("cargo", build);
  const messages = (outputOf("cargo", [...build, "--message-format=json"]) ?? "")
    .split("\n")
    .map((line) => JSON.parse(line));
  const tests = messages.filter(({ profile, target }) => profile?.test && !target.kind.includes("bin"));
  return new Map(tests.map(({ target, executable }) => [target.name, executable]));
}

/** @param {...string} programs */
function missing(...programs) {
  const absent = programs.find((program) => !findProgram(program));
  return absent && `${absent} is not on PATH`;
}

function missingOnnxRuntime() {
  const python = process.env.PYTHON ?? "python3";
  if (outputOf(python, ["-c", "import onnx, onnxruntime; print('found')"])) return undefined;
  return `${python} lacks the packages of tests/differential/requirements.txt`;
}

function hasNvrtc() {
  const folders = (process.env.LD_LIBRARY_PATH ?? "").split(":").filter(existsSync);
  return folders.some((folder) => readdirSync(folder).some((name) => name.startsWith("libnvrtc.so")));
}

function buildForArm() {
  const env = {
    ...environmentFor(armTarget),
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER: "aarch64-linux-gnu-gcc",
  };
  return runInBackground("cargo", ["build", "--locked", "--bins", "--target", armTarget], env);
}
