// The editor, the sizes and the device, before any run.

import { expect, sitePath, test } from "./fixtures.js";
import { button, editor, field, openPage, smallMatmul } from "./page-helpers.js";

test("marks a mistake where it is, and holds Tune back until it is mended", async ({ page }) => {
  await openPage(page);
  await editor(page).fill(`# Größe 🌧\n${smallMatmul.replace("B[k, j])", "Bee[k, j])")}`);
  await expect(page.getByRole("alert")).toContainText(/line 4, column 47: .*Bee/);
  await expect(page.locator(".cm-lintRange-error")).toHaveText("Bee");
  await expect(button(page, "Tune")).toBeDisabled();

  await editor(page).fill(smallMatmul);
  await expect(button(page, "Tune")).toBeEnabled();
  await expect(page.getByRole("alert")).toBeHidden();
  await expect(page.locator(".cm-lintRange-error")).toHaveCount(0);

  await field(page, "N").fill("0");
  await expect(page.getByRole("alert")).toContainText("N");
  await expect(button(page, "Tune")).toBeDisabled();
});

test("markup in place of a name stays text", async ({ page }) => {
  const text = "input <img id=injected>[4]";
  await openPage(page);
  await editor(page).fill(text);
  await expect(page.getByRole("alert")).toContainText("`<`");
  await expect(editor(page)).toHaveText(text);
  await expect(page.locator("#injected")).toHaveCount(0);
});

test("the text, sizes and options outlive a reload and a look at an example", async ({ page }) => {
  await openPage(page);
  await editor(page).fill(smallMatmul);
  await expect(field(page, "M")).toBeHidden();
  await field(page, "N").fill("17");
  await field(page, "Trials").fill("33");
  await field(page, "Seed").fill("7");
  await page.getByLabel("Strategy").selectOption("Raindrop only");
  await page.reload();

  await expect(editor(page)).toContainText("size N = 32");
  await expect(field(page, "N")).toHaveValue("17");
  await expect(field(page, "Trials")).toHaveValue("33");
  await expect(field(page, "Seed")).toHaveValue("7");
  await expect(page.getByLabel("Strategy")).toHaveValue("droplet");

  // The text has the last word: a size edited there ends its override.
  await editor(page).fill(smallMatmul.replace("32", "48"));
  await expect(field(page, "N")).toHaveValue("48");

  await page.getByLabel("Example").selectOption("softmax");
  await expect(editor(page)).toContainText("Softmax over rows");
  await page.getByLabel("Example").selectOption("Your own text");
  await expect(editor(page)).toContainText("size N = 48");
});

test("a damaged draft gives way to the first example", async ({ page }) => {
  await page.addInitScript(() => localStorage.setItem("stormdrop.draft.v1", '{"text": 5}'));
  await openPage(page);
  await expect(page.getByLabel("Example")).toHaveValue("matmul");
});

test.describe("on a software adapter", () => {
  test.skip(process.env.STORMDROP_ADAPTER === "hardware", "the adapter is a GPU");

  test("says so, and starts small until the full sizes are restored", async ({ page }) => {
    await openPage(page);
    await expect(page.getByRole("note")).toContainText("This is a software adapter.");
    await expect(page.getByRole("region", { name: "Device" })).toContainText(/swiftshader/i);
    await expect(field(page, "M")).toHaveValue("128");
    await expect(field(page, "Trials")).toHaveValue("60");

    await button(page, "Restore full sizes").click();
    await expect(field(page, "M")).toHaveValue("512");
    await expect(page.getByText("268 MFLOP a run")).toBeVisible();
  });

  test("shrinks a typed workload, but for its small and derived sizes", async ({ page }) => {
    await openPage(page);
    await editor(page).fill(`size C = 3, N = 1024, TWICE = 2 * N
input A[C, N, TWICE], B[TWICE, N]
output Y[c < C, i < N, j < N] = sum[k < TWICE](A[c, i, k] * B[k, j])`);
    await expect(field(page, "TWICE")).toHaveValue("2048");
    await button(page, "Use smaller sizes").click();
    await expect(field(page, "N")).toHaveValue("64");
    await expect(field(page, "TWICE")).toHaveValue("128");
    await expect(field(page, "C")).toHaveValue("3");
  });
});

const obstacles: [cause: string, remedy: string, arrange: () => void][] = [
  ["This browser has no WebGPU.", "recent Chrome", () => Reflect.deleteProperty(Navigator.prototype, "gpu")],
  [
    "WebGPU needs a secure address.",
    "https",
    () => Object.defineProperty(window, "isSecureContext", { value: false }),
  ],
  ["offers no adapter.", "graphics acceleration", withoutAdapter],
];

function withoutAdapter() {
  GPU.prototype.requestAdapter = async () => null;
}

for (const [cause, remedy, arrange] of obstacles) {
  test(`explains "${cause}", and the editor still works`, async ({ page }) => {
    await page.addInitScript(arrange);
    await openPage(page);
    await expect(page.getByRole("alert")).toContainText(cause);
    await expect(page.getByRole("alert")).toContainText(remedy);
    await expect(button(page, "Tune")).toBeDisabled();

    await editor(page).fill("output y[] = nowhere[0]");
    await expect(page.locator(".cm-lintRange-error")).toHaveText("nowhere");
  });
}

test("an adapter that has gone is explained as a block", async ({ page }) => {
  await openPage(page);
  await page.addInitScript(withoutAdapter);
  await page.goto(sitePath);
  await expect(page.getByRole("alert")).toContainText("The browser has withdrawn the GPU from this page.");
});
