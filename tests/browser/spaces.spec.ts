// Templates and recordings, through the API and the page.

import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { strFromU8, unzipSync } from "fflate";
import type { LogRecord, Strategy } from "stormdrop";
import { nativeBinary, root } from "../../scripts/run.js";
import { expect, test } from "./api.js";
import {
  button,
  download,
  drop,
  editor,
  field,
  histogram,
  link,
  openPage,
  recordsIn,
  status,
} from "./page-helpers.js";

/** 720 rugged, noisy configurations, of which some fail. */
const table = [
  "wide,tall,mode,time_ms,samples_ms",
  ...Array.from({ length: 720 }, (_, at) => {
    const [wide, tall, mode] = [16 * (1 + (at % 20)), 1 + (Math.floor(at / 20) % 12), Math.floor(at / 240)];
    const time = 1 + Math.abs(Math.log((wide * tall) / 512)) + 0.1 * mode + 0.2 * Math.sin(at) ** 2;
    const samples = [1, 2, 3, 4].map((run) => time * (1 + 0.05 * Math.sin(at * run)));
    return `${wide},${tall},m${mode},${at % 17 === 5 ? "," : `${time},${samples.join(";")}`}`;
  }),
].join("\n");

test("a recording, a strategy and a seed give the same trials on wasm and native", async ({ api }, info) => {
  const cwd = info.outputDir;
  mkdirSync(cwd, { recursive: true });
  writeFileSync(join(cwd, "space.csv"), table);
  const strategies: Strategy[] = [
    "stormdrop",
    "dpansor",
    "ansor",
    "droplet",
    "annealing",
    "genetic",
    "random",
    "grid",
  ];
  for (const strategy of strategies) {
    const flags = `tune space.csv --strategy ${strategy} --trials 260 --seed 7 --record native.csv --json`;
    const native = JSON.parse(
      execFileSync(nativeBinary(), flags.split(" "), { cwd, stdio: "pipe" }).toString(),
    );
    const wasm = await api.evaluate(
      async ({ tune, recording }, { workload, strategy }) => {
        const records: LogRecord[] = [];
        const log = { read: async () => [], append: async (record: LogRecord) => void records.push(record) };
        const { best } = await tune({ workload, strategy, trials: 260, seed: 7, log });
        return { best, csv: await recording(records) };
      },
      { workload: table, strategy },
    );
    expect(wasm.csv).toBe(readFileSync(join(cwd, "native.csv"), "utf8"));
    expect(wasm.best).toEqual(native.best);
  }
});

test("the example templates pass in the browser, whose compiler's message is at the user's line", async ({
  api,
}) => {
  const sizes = { q4_matvec: { N: 37, K: 352 }, dot_product: { N: 4444 } };
  for (const [workload, small] of Object.entries(sizes)) {
    const result = await api.evaluate(({ tune }, options) => tune(options), {
      workload,
      sizes: small,
      trials: 5,
    });
    expect([result.trials, result.failures, result.best.verdict]).toEqual([5, {}, "passed"]);
  }
  const broken = histogram.replace("& 255", "& mask");
  const line = broken.split("\n").findIndex((text) => text.includes("mask")) + 1;
  await expect(api.evaluate(({ tune }, workload) => tune({ workload }), broken)).rejects.toThrow(
    new RegExp(`line ${line}: .*mask`),
  );
});

test("a template's textures are filled and checked in the browser", async ({ api }) => {
  const workload = readFileSync(join(root, "examples/templates/blur_image.wgsl"), "utf8")
    .replace("8, 16, 32, 64", "8, 16")
    .replace("1, 2, 4, 8", "1, 2")
    .replace("vec2f(0, 1)", "vec2f(0, f32(WIDE * HIGH != 32))");
  const options = { workload, sizes: { H: 5, W: 37 }, strategy: "grid" as const };
  const result = await api.evaluate(({ tune }, options) => tune(options), options);
  expect([result.trials, result.failures, result.best.verdict]).toEqual([4, { "wrong-result": 1 }, "passed"]);
});

test("the page tunes a template with its file, and replays a recording", async ({ page }) => {
  const pick = (files: Record<string, Buffer>) =>
    page
      .locator("input[type=file]")
      .setInputFiles(Object.entries(files).map(([name, buffer]) => ({ name, buffer, mimeType: "" })));
  await openPage(page);
  const source = histogram.replace("u32[WORDS]", 'u32[WORDS]("pixels.bin")').replace("262144", "100");
  await pick({ "mine.wgsl": Buffer.from(source), "pixels.bin": Buffer.alloc(400, "stormdrop") });
  await expect(editor(page)).toContainText("pixels.bin");
  await expect(page.getByLabel("Parameters")).toContainText("COPIES0, 1, 2, 4, 8");
  await field(page, "Trials").fill("5");
  await button(page, "Tune").click();
  await expect(status(page)).toHaveText("Done All the trials were spent.");
  await expect(page.getByText("output checked")).toBeVisible();
  const tuned = strFromU8(
    unzipSync((await download(page, "Download kernel")).bytes)["kernel.wgsl"] ?? new Uint8Array(),
  );
  expect(tuned.replace(/= \d+u;/g, "")).toBe(source.replace(/= \d+u;/g, ""));

  await pick({ "bad.csv": Buffer.from("a,time_ms\n1,3 ms") });
  await expect(page.getByRole("alert").filter({ hasText: "bad.csv" })).toContainText("line 2");
  await pick({ "space.csv.gz": gzipSync(table) });
  await expect(page.getByLabel("Parameters")).toContainText("modem0, m1, m2");
  await field(page, "Trials").fill("30");
  await button(page, "Tune").click();
  await expect(page.getByRole("figure", { name: "Best time" })).toContainText("replayed");
  const csv = await download(page, "Trials as CSV");
  expect([csv.name, csv.bytes.toString().trim().split("\n").length]).toEqual(["space.csv", 31]);
});

test("the log of an edited template is not taken for the built-in's", async ({ page }) => {
  await openPage(page);
  const logs: Record<string, string> = {};
  for (const [name, text] of Object.entries({
    plain: histogram,
    edited: histogram.replace("& 255", "% 256"),
  })) {
    await drop(page, { [`${name}.wgsl`]: text });
    await field(page, "WORDS").fill("100");
    await field(page, "Trials").fill("1");
    await button(page, "Tune").click();
    await expect(page.getByRole("heading", { name })).toBeVisible();
    await expect(status(page)).toContainText("Done");
    const records = recordsIn((await download(page, "Download log")).bytes.toString());
    logs[`${name}-log.jsonl`] = records.map((record) => JSON.stringify(record)).join("\n");
  }
  for (const [file, text] of Object.entries(logs)) {
    await link(page, "History").first().click();
    await expect(status(page)).toContainText("Tick up to");
    await drop(page, { [file]: text });
    await button(page, file.startsWith("plain") ? "histogram" : "edited-log").click();
    await expect(page.getByRole("region", { name: "Best kernel" })).toHaveAttribute("aria-busy", "false");
    await expect(page.getByRole("textbox", { name: "Kernel source" })).toHaveCount(
      file.startsWith("plain") ? 1 : 0,
    );
  }
});

test("Tune is not offered for what the device cannot run", async ({ page }) => {
  await openPage(page);
  await drop(page, { "mine.c": readFileSync(join(root, "examples/templates/blocked_matmul.c"), "utf8") });
  await expect(page.getByRole("alert")).toContainText("This template is C");
  await expect(button(page, "Tune")).toBeDisabled();
  await editor(page).fill("input x[1200000000]\noutput y[i < 1200000000] = x[i]");
  await expect(page.getByRole("alert")).toContainText(/bytes|MiB/);
  await expect(button(page, "Tune")).toBeDisabled();
});
