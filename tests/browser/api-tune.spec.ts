import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Trial, TuneEvent } from "stormdrop";
import { root } from "../../scripts/run.js";
import { serve } from "../../scripts/serve.js";
import { expect, openApi, small, test } from "./api.js";

const dense = `size M = 64, N = 64, K = 64
input X[M, K]
weight W[K, N]
output Y[i < M, j < N] = max(sum[k < K](X[i, k] * W[k, j]), 0)`;

test("a cached result loads without eval, and computes the workload", async ({ page }) => {
  const [M, N, K] = [5, 12, 7];
  const x = (i: number, k: number) => ((i * 3 + k) % 5) - 2;
  const w = (k: number, j: number) => ((k + j * 2) % 7) - 3;
  const matrix = (rows: number, columns: number, element: (row: number, column: number) => number) =>
    Array.from({ length: rows * columns }, (_, at) => element(Math.floor(at / columns), at % columns));
  const dot = (i: number, j: number) => matrix(1, K, (_, k) => x(i, k) * w(k, j)).reduce((a, b) => a + b);

  const headers = { "content-security-policy": "default-src 'self' 'wasm-unsafe-eval'" };
  await page.route("/blank", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, headers: { ...response.headers(), ...headers } });
  });
  const api = await openApi(page);
  const result = await api.evaluate(({ tune }, options) => tune(options), {
    workload: dense,
    sizes: { M, N, K },
    trials: 12,
    seed: 1,
  });
  expect(result).toMatchObject({ trials: 12, stop: "trials", best: { verdict: "passed" } });
  expect(result.best.seconds).toBeGreaterThan(0);
  const fallback = JSON.parse(result.files["manifest.json"] ?? "").fallback ? ["fallback.wgsl"] : [];
  expect(Object.keys(result.files).sort()).toEqual([
    ...fallback,
    "kernel.js",
    "kernel.wgsl",
    "manifest.json",
    "winners.json",
  ]);
  const cached = JSON.stringify(result);
  expect(JSON.parse(cached)).toStrictEqual(result);

  const output = await api.evaluate(
    async ({ deviceDescriptor, load }, { cached, X, W }) => {
      const result = JSON.parse(cached);
      const adapter = await navigator.gpu.requestAdapter();
      if (!adapter) throw new Error("no adapter");
      const device = await adapter.requestDevice(deviceDescriptor(result));
      const kernel = await load(result, device, { W: Float32Array.from(W) });
      const { Y } = await kernel.run({ X: Float32Array.from(X) });
      return Array.from(Y ?? [], (value) => value + 0); // Turns -0 into 0.
    },
    { cached, X: matrix(M, K, x), W: matrix(K, N, w) },
  );
  expect(output).toEqual(matrix(M, N, (i, j) => Math.max(dot(i, j), 0)));
});

test("trials are reported in order: the default, the storm, then the raindrop", async ({ api }) => {
  const { trials, events } = await api.evaluate(async ({ tune }, small) => {
    const trials: Trial[] = [];
    const events: TuneEvent["type"][] = [];
    await tune({
      ...small,
      explore: 5,
      exploit: 3,
      onTrial: (trial) => trials.push(trial),
      onEvent: ({ type }) => events.push(type),
    });
    return { trials, events };
  }, small);
  expect(trials.map(({ number }) => number)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  expect(trials.map(({ phase }) => phase).join(" ")).toMatch(/^default( storm){4}( raindrop){3}$/);
  expect(events[0]).toBe("started");
  expect(events.filter((type) => type === "trial")).toHaveLength(8);
  expect(events).toEqual(expect.arrayContaining(["best", "stopped"]));
});

test("aborting resolves with the best so far", async ({ api }) => {
  const [midway, already] = await api.evaluate(async ({ tune }, small) => {
    const controller = new AbortController();
    const options = { ...small, trials: 100_000, signal: controller.signal };
    const midway = await tune({ ...options, onTrial: ({ number }) => number === 3 && controller.abort() });
    return [midway, await tune(options)];
  }, small);
  for (const result of [midway, already]) {
    expect(result?.stop).toBe("requested");
    expect(result?.files["kernel.wgsl"]).toContain("@compute");
  }
  expect(midway?.trials).toBeGreaterThanOrEqual(3);
  expect(already?.trials).toBeLessThanOrEqual(1);
});

test("a time limit ends the search", async ({ api }) => {
  const result = await api.evaluate(
    ({ tune }, small) => tune({ ...small, trials: 100_000, time: "1s" }),
    small,
  );
  expect(result.stop).toBe("time");
});

test("a kernel tuned for the app's own device loads on it", async ({ api }) => {
  const { hardware, limits, needs } = await api.evaluate(async ({ tune, load, deviceDescriptor }, small) => {
    const device = await (await navigator.gpu.requestAdapter())?.requestDevice();
    if (!device) throw new Error("no adapter");
    const result = await tune({ ...small, trials: 4, limits: device.limits, features: device.features });
    (await load(result, device)).destroy();
    const { maxComputeWorkgroupStorageSize, maxStorageBufferBindingSize } = device.limits;
    const limits = { maxComputeWorkgroupStorageSize, maxStorageBufferBindingSize };
    return { hardware: result.hardware, limits, needs: deviceDescriptor(result) };
  }, small);
  expect(hardware).toMatchObject({ f16: false, subgroupSize: null, limits });
  expect(needs).toEqual({ requiredFeatures: [], requiredLimits: {} });
});

test("the API works from another origin, under a prefix", async ({ page }) => {
  const headers = { "access-control-allow-origin": "*" };
  const cdn = await serve({ "/npm/stormdrop@1/": join(root, "pkg/dist") }, { headers });
  try {
    const api = await openApi(page, `${cdn.origin}/npm/stormdrop@1/index.js`);
    const result = await api.evaluate(({ tune }, small) => tune({ ...small, trials: 0 }), small);
    expect(result.files["kernel.js"]).toContain("export async function create");
  } finally {
    cdn.close();
  }
});

test("a workload, the examples and the device can be described", async ({ api }) => {
  const summary = await api.evaluate(
    ({ inspect }, workload) => inspect({ workload, sizes: { K: 3 } }),
    dense,
  );
  expect(Object.entries(summary.sizes).join(" ")).toBe("M,64 N,64 K,3");
  expect(summary.tensors).toContainEqual({ name: "W", role: "weight", dtype: "f32", shape: [3, 64] });
  expect(summary.operations).toBe(64 * 64 * (2 * 3 + 1));

  const examples = await api.evaluate(({ examples }) => examples());
  const text = readFileSync(join(root, "examples/gemv.drop"), "utf8");
  expect(examples).toContainEqual({ name: "gemv", text });

  const device = await api.evaluate(({ describeDevice }) => describeDevice());
  expect(device.software).toBe(process.env.STORMDROP_ADAPTER !== "hardware");
  expect(device.driver).toMatch(/Chrom.*\d+/);
});

test("the wasm is under 1.5 MB gzipped", () => {
  expect(gzipSync(readFileSync(join(root, "pkg/dist/stormdrop.wasm"))).length).toBeLessThan(1_500_000);
});

test("Winograd's forms are tried only with `winograd`", async ({ api }) => {
  const workload = `input X[34, 16]\nweight K[3, 16, 16]
    output Y[x < 32, f < 16] = sum[s < 3, c < 16](X[x + s, c] * K[s, c, f])`;
  const tried = (winograd?: boolean) =>
    api.evaluate(
      async ({ tune }, options) => {
        let sketches = "";
        await tune({
          ...options,
          strategy: "random",
          trials: 8,
          onTrial: ({ sketch }) => (sketches += sketch),
        });
        return sketches;
      },
      { workload, winograd },
    );
  expect(await tried()).not.toContain("winograd");
  expect(await tried(true)).toContain("winograd");
});

test("infinite masks and narrow types come out right in the browser", async ({ api }) => {
  const workload = `input keep[2, 3]: bool, pixel[3]: u8
    score[r < 2, k < 3] = log(keep[r, k])
    e[r < 2, k < 3] = exp(score[r, k] - max[j < 3](score[r, j]))
    p[r < 2, k < 3] = e[r, k] / sum[j < 3](e[r, j])
    output P[r < 2, k < 3] = if isnan(p[r, k]) then 0 else p[r, k]
    output shifted[k < 3]: i8 = pixel[k] - 128`;
  const outputs = await api.evaluate(async ({ deviceDescriptor, load, tune }, workload) => {
    const result = await tune({ workload, trials: 0 });
    const device = await (await navigator.gpu.requestAdapter())?.requestDevice(deviceDescriptor(result));
    if (!device) throw new Error("there is no adapter");
    const inputs = { keep: Uint8Array.of(1, 0, 1, 0, 0, 0), pixel: Uint8ClampedArray.of(0, 128, 255) };
    const outputs = await (await load(result, device)).run(inputs);
    return Object.values(outputs).map((array) => [array.constructor.name, ...array]);
  }, workload);
  expect(outputs).toEqual([
    ["Float32Array", 0.5, 0, 0.5, 0, 0, 0],
    ["Int8Array", -128, 0, 127],
  ]);
});
