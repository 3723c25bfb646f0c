// Generated WGSL through Chrome's compiler on an adapter that has f16, which Chromium's own software adapter lacks.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { create, globals } from "webgpu";
import * as wasm from "../../pkg/generated/stormdrop.js";

const read = (path) => readFileSync(new URL(path, import.meta.url));

// wgpu finds WebGPU only in a window or a worker.
Object.assign(globalThis, globals, { Window: Object });
const navigator = { gpu: create(["backend=vulkan"]), userAgent: "Dawn" };
Object.defineProperty(globalThis, "navigator", { value: navigator, configurable: true });
// Dawn's sets lack `values`, which wgpu calls.
globals.GPUSupportedFeatures.prototype.values = function () {
  return new Set(this).values();
};
wasm.initSync({ module: read("../../pkg/dist/stormdrop.wasm") });
// Dawn keeps the process alive.
after(() => setImmediate(() => process.exit()));

/** With every given float in f16, so that each kind of load, store and staging meets it. */
const inHalves = (text) => text.replace(/^(input|weight) .*/gm, (line) => line.replace(/\](?!:)/g, "]: f16"));

async function assertRight(workload, sizes, count, seed) {
  const checked = await wasm.checkSchedules({
    source: { workload, sizes },
    placement: { agents: [], wasm: false },
    count,
    seed,
  });
  assert.equal(checked.length, count, workload);
  assert.deepEqual(
    checked.filter(({ outcome }) => outcome !== "passed"),
    [],
    workload,
  );
}

test("the adapter has f16 and subgroups", async () => {
  const { f16, subgroupSize } = await wasm.describeDevice();
  assert(f16 && subgroupSize);
});

test("random workloads match the interpreter", async () => {
  const [first, last] = (process.env.STORMDROP_SEEDS ?? "0..8").split("..").map(Number);
  for (let seed = first; seed < last; seed++) {
    const workload = wasm.randomWorkload(seed);
    await assertRight(seed % 2 ? workload : inHalves(workload), {}, 2, seed);
  }
});

test("the examples match it in f16", async () => {
  const examples = wasm.examples().filter(({ text }) => !text.includes("//!"));
  for (const [seed, { text }] of examples.entries()) {
    const names = Object.keys(wasm.inspect({ workload: text, sizes: {} }).sizes);
    const sizes = Object.fromEntries(names.toReversed().map((name, at) => [name, [24, 13, 8, 3][at]]));
    await assertRight(inHalves(text).replace(/^(output \w+\[.*?\]) =/m, "$1: f16 ="), sizes, 2, seed);
  }
});

test("every type and function does", async () => {
  const workloads = String(read("../common/typed_workloads.txt")).split("\n\n");
  for (const [seed, workload] of workloads.entries()) await assertRight(workload, {}, 1, seed);
});
