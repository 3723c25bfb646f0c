// The page and the lesson on the visitor's own processor.

import { expect, sitePath, test } from "./fixtures.js";
import {
  button,
  figure,
  openPage,
  smallMatmul,
  startTuning,
  tableRows,
  withoutWebGpu,
} from "./page-helpers.js";

test.use({ chosenDevice: "" });

test("without WebGPU the page starts on this CPU, and shows the kernel as text", async ({ page }) => {
  await withoutWebGpu(page);
  await openPage(page);
  await expect(page.getByRole("radio", { name: "This CPU" })).toBeChecked();
  await expect(page.getByRole("radio", { name: "WebGPU" })).toBeDisabled();
  await startTuning(page, smallMatmul, 6);
  await expect(figure(page, "Best time")).toContainText("median of");
  await expect(page.getByLabel("Kernel source")).toContainText('(func (export "');
});

test("it does so on a software adapter too, until WebGPU is chosen", async ({ page }) => {
  test.skip(process.env.STORMDROP_ADAPTER === "hardware", "the adapter is a real GPU");
  await openPage(page);
  await expect(page.getByRole("radio", { name: "This CPU" })).toBeChecked();
  await page.getByRole("radio", { name: "WebGPU" }).check();
  await page.reload();
  await expect(page.getByRole("note")).toContainText("This is a software adapter.");
});

test("the lesson's first step and its race run live", async ({ page }) => {
  await withoutWebGpu(page);
  await page.goto(`${sitePath}#learn`);
  await page.getByText("Live, on your own processor").click();
  await button(page, "Time 40 kernels").click();
  await expect(figure(page, "Your slowest")).toContainText(/\d× as long/);
  await button(page, "Stop").click();
  await expect(button(page, "Time 40 kernels")).toBeVisible();

  await page.goto(`${sitePath}#learn/race`);
  await page.getByRole("slider", { name: "Storm trials" }).press("Home");
  await page.getByRole("slider", { name: "Raindrop trials" }).press("Home");
  await page.getByText("Live, on your own processor").click();
  await button(page, "Race one seed").click();
  await expect(tableRows(page, "Live standings")).toHaveText(new Array(6).fill(/1\d\.\d+×$/));
});
