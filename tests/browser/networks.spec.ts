// Whole networks through the JS API and on the page.

import type { Page } from "@playwright/test";
import { strFromU8, unzipSync } from "fflate";
import type { Arrays } from "stormdrop";
import { modelOf, op } from "../../benches/suite/page/peers/onnx.js";
import { expect, test } from "./api.js";
import { sitePath } from "./fixtures.js";
import {
  button,
  download,
  downloadLog,
  drop,
  field,
  figure,
  link,
  status,
  tableRows,
} from "./page-helpers.js";

const SIDE = 8;
const square = (seed: number, weight: boolean) => ({
  shape: [SIDE, SIDE],
  data: Float32Array.from({ length: SIDE * SIDE }, (_, at) => Math.sin(seed + at * at)),
  weight,
});
const [x, first, second] = [square(1, false), square(2, true), square(3, true)];

/** Two layers of one task, and then one of another. */
const perceptron = () =>
  modelOf(
    op("MatMul", [op("Relu", [op("MatMul", [op("Relu", [op("MatMul", [x, first])]), second])]), first]),
  );

function product(left: number[], right: Float32Array): number[] {
  const term = (at: number, k: number) =>
    (left[at - (at % SIDE) + k] ?? 0) * (right[k * SIDE + (at % SIDE)] ?? 0);
  return left.map((_, at) => Array.from({ length: SIDE }, (_, k) => term(at, k)).reduce((a, b) => a + b));
}

const rectified = (values: number[]) => values.map((value) => Math.max(value, 0));

/** A square of float32s, as `numpy.save` writes it. */
function npy(values: number[]): Uint8Array {
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${SIDE}, ${SIDE}), }`.padEnd(117);
  const start = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, "latin1");
  return Uint8Array.from([...start, ...new Uint8Array(Float32Array.from(values).buffer)]);
}

/** A product whose weight is in a file with a name of ten letters: fields of the same length take the place of its values. */
async function withoutWeights(path = "model.data"): Promise<Uint8Array> {
  const file = Buffer.from((await modelOf(op("MatMul", [x, first]))).bytes);
  const external = `\x70\x01\x6a\x16\x0a\x08location\x12\x0a${path}`;
  // The values' tag and length take three bytes, as do those of the doc string that fills the rest.
  const rest = first.data.byteLength - external.length;
  const docString = String.fromCharCode(0x62, 128 | (rest & 127), rest >> 7) + " ".repeat(rest);
  file.write(external + docString, file.indexOf(Buffer.from(first.data.buffer)) - 3, "latin1");
  return Uint8Array.from(file);
}

const open = (page: Page, name: string, bytes: Uint8Array) =>
  page
    .locator("form input[type=file]")
    .first()
    .setInputFiles({ name, mimeType: "", buffer: Buffer.from(bytes) });

test("a model is tuned, and runs on the app's device and from its export", async ({ api, page }) => {
  const { bytes, inputs, output } = await perceptron();
  const [input = ""] = inputs.keys();
  const result = await api.evaluateHandle(({ tune }, workload) => tune({ workload, trials: 6 }), bytes);
  const { tasks, best, weights } = await result.jsonValue();
  expect(tasks?.map(({ layers }) => layers.length)).toEqual([2, 1]);
  expect(best.verdict).toBe("passed");

  const script = await result.evaluate(({ files }) => files["kernel.js"]);
  await page.route("**/export/kernel.js", (route) =>
    route.fulfill({ body: script, contentType: "text/javascript" }),
  );
  await page.route("**/export/weights.bin", (route) => route.fulfill({ body: Buffer.from(weights ?? []) }));
  const runs = await api.evaluate(
    async ({ deviceDescriptor, load }, { result, feeds, output, url }) => {
      const device = await (await navigator.gpu.requestAdapter())?.requestDevice(deviceDescriptor(result));
      if (!device) throw new Error("no adapter");
      const kernels = [await load(result, device), await (await import(url)).create(device)];
      return Promise.all(kernels.map(async (kernel) => [...(await kernel.run(feeds))[output]]));
    },
    { result, feeds: { [input]: x.data }, output, url: "/export/kernel.js" },
  );
  const hidden = rectified(product(rectified(product([...x.data], first.data)), second.data));
  const expected = product(hidden, first.data).map((value) => expect.closeTo(value, 3));
  expect(runs).toEqual([expected, expected]);

  const refusal = await api.evaluate(async ({ deviceDescriptor, load }, result) => {
    const device = await (await navigator.gpu.requestAdapter())?.requestDevice(deviceDescriptor(result));
    if (!device) throw new Error("no adapter");
    return load(result, device, result.weights?.toReversed()).then(String, String);
  }, result);
  expect(refusal).toContain("the weights are another model's");
});

test("a model is checked on the caller's own arrays", async ({ api }) => {
  const { bytes, inputs, output } = await modelOf(op("MatMul", [x, first]));
  const [input = ""] = inputs.keys();
  const right = product([...x.data], first.data);
  const attempt = (given: Arrays, expected: Arrays) =>
    api.evaluate(({ tune }, options) => tune(options).then(({ check }) => check, String), {
      workload: bytes,
      trials: 0,
      inputs: given,
      expected,
    });
  const given = { [input]: x.data };
  expect(await attempt(given, { [output]: Float64Array.from(right) })).toContain("and the expected outputs");
  expect(await attempt(given, { [output]: npy(right.with(9, 7)) })).toMatch(/disagrees.*at \[1, 1\]/);
  expect(await attempt({ [input]: x.data.slice(1) }, {})).toMatch(/^TypeError.*64 elements, and not 63/);
  expect(await attempt({ other: x.data }, {})).toMatch(/^TypeError.*no input `other`/);
});

test("missing weights are refused unless random ones are asked for", async ({ api, page }) => {
  const workload = await withoutWeights();
  const [refusal, result] = await api.evaluate(
    async ({ tune }, workload) =>
      [
        await tune({ workload }).then(String, String),
        await tune({ workload, trials: 0, randomWeights: true }),
      ] as const,
    workload,
  );
  expect(refusal).toMatch(/^ModelError.*`model.data`.*`randomWeights`/);
  expect(result.randomWeights).toBe(true);
  for (const text of Object.values(result.files)) expect(text).toMatch(/are random|"randomWeights": true/);

  await page.goto(`${sitePath}#networks`);
  await open(page, "model.onnx", workload);
  await expect(page.getByRole("alert")).toContainText("model.data");
  await expect(button(page, "Tune")).toBeDisabled();
  await page.getByLabel("Use random weights").check();
  await page.getByText("Check on your own data").click();
  await page
    .getByRole("group", { name: /^input / })
    .locator("input")
    .setInputFiles({ name: "x.npy", mimeType: "", buffer: Buffer.from(npy([...x.data])) });
  await button(page, "Tune").click();
  await button(page, "Stop").click();
  await expect(page.getByText("Check passed: on the given inputs")).toBeVisible();
  await expect(page.getByText("This export has random weights.")).toBeVisible();
  await expect(page.getByText("Its weights are random.")).toHaveCount(1);
});

test("the page lists a model's layers, tunes until it is stopped, and gives a whole model", async ({
  page,
}) => {
  await page.goto(`${sitePath}#networks`);
  await expect(page.getByText("Its weights are random.")).toBeVisible();
  const { bytes } = await perceptron();
  await open(page, "cut.onnx", bytes.slice(0, 200));
  await expect(page.getByRole("alert")).toContainText("truncated");
  await open(page, "<b>model.onnx", bytes);
  await expect(page.getByRole("heading", { name: "<b>model" })).toBeVisible();
  await expect(page.getByRole("rowheader")).toHaveText([/^MatMul\+Relu.*2 layers/, /^MatMul /]);

  await button(page, "Tune").click();
  await expect(page.getByRole("columnheader", { name: "Before" })).toBeVisible();
  await expect(figure(page, "Time left")).toContainText(/4:\d\d/);
  await button(page, "Stop").click();
  await expect(status(page)).toContainText("Done");
  const files = unzipSync((await download(page, "Download model")).bytes);
  const fallback = JSON.parse(strFromU8(files["manifest.json"] ?? new Uint8Array())).fallback
    ? ["fallback.wgsl"]
    : [];
  expect(Object.keys(files).sort()).toEqual([
    ...fallback,
    "kernel.js",
    "kernel.wgsl",
    "manifest.json",
    "weights.bin",
    "winners.json",
  ]);
  expect(files["weights.bin"]).toHaveLength(2 * first.data.byteLength);

  const shown = () =>
    page.getByRole("region", { name: "Network" }).locator(".figures, table").allInnerTexts();
  const [figures, records] = [await shown(), await downloadLog(page)];
  await page.getByRole("combobox", { name: "Network" }).selectOption("squeezenet1_1");
  await expect(page.getByRole("region", { name: "Chosen model" })).toBeVisible();
  await page.reload();
  await expect(page.getByRole("region", { name: "Chosen model" })).toContainText("squeezenet1_1");
  await expect(button(page, "Download model")).toBeVisible();
  expect(await shown()).toEqual(figures);
  expect(unzipSync((await download(page, "Download model")).bytes)).toEqual(files);

  const log = (await download(page, "Download log")).bytes.toString();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete run").click();
  await expect(page.getByRole("region", { name: "Network" })).toBeHidden();
  await link(page, "History").click();
  await expect(status(page)).toContainText("There are none yet.");
  await drop(page, { "model.jsonl": log });
  await expect(tableRows(page, "Runs")).toHaveText([/<b>model.*Whole network/]);
  await button(page, "<b>model").click();
  await expect(status(page)).toContainText("These trials are from model.jsonl");
  expect(await shown()).toEqual(figures);

  await open(page, "again.onnx", bytes);
  await expect(page.getByRole("heading", { name: "again" })).toBeVisible();
  await button(page, "Tune").click();
  await button(page, "Stop").click();
  await expect(button(page, "Download model")).toBeVisible();
  expect((await downloadLog(page)).slice(0, records.length)).toEqual(records);
});

test("weights in a subfolder are taken after their model, and both outlive a reload", async ({ page }) => {
  await page.goto(`${sitePath}#networks`);
  await open(page, "mine.onnx", await withoutWeights("sub/w.data"));
  await expect(page.getByRole("alert")).toContainText("sub/w.data");
  await drop(page, { "other.data": "x" });
  await expect(page.getByRole("alert").first()).toContainText("nor a file that mine needs");
  await drop(page, { "w.data": "version https://git-lfs.github.com/spec/v1" });
  await expect(page.getByRole("alert")).toHaveText([/git lfs pull/]);
  await open(page, "w.data", new Uint8Array(first.data.buffer));
  await expect(button(page, "Tune")).toBeEnabled();
  await page.reload();
  await expect(page.getByRole("heading", { name: "mine" })).toBeVisible();
  await expect(button(page, "Tune")).toBeEnabled();
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a model of images opens at a usual size, and keeps the user's", async ({ page }) => {
  const image = { shape: [1, 1, 77, 78], data: new Float32Array(77 * 78), weight: false };
  const { bytes } = await modelOf(op("MaxPool", [image], { kernel_shape: [3, 3] }));
  // A dimension's value becomes a name of the same length, but for its tag.
  const dynamic = Buffer.from(bytes)
    .toString("latin1")
    .replace(
      "\x0a\x02\x08\x01\x0a\x02\x08\x4d\x0a\x02\x08\x4e",
      "\x0a\x02\x08\x01\x0a\x02\x12\x00\x0a\x02\x12\x00",
    );
  await page.goto(`${sitePath}#networks`);
  await open(page, "pool.onnx", Buffer.from(dynamic, "latin1"));
  const height = page.getByRole("textbox", { name: /\.2$/ });
  await expect(height).toHaveValue("224");
  await expect(page.getByText("[1, 1, 222, 222]").first()).toBeVisible();
  await height.fill("32");
  await field(page, "Minutes").fill("7");
  await expect(page.getByText("[1, 1, 30, 222]").first()).toBeVisible();
  await page.reload();
  await expect(page.getByText("[1, 1, 30, 222]").first()).toBeVisible();
  await expect(field(page, "Minutes")).toHaveValue("7");
});

test("the Tune view checks a workload on the same kind of files", async ({ page }) => {
  const text = `input x[${SIDE}, ${SIDE}]\noutput y[i < ${SIDE}, j < ${SIDE}] = -x[i, j]`;
  await page.goto(`${sitePath}#tune?${new URLSearchParams({ text, trials: "2" })}`);
  await expect(page.getByLabel("Trials", { exact: true })).toHaveValue("2");
  await page.getByText("Check on your own data").click();
  for (const [name, sign] of [
    ["input x", 1],
    ["output y", -1],
  ] as const) {
    const buffer = Buffer.from(npy([...x.data].map((value) => sign * value)));
    await page
      .getByRole("group", { name })
      .locator("input")
      .setInputFiles({ name: "own.npy", mimeType: "", buffer });
  }
  await button(page, "Tune").click();
  await expect(page.getByText("it matches the expected outputs")).toBeVisible();
});
