// A tuned kernel.js, alone in a page with a fresh device, against plain JavaScript.

import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { Kernel, Tensors } from "stormdrop";
import { nativeBinary } from "../../scripts/run.js";
import { type Api, expect, openApi, test } from "./api.js";

interface KernelModule {
  deviceDescriptor: GPUDeviceDescriptor;
  requestDevice(adapter: GPUAdapter | null): Promise<GPUDevice>;
  create(device: GPUDevice, weights?: Tensors): Promise<Kernel>;
}

async function exportAlone(page: Page, api: Api, workload: string, trials: number) {
  const { files } = await api.evaluate(({ tune }, options) => tune(options), { workload, trials, seed: 1 });
  await page.goto("/blank");
  await page.route("**/*", (route) => route.abort());
  return page.evaluateHandle(async (script = "") => {
    const module: KernelModule = await import(`data:text/javascript,${encodeURIComponent(script)}`);
    const device = await (await navigator.gpu.requestAdapter())?.requestDevice(module.deviceDescriptor);
    if (!device) throw new Error("no adapter");
    return { create: module.create, device };
  }, files["kernel.js"]);
}

/** Small whole numbers, whose sums are exact in any order. */
const pattern = (length: number, step: number) => Array.from({ length }, (_, n) => ((n * step) % 11) - 5);

test("a tuned layer is right through both run and encode", async ({ page, api }) => {
  const [T, D, F] = [7, 20, 12];
  const workload = `input X[${T}, ${D}]
    weight W[${D}, ${F}], bias[${F}]
    output Y[t < ${T}, f < ${F}] = max(sum[d < ${D}](X[t, d] * W[d, f]) + bias[f], 0)
    output total[] = sum[t < ${T}, f < ${F}](Y[t, f])`;
  const data = { X: pattern(T * D, 3), W: pattern(D * F, 7), bias: pattern(F, 2) };
  const Y = Array.from({ length: T * F }, (_, n) => {
    const [t, f] = [Math.floor(n / F), n % F];
    const terms = data.X.slice(t * D, (t + 1) * D).map((x, d) => x * Number(data.W[d * F + f]));
    return Math.max(
      terms.reduce((a, b) => a + b, Number(data.bias[f])),
      0,
    );
  });
  const expected = { Y, total: [Y.reduce((a, b) => a + b)] };

  const alone = await exportAlone(page, api, workload, 12);
  const { ran, encoded } = await alone.evaluate(async ({ create, device }, data) => {
    const kernel = await create(device, { W: new Float32Array(data.W), bias: new Float32Array(data.bias) });
    const outputs = await kernel.run({ X: new Float32Array(data.X) });
    const ran = Object.fromEntries(Object.entries(outputs).map(([name, values]) => [name, [...values]]));

    const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
    const size = 1024;
    const storage = () => device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST });
    const buffers = { X: storage(), Y: storage(), total: storage() };
    const staging = device.createBuffer({ size: 2 * size, usage: MAP_READ | COPY_DST });
    device.queue.writeBuffer(buffers.X, 0, new Float32Array(data.X));
    const encoder = device.createCommandEncoder();
    kernel.encode(encoder, buffers);
    kernel.encode(encoder, buffers);
    encoder.copyBufferToBuffer(buffers.Y, 0, staging, 0, size);
    encoder.copyBufferToBuffer(buffers.total, 0, staging, size, size);
    device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ);
    const bytes = staging.getMappedRange();
    const Y = [...new Float32Array(bytes, 0, outputs.Y?.length)];
    return { ran, encoded: { Y, total: [...new Float32Array(bytes, size, 1)] } };
  }, data);
  expect(ran).toEqual(expected);
  expect(encoded).toEqual(expected);
});

test("tensors may have the names of JavaScript's own properties", async ({ page, api }) => {
  const workload = `input constructor[3]
    weight toString[3] : i32
    output __proto__[i < 3] = constructor[i] * toString[i]`;
  const alone = await exportAlone(page, api, workload, 0);
  const { outputs, missing } = await alone.evaluate(async ({ create, device }) => {
    const kernel = await create(device, { toString: Int32Array.of(4, 5, -6) });
    const outputs = await kernel.run({ constructor: Float32Array.of(1, 2, 3) });
    return {
      outputs: Object.entries(outputs).map(([name, values]) => [name, [...values]]),
      missing: await kernel.run({}).catch(String),
    };
  });
  expect(outputs).toEqual([["__proto__", [4, 10, -18]]]);
  expect(missing).toContain('input "constructor" is missing');
});

test("an export from the command line's adapter runs on a device with no features", async ({
  page,
}, info) => {
  const cwd = info.outputDir;
  mkdirSync(cwd, { recursive: true });
  writeFileSync(
    join(cwd, "rows.drop"),
    "input X[4, 512]\nweight W[512]: f16\noutput Y[r < 4] = sum[k < 512](X[r, k] * W[k])",
  );
  writeFileSync(join(cwd, "wide.json"), '{ "sharers.Y": 512, "invocations.Y.r": 1, "subgroups.Y": true }');
  const tuning = spawnSync(nativeBinary(), "tune rows.drop --schedule wide.json --out .".split(" "), { cwd });
  test.skip(!process.env.STORMDROP_NO_SKIPS && String(tuning.stderr).includes("no WebGPU adapter"));
  expect(tuning.status, String(tuning.stderr)).toBe(0);
  const file = (name: string) => [name, readFileSync(join(cwd, name), "utf8")] as const;
  const files = Object.fromEntries(["kernel.js", "kernel.wgsl", "fallback.wgsl", "manifest.json"].map(file));

  const data = { X: pattern(4 * 512, 3), W: pattern(512, 7) };
  const { needs, runs } = await (await openApi(page)).evaluate(
    async ({ load, requestDevice }, { files, data }) => {
      const module: KernelModule = await import(
        `data:text/javascript,${encodeURIComponent(files["kernel.js"] ?? "")}`
      );
      const [adapter, weights] = [() => navigator.gpu.requestAdapter(), { W: Float16Array.from(data.W) }];
      const plain = await (await adapter())?.requestDevice();
      if (!plain) throw new Error("no adapter");
      const kernels = [
        await module.create(plain, weights),
        await module.create(await module.requestDevice(await adapter()), weights),
        await load({ files }, await requestDevice({ files }, await adapter()), weights),
      ];
      const run = async (kernel: Kernel) => [
        ...((await kernel.run({ X: Float32Array.from(data.X) })).Y ?? []),
      ];
      return { needs: module.deviceDescriptor, runs: await Promise.all(kernels.map(run)) };
    },
    { files, data },
  );
  expect(needs).toMatchObject({
    requiredFeatures: expect.arrayContaining(["subgroups"]),
    requiredLimits: { maxComputeInvocationsPerWorkgroup: 512 },
  });
  const row = (r: number) => data.W.reduce((sum, w, k) => sum + w * Number(data.X[r * 512 + k]), 0);
  expect(runs).toEqual(Array(3).fill([0, 1, 2, 3].map(row)));
});

test("one export runs at every length of a range, and takes 4-bit weights", async ({ page, api }) => {
  const workload = `size T = 1..=20
    input X[T, 8]
    weight W[8, 6]: i4
    output Y[t < T, f < 6] = sum[d < 8](X[t, d] * W[d, f]) + T`;
  const [X, W] = [pattern(20 * 8, 3), pattern(8 * 6, 7)];
  const rowsAt = (T: number) =>
    Array.from({ length: T * 6 }, (_, n) => {
      const row = X.slice(Math.floor(n / 6) * 8).slice(0, 8);
      return row.reduce((sum, x, d) => sum + x * Number(W[d * 6 + (n % 6)]), T);
    });
  const lengths = [20, 1, 3, 4, 13, 19];

  const alone = await exportAlone(page, api, workload, 6);
  const { outputs, refusals } = await alone.evaluate(
    async ({ create, device }, { X, W, lengths }) => {
      const byte = (at: number) => (Number(W[2 * at]) & 15) | (Number(W[2 * at + 1]) << 4);
      const kernel = await create(device, { W: Uint8Array.from({ length: 24 }, (_, at) => byte(at)) });
      const run = (rows: number, T?: number) =>
        kernel.run({ X: Float32Array.from(X.slice(0, rows * 8)) }, T === undefined ? {} : { T });
      const refused = [run(20, 21), run(0, 0), run(2, 2.5), run(2), run(2, 3)];
      return {
        refusals: await Promise.all(refused.map((call) => call.then(() => "ran", String))),
        outputs: await Promise.all(lengths.map(async (T) => [...((await run(T, T)).Y ?? [])])),
      };
    },
    { X, W, lengths },
  );
  expect(outputs).toEqual(lengths.map(rowsAt));
  expect(refusals).toEqual([
    expect.stringContaining("from 1 to 20, not 21"),
    expect.stringContaining("from 1 to 20, not 0"),
    expect.stringContaining("from 1 to 20, not 2.5"),
    expect.stringContaining('give the length of "T"'),
    expect.stringContaining("needs 24 elements, not 16"),
  ]);
});
