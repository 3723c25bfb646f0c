// Tuning for wasm, and its exports where threads or relaxed SIMD are missing.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { TuneEvent, TuneOptions } from "stormdrop";
import { root } from "../../scripts/run.js";
import { type Api, expect, test } from "./api.js";

const threads = Math.min(availableParallelism(), 8);
const product = {
  workload: `size T = 1..=40
input x[T, 48]
weight W[48, 70]
output y[t < T, j < 70] = sum[k < 48](x[t, k] * W[k, j])`,
  device: "wasm",
  trials: 6,
};
const fixed = { workload: "matmul", sizes: { M: 64, N: 48, K: 32 }, device: "wasm" };

/** Runs an export of `product` at nine rows, and says what it found. */
const APP = `import { create } from "./kernel.js";
const kernel = await create({}, { W: Float32Array.from({ length: 48 * 70 }, (_, at) => at % 70) });
const { y } = await kernel.run({ x: Float32Array.from({ length: 9 * 48 }, (_, at) => Math.floor(at / 48)) }, { T: 9 });
const { threads, isFallback, isOptimised } = kernel;
export const found = { y: [...y], threads, isFallback, isOptimised };
console.log(JSON.stringify(found));`;
const y = Array.from({ length: 9 * 70 }, (_, at) => 48 * Math.floor(at / 70) * (at % 70));

const tuneWithEvents = (api: Api, options: TuneOptions) =>
  api.evaluate(async ({ tune }, options) => {
    const events: TuneEvent[] = [];
    const result = await tune({ ...options, onEvent: (event) => events.push(event) });
    return {
      ...result,
      warnings: events.flatMap((event) => (event.type === "warning" ? event.message : [])),
    };
  }, options);

test("a page that is not isolated tunes on one thread, and says so", async ({ api }) => {
  const { hardware, warnings, best } = await tuneWithEvents(api, { ...fixed, trials: 4 });
  expect(hardware).toMatchObject({
    target: "wasm",
    threads: 1,
    driver: expect.stringMatching(/^Chrome \d+/),
  });
  expect(warnings).toEqual(
    threads > 1 ? [expect.stringMatching(/1 of \d threads.*not cross-origin isolated/)] : [],
  );
  expect(best.verdict).toBe("passed");
  await expect(tuneWithEvents(api, { ...fixed, threads: 4096 })).rejects.toThrow(
    /4096 threads were asked for/,
  );
  await expect(tuneWithEvents(api, { workload: "histogram", device: "wasm" })).rejects.toThrow(
    /needs the device `webgpu`/,
  );
});

test("the faster of two results is kept, and one that cannot load is left out", async ({ api }) => {
  const outcome = await api.evaluate(async ({ fastest, load, tune }, fixed) => {
    const result = await tune({ ...fixed, trials: 0 });
    const inputs = { A: new Float32Array(64 * 32).fill(1), B: new Float32Array(32 * 48).fill(2) };
    const destroyed: string[] = [];
    const slow = async () => ({
      run: () => new Promise<never>((resolve) => setTimeout(resolve, 200)),
      destroy: () => void destroyed.push("slow"),
    });
    const absent = () => Promise.reject(new Error("no adapter"));
    const kernel = await fastest([slow, absent, () => load(result)], inputs);
    const refusal = await fastest([absent]).catch(String);
    return { destroyed, first: (await kernel.run(inputs)).C?.[0], refusal };
  }, fixed);
  expect(outcome).toEqual({ destroyed: ["slow"], first: 64, refusal: expect.stringContaining("no adapter") });
});

test("the relaxed dot product takes only bytes on which engines agree, and is exact at their extremes", async ({
  api,
}) => {
  for (const [most, isRelaxed] of [
    [127, true],
    [128, false],
  ] as const) {
    const found = await api.evaluate(async ({ load, tune }, most) => {
      const workload = `input A[12, 64]: i8
weight W[64, 32]: u8 in 0..=${most}
output C[i < 12, j < 32]: i32 = sum[k < 64](A[i, k] * W[k, j])`;
      const result = await tune({ workload, device: "wasm", trials: 0 });
      const kernel = await load(result, {}, { W: new Uint8Array(64 * 32).fill(most) });
      const { C = [] } = await kernel.run({ A: new Int8Array(12 * 64).fill(-128) });
      return { sums: [...new Set(C)], isRelaxed: result.files["kernel.wat"]?.includes("relaxed_dot") };
    }, most);
    expect(found).toEqual({ sums: [-128 * most * 64], isRelaxed });
  }
});

test.describe("on an isolated page", () => {
  test.use({ baseURL: ({ isolatedOrigin }, use) => use(isolatedOrigin) });

  test("one kernel.js runs with threads or without, and with relaxed SIMD or without", async ({
    page,
    api,
    origin,
  }, { outputDir }) => {
    const { files, hardware, warnings, best } = await tuneWithEvents(api, product);
    expect([hardware, warnings, best.verdict]).toMatchObject([{ threads, relaxedSimd: true }, [], "passed"]);
    expect(Object.keys(files)).toEqual(["kernel.js", "kernel.wat", "manifest.json", "winners.json"]);
    expect(files["kernel.wat"]).toContain("f32x4.relaxed_madd");

    const scripts = { "kernel.js": files["kernel.js"] ?? "", "app.js": APP };
    for (const [name, body] of Object.entries(scripts))
      await page.route(`**/${name}`, (route) => route.fulfill({ body, contentType: "text/javascript" }));
    const inPage = () => page.evaluate(async (url) => (await import(url)).found, "/app.js");
    expect(await inPage()).toEqual({ y, threads, isFallback: false, isOptimised: true });
    await page.goto(`${origin}/blank`);
    await page.evaluate(() => Object.assign(WebAssembly, { validate: () => false }));
    expect(await inPage()).toEqual({ y, threads: 1, isFallback: true, isOptimised: true });

    mkdirSync(outputDir, { recursive: true });
    for (const [name, text] of Object.entries(scripts)) writeFileSync(join(outputDir, name), text);
    const inNode = (...flags: string[]) =>
      JSON.parse(String(execFileSync(process.execPath, [...flags, "app.js"], { cwd: outputDir })));
    expect(inNode()).toMatchObject({ y, threads, isOptimised: true });
    expect(inNode("--liftoff-only")).toMatchObject({ y, isOptimised: false });
  });

  test("a model is checked as a whole, and carries its weights", async ({ api }) => {
    const model = [...readFileSync(join(root, "tests/formats/network.onnx"))];
    const outcome = await api.evaluate(async ({ load, tune }, model) => {
      const result = await tune({ workload: Uint8Array.from(model), device: "wasm", trials: 8 });
      const kernel = await load(result, { threads: 1 });
      kernel.runInPlace();
      const damaged = result.weights?.map((byte, at) => byte ^ Number(at === 5));
      const refusals = [
        load(result, {}, damaged),
        load(result, { threads: 0 }),
        load(result, result.weights as never),
      ];
      return {
        check: result.check,
        refusals: await Promise.all(refusals.map((loading) => loading.catch(String))),
      };
    }, model);
    expect(outcome.check).toMatch(/matches/);
    expect(outcome.refusals.join("\n")).toMatch(/checksum.*\n.*whole number.*\n.*options first/);
  });
});
