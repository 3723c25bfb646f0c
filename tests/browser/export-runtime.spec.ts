// The exports' runtime on a program written by hand, which can have needs that no tuning here would.

import { join } from "node:path";
import type { JSHandle } from "@playwright/test";
import { root } from "../../scripts/run.js";
import type { Launch, Manifest, Tensor, Tensors } from "../../src/emit/runtime/tensors.js";
import type * as runtime from "../../src/emit/runtime/webgpu.js";
import { deviceDescriptorFor } from "../../src/emit/runtime/webgpu.js";
import { test as base, expect } from "./fixtures.js";

// y = x * w for three f16 values, by way of a prepared copy of w. It needs no f16 feature.
const source = `
  @group(0) @binding(0) var<storage, read> halves: array<u32>;
  @group(0) @binding(1) var<storage, read_write> wide: array<vec2f>;
  @group(0) @binding(2) var<storage, read_write> products: array<u32>;
  @compute @workgroup_size(2) fn widen(@builtin(local_invocation_index) i: u32) {
    wide[i] = unpack2x16float(halves[i]);
  }
  @compute @workgroup_size(2) fn multiply(@builtin(local_invocation_index) i: u32) {
    products[i] = pack2x16float(unpack2x16float(halves[i]) * wide[i]);
  }`;

const halves = (name: string, role: Tensor["role"]): Tensor => ({
  name,
  role,
  dtype: "f16",
  shape: [3],
  bytes: 8,
});

function launch(entry: string, bindings: number[]): Launch {
  return { entry, bindings, workgroups: [1, 1, 1], invocations: 2, workgroupBytes: 0 };
}

const manifest: Manifest = {
  format: 1,
  sizes: {},
  needsF16: false,
  needsSubgroupSize: null,
  tensors: [
    halves("x", "input"),
    halves("w", "weight"),
    halves("y", "output"),
    { name: "wide", role: "temporary", dtype: "f32", shape: [4], bytes: 16 },
  ],
  prepare: [launch("widen", [1, 3])],
  launches: [launch("multiply", [0, 3, 2])],
};

interface Rig {
  device: GPUDevice;
  kernel: runtime.Kernel;
  create(changes: Partial<Manifest>, weights?: Tensors): Promise<runtime.Kernel>;
}

const test = base.extend<{ rig: JSHandle<Rig> }>({
  async rig({ page }, use) {
    await page.route("**/runtime/*.js", (route) =>
      route.fulfill({ path: join(root, "src/emit", new URL(route.request().url()).pathname) }),
    );
    await page.goto("/blank");
    const rig = await page.evaluateHandle(
      async ({ url, manifest, source }) => {
        const { createKernel }: typeof runtime = await import(url);
        const adapter = await navigator.gpu.requestAdapter();
        if (!adapter) throw new Error("no adapter");
        const device = await adapter.requestDevice({ requiredFeatures: ["subgroups"] });
        const create: Rig["create"] = (changes, weights = { w: Float16Array.of(2, 3, 4) }) =>
          createKernel({ ...manifest, ...changes }, { source, fallbackSource: source }, device, weights);
        return { device, create, kernel: await create({}) };
      },
      { url: "/runtime/webgpu.js", manifest, source },
    );
    await use(rig);
  },
});

test("overlapping runs take unaligned views of an odd number of f16 values, or of their bits", async ({
  rig,
}) => {
  const outputs = await rig.evaluate(async ({ kernel }) => {
    const values = Float16Array.of(1, 2, 3, 4, 5, 6);
    const views = [values.subarray(1, 4), values.subarray(2, 5), new Uint16Array(values.buffer, 6, 3)];
    const runs = views.map((x) => kernel.run({ x }));
    values.fill(0);
    return (await Promise.all(runs)).map(({ y }) => y?.join(" "));
  });
  expect(outputs).toEqual(["4 9 16", "6 12 20", "8 15 24"]);
});

test("wrong tensors are named, and the kernel still runs", async ({ rig }) => {
  const messages = await rig.evaluate(async ({ kernel, create }) => {
    const x = Float16Array.of(1, 1, 1);
    const attempts = [
      create({}, {}),
      kernel.run({ X: x }),
      kernel.run({ x, w: x }),
      kernel.run({ x: new Float32Array(3) }),
      kernel.run({ x: x.subarray(1) }),
      kernel.run({ x }).then(({ y }) => y),
    ];
    return Promise.all(attempts.map((attempt) => attempt.then(String, String)));
  });
  expect(messages).toEqual([
    'TypeError: weight "w" is missing',
    'TypeError: there is no input "X": the kernel has x',
    'TypeError: there is no input "w": the kernel has x',
    'TypeError: input "x" is f16, so it needs Float16Array or Uint16Array data',
    'RangeError: input "x" of shape [3] needs 3 elements, not 2',
    "2,3,4",
  ]);
});

test("wrong buffers are named", async ({ rig }) => {
  const messages = await rig.evaluate(({ kernel, device }) => {
    const buffer = (size: number, usage: number = GPUBufferUsage.STORAGE) =>
      device.createBuffer({ size, usage });
    const x = buffer(8);
    const attempts: Record<string, GPUBuffer>[] = [
      { x },
      { x, y: buffer(4) },
      { x, y: buffer(8, GPUBufferUsage.UNIFORM) },
      { x, y: x },
    ];
    const encode = async (buffers: Record<string, GPUBuffer>) =>
      kernel.encode(device.createCommandEncoder(), buffers);
    return Promise.all(attempts.map((buffers) => encode(buffers).catch(String)));
  });
  expect(messages).toEqual([
    'TypeError: output "y" needs a GPUBuffer',
    'RangeError: the buffer of output "y" needs 8 bytes, not 4',
    'TypeError: the buffer of output "y" needs STORAGE usage',
    'TypeError: the buffer of output "y" is also that of "x"',
  ]);
});

test("encoding binds each combination of buffers once", async ({ rig }) => {
  const groups = await rig.evaluate(({ kernel, device }) => {
    let groups = 0;
    const createBindGroup = device.createBindGroup.bind(device);
    device.createBindGroup = (descriptor) => {
      groups++;
      return createBindGroup(descriptor);
    };
    const buffer = () => device.createBuffer({ size: 8, usage: GPUBufferUsage.STORAGE });
    let [x, y] = [buffer(), buffer()];
    const encoder = device.createCommandEncoder();
    for (let step = 0; step < 10; step++, [x, y] = [y, x]) kernel.encode(encoder, { x, y });
    return groups;
  });
  expect(groups).toBe(2);
});

test("a destroyed kernel finishes its runs and refuses new ones", async ({ rig }) => {
  const outcomes = await rig.evaluate(async ({ kernel }) => {
    const x = Float16Array.of(1, 1, 1);
    const running = kernel.run({ x });
    kernel.destroy();
    return [await kernel.run({ x }).catch(String), String((await running).y)];
  });
  expect(outcomes).toEqual(["Error: the kernel was destroyed", "2,3,4"]);
});

const demanding = { ...launch("multiply", [0, 3, 2]), invocations: 512, workgroupBytes: 16 << 10 };

test("the descriptor asks only for what is needed", () => {
  expect(deviceDescriptorFor(manifest)).toEqual({ requiredFeatures: [], requiredLimits: {} });
  expect(
    deviceDescriptorFor({ ...manifest, needsF16: true, needsSubgroupSize: 4, launches: [demanding] }),
  ).toEqual({
    requiredFeatures: ["shader-f16", "subgroups"],
    requiredLimits: { maxComputeInvocationsPerWorkgroup: 512, maxComputeWorkgroupSizeX: 512 },
  });
});

test("create says why a kernel cannot run", async ({ rig }) => {
  const cases: [Partial<Manifest>, RegExp][] = [
    [{ needsF16: true }, /lacks the feature shader-f16.*deviceDescriptor/],
    [{ launches: [demanding] }, /lacks maxComputeInvocationsPerWorkgroup of 512 \(it has 256\)/],
    [{ needsSubgroupSize: 256 }, /needs subgroups of 256/],
    [{ format: 4 }, /has format 4/],
    [{ launches: [launch("absent", [0])] }, /absent/],
  ];
  for (const [changes, cause] of cases) {
    await expect(rig.evaluate(({ create }, changes) => create(changes), changes)).rejects.toThrow(cause);
  }
});

test("create takes the fallback only where the device lacks something", async ({ rig }) => {
  const cases: Partial<Manifest>[] = [
    {},
    { needsF16: true },
    { launches: [demanding] },
    { needsSubgroupSize: 256 },
  ];
  const outcomes = await rig.evaluate(
    ({ create }, { cases, fallback }) =>
      Promise.all(
        cases.map(async (changes) => {
          const kernel = await create({ ...changes, fallback });
          return `${kernel.isFallback} ${(await kernel.run({ x: Float16Array.of(1, 1, 1) })).y}`;
        }),
      ),
    { cases, fallback: manifest },
  );
  expect(outcomes).toEqual(["false 2,3,4", "true 2,3,4", "true 2,3,4", "true 2,3,4"]);
});

test("create resolves only when every pipeline is compiled", async ({ rig }) => {
  const compiled = await rig.evaluate(async ({ create, device }) => {
    let compiled = 0;
    const compile = device.createComputePipelineAsync.bind(device);
    device.createComputePipelineAsync = async (descriptor) => {
      await new Promise((resolve) => setTimeout(resolve, 100));
      return compile(descriptor).finally(() => compiled++);
    };
    await create({});
    return compiled;
  });
  expect(compiled).toBe(2);
});

test("a stray index is refused with its place and its range", async ({ rig }) => {
  const ids: Tensor = { name: "x", role: "input", dtype: "i32", shape: [1, 2], bytes: 8, indexes: 10 };
  const messages = await rig.evaluate(
    async ({ create }, tensors) => {
      const kernel = await create({ tensors });
      const run = (index: number) => kernel.run({ x: Int32Array.of(-10, index) }).then(() => "ran", String);
      return Promise.all([9, 10, -11].map(run));
    },
    manifest.tensors.with(0, ids),
  );
  expect(messages).toEqual([
    "ran",
    'RangeError: input "x" has the index 10 at [0, 1], and its indices must be from -10 to 9',
    expect.stringContaining("index -11"),
  ]);
});
