// The JS API under Node, on Dawn. NODE_PATH must lead to this folder's packages, which an app would have beside Stormdrop's.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { create, globals } from "webgpu";
import { describeDevice, load, requestDevice, tune } from "../../pkg/dist/index.js";

// Dawn keeps the process alive.
after(() => setImmediate(() => process.exit()));

test("a workload is tuned and checked, and its kernel runs on the caller's own Dawn", async () => {
  assert.match((await describeDevice()).driver, /^Dawn under Node/);
  const inputs = { x: new Float32Array(40).fill(2), W: new Float32Array(24 * 40).fill(0.5) };
  const result = await tune({ workload: "gemv", sizes: { N: 24, K: 40 }, trials: 6, inputs });
  assert.deepEqual([result.trials, result.failures, result.best.verdict], [6, {}, "passed"]);

  Object.assign(globalThis, globals);
  globalThis.gpu = create([]);
  const kernel = await load(result, await requestDevice(result, await gpu.requestAdapter()), { W: inputs.W });
  assert.deepEqual((await kernel.run({ x: inputs.x })).y, new Float32Array(24).fill(40));
});
