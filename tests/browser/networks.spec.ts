// Whole networks through the JS API and on the page.

import { unzipSync } from "fflate";
import { modelOf, op } from "../../benches/suite/page/peers/onnx.js";
import { expect, test } from "./api.js";
import { sitePath } from "./fixtures.js";
import { button, download, figure, status } from "./page-helpers.js";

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
});

test("the page lists a model's layers, tunes until it is stopped, and gives a whole model", async ({
  page,
}) => {
  await page.goto(`${sitePath}#networks`);
  await expect(page.getByText("Its weights are random.")).toBeVisible();
  const open = (name: string, bytes: Uint8Array) =>
    page.locator("form input[type=file]").setInputFiles({ name, mimeType: "", buffer: Buffer.from(bytes) });
  const { bytes } = await perceptron();
  await open("cut.onnx", bytes.slice(0, 200));
  await expect(page.getByRole("alert")).toContainText("truncated");
  await open("<b>model.onnx", bytes);
  await expect(page.getByRole("heading", { name: "<b>model" })).toBeVisible();
  await expect(page.getByRole("rowheader")).toHaveText([/^MatMul\+Relu.*2 layers/, /^MatMul /]);

  await button(page, "Tune").click();
  await expect(page.getByRole("columnheader", { name: "Before" })).toBeVisible();
  await expect(figure(page, "Time left")).toContainText(/4:\d\d/);
  await button(page, "Stop").click();
  await expect(status(page)).toContainText("Done");
  const files = unzipSync((await download(page, "Download model")).bytes);
  expect(Object.keys(files).sort()).toEqual(["kernel.js", "kernel.wgsl", "manifest.json", "weights.bin"]);
  expect(files["weights.bin"]).toHaveLength(2 * first.data.byteLength);

  const log = await download(page, "Download log");
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete trials").click();
  await page
    .locator(".run input[type=file]")
    .setInputFiles({ name: log.name, mimeType: "", buffer: log.bytes });
  await expect(page.getByText(/Imported \d+ records/)).toBeVisible();
  expect((await download(page, "Download log")).bytes.length).toBe(log.bytes.length);
});
