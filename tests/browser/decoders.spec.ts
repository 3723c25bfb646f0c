// A decoder through the JS API and on the page, against the logits of ONNX Runtime.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Runnable } from "stormdrop";
import { root } from "../../scripts/run.js";
import { expect, test } from "./api.js";
import { sitePath } from "./fixtures.js";
import { button, field, figure } from "./page-helpers.js";

interface Decoder {
  context: number;
  tolerance: number;
  /** Together they fill the context. */
  runs: { tokens: number[]; logits: number[] }[];
}

const folder = join(root, "tests/common/decoder");
const model = readFileSync(join(folder, "model.onnx"));
const { context, tolerance, runs }: Decoder = JSON.parse(readFileSync(join(folder, "case.json"), "utf8"));

for (const device of ["webgpu", "wasm"]) {
  test(`a decoder on ${device} takes pieces or the whole, and a full context loses nothing`, async ({
    api,
  }) => {
    const { inPieces, refusal, whole } = await api.evaluate(
      async ({ tune }, { model, context, device, runs }) => {
        const options = { workload: Uint8Array.from(model), context, device, trials: 0 };
        const { files, weights } = await tune({ ...options, sizes: { sequence_length: [1, 64] } });
        const module = await import(
          URL.createObjectURL(new Blob([files["kernel.js"] ?? ""], { type: "text/javascript" }))
        );
        const place =
          device === "wasm" ? {} : await module.requestDevice(await navigator.gpu.requestAdapter());
        const kernel: Runnable & { reset(): void } = await module.create(place, weights);
        const feed = async (tokens: number[]) => {
          const outputs = await kernel.run(
            { input_ids: Int32Array.from(tokens) },
            { sequence_length: tokens.length },
          );
          return [...(outputs.logits ?? [])];
        };
        const inPieces = [];
        let refusal = "";
        for (const [at, { tokens }] of runs.entries()) {
          if (at === runs.length - 1) refusal = await feed([...tokens, 0]).then(() => "ran", String);
          inPieces.push(await feed(tokens));
        }
        kernel.reset();
        return { inPieces, refusal, whole: await feed(runs.flatMap(({ tokens }) => tokens)) };
      },
      { model: [...model], context, device, runs },
    );
    expect(refusal).toMatch(/RangeError: the context is full/);
    for (const [at, logits] of [...inPieces, whole].entries()) {
      const wanted = runs[Math.min(at, runs.length - 1)]?.logits ?? [];
      const errors = wanted.map((logit, word) => Math.abs(logit - Number(logits[word])));
      expect(Math.max(...errors)).toBeLessThan(tolerance * Math.max(...wanted.map(Math.abs)));
    }
  });
}

test("the page asks for a decoder's context, and gives its rates", async ({ page }) => {
  await page.goto(`${sitePath}#networks`);
  await page
    .locator("form input[type=file]")
    .first()
    .setInputFiles({ name: "tiny.onnx", mimeType: "", buffer: model });
  await field(page, "Tokens").fill("24");
  await expect(page.getByText("past = 0..=23")).toBeVisible();
  await button(page, "Tune").click();
  await expect(page.getByRole("columnheader", { name: "Before" })).toBeVisible();
  await button(page, "Stop").click();
  await expect(figure(page, "Decoding")).toContainText("tokens/s", { timeout: 120_000 });
  await expect(figure(page, "Prompt")).toContainText("tokens/s");
});
