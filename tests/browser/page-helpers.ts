// The Tune view as a user sees it, shared by the page's tests.

import { readFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import type { LogRecord } from "stormdrop";
import { expect, sitePath } from "./fixtures.js";

export const smallMatmul = `size N = 32
input A[N, N], B[N, N]
output C[i < N, j < N] = sum[k < N](A[i, k] * B[k, j])`;

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const field = (page: Page, name: string) => page.getByRole("spinbutton", { name, exact: true });
export const figure = (page: Page, name: string) => page.getByRole("figure", { name, exact: true });
export const editor = (page: Page) => page.getByRole("textbox", { name: "Workload text" });
export const status = (page: Page) => page.getByRole("status");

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

export async function downloadLog(page: Page): Promise<LogRecord[]> {
  const { bytes } = await download(page, "Download log");
  return bytes
    .toString()
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
}

/** The record that each trial wrote as it ended, and none of those from when it was timed again. */
export const endedTrials = (log: LogRecord[]) =>
  log.filter(({ outcome }) => outcome.status !== "started" && !("retimed" in outcome));
