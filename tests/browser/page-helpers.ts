// The page as a user sees it, shared by the page's tests.

import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import type { LogRecord } from "stormdrop";
import { root } from "../../scripts/run.js";
import { expect, sitePath } from "./fixtures.js";

export const smallMatmul = `size N = 32
input A[N, N], B[N, N]
output C[i < N, j < N] = sum[k < N](A[i, k] * B[k, j])`;

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const field = (page: Page, name: string) =>
  page.getByRole("spinbutton", { name, exact: true }).or(page.getByRole("textbox", { name, exact: true }));
export const figure = (page: Page, name: string) => page.getByRole("figure", { name, exact: true });
export const editor = (page: Page) => page.getByRole("textbox", { name: "Workload text" });
export const status = (page: Page) => page.getByRole("status");

export const link = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
export const radio = (page: Page, name: string) => page.getByRole("radio", { name, exact: true });
export const tableRows = (page: Page, name: string) =>
  page.getByRole("table", { name, exact: true }).locator("tbody tr");

/** Stays text, or leaves an element for a test to find. */
export const markup = '<img src="x" id="injected">';

export const withoutWebGpu = (page: Page) =>
  page.addInitScript(() => Reflect.deleteProperty(Navigator.prototype, "gpu"));

export const lessonFile = (name: string) => readFileSync(join(root, "examples/lesson", name), "utf8");

export const histogram = readFileSync(join(root, "examples/templates/histogram.wgsl"), "utf8");

export async function drop(page: Page, files: Record<string, string>) {
  // A view takes drops only once it is on show.
  const view = await page.evaluate(() => /^#\w+/.exec(location.hash)?.[0] ?? "#tune");
  await expect(page.locator('nav [aria-current="page"]')).toHaveAttribute("href", view);
  const dataTransfer = await page.evaluateHandle((files) => {
    const transfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
    return transfer;
  }, files);
  await page.getByRole("main").dispatchEvent("drop", { dataTransfer });
}

/** A log in which `tile` doubles the time at each step from 8, `unroll` adds a tenth, and `idle` does nothing. */
export function madeUpLog(device: string, trials: number, slowness = 1): string {
  const record = (_: unknown, at: number) => {
    const [step, unroll, idle] = [at % 4, (at >> 2) % 2, at >> 3];
    return {
      version: 1,
      workload: { hash: "1", signature: "x[8] -> y[8]", sizes: { N: 8 } },
      hardware: { name: device, driver: "a test", software: false, emulated: false, target: "recording" },
      phase: at === 0 ? "default" : at % 3 ? "storm" : "raindrop",
      sketch: "",
      parameters: { tile: 2 ** step, unroll: unroll === 1, idle: idle % 5 },
      sourceHash: String(at),
      outcome: {
        status: "timed",
        samples: [slowness * 1e-3 * 2 ** (3 - step) * 1.1 ** unroll],
        drift: 1,
        verdict: "passed",
      },
    };
  };
  return Array.from({ length: trials }, record)
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("");
}

export async function openPage(page: Page) {
  await page.goto(sitePath);
  await expect(field(page, "M")).toBeVisible();
}

export async function startTuning(page: Page, workload: string, trials: number) {
  await editor(page).fill(workload);
  await field(page, "Trials").fill(String(trials));
  await button(page, "Tune").click();
}

export async function trialsShown(page: Page): Promise<number> {
  return Number(await figure(page, "Trials").locator("b").textContent());
}

export async function download(page: Page, label: string) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, label).click()]);
  return { name: file.suggestedFilename(), bytes: await readFile(await file.path()) };
}

/** Without what the page adds of their runs. */
export function recordsIn(log: string): LogRecord[] {
  const lines = log.trimEnd().split("\n");
  return lines.map((line) => JSON.parse(line)).map(({ run: _run, about: _about, ...record }) => record);
}

export const downloadLog = async (page: Page) =>
  recordsIn((await download(page, "Download log")).bytes.toString());

/** The record that each trial wrote as it ended, and none of those from when it was timed again. */
export const endedTrials = (log: LogRecord[]) =>
  log.filter(({ outcome }) => outcome.status !== "started" && !("retimed" in outcome));
