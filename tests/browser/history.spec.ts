// Logs from elsewhere, the closer looks at a run, and links. None of them needs WebGPU.

import type { Page } from "@playwright/test";
import { expect, sitePath, test } from "./fixtures.js";
import {
  button,
  download,
  drop,
  editor,
  field,
  figure,
  histogram,
  lessonFile,
  link,
  madeUpLog,
  markup,
  openPage,
  radio,
  recordsIn,
  smallMatmul,
  status,
  tableRows,
  withoutWebGpu,
} from "./page-helpers.js";

test.beforeEach(({ page }) => withoutWebGpu(page));

async function imported(page: Page, files: Record<string, string>) {
  await page.goto(`${sitePath}#history`);
  await expect(status(page)).toContainText("There are none yet.");
  await drop(page, files);
  await expect(status(page)).toContainText("Imported");
}

const column = (page: Page, table: string, at: number) =>
  tableRows(page, table).locator(`td:nth-child(${at})`);

test("a log becomes a run for each device, which are compared and exported whole", async ({ page }) => {
  const [fast, slow] = [madeUpLog(`=${markup}`, 16), madeUpLog("slow", 8, 3)];
  await imported(page, {
    "two.jsonl": `\ufeff${(fast + slow).replaceAll("\n", "\r\n")}{"version":1,"wor`,
    "bad.jsonl": `${slow}oops\n${slow}`,
    "empty.jsonl": "",
  });
  await expect(status(page)).toContainText("Imported 2 runs.");
  await expect(page.getByRole("alert")).toContainText(/bad.jsonl: line 9.*empty.jsonl: it is empty/s);

  await page.reload();
  await button(page, "Time").click();
  await expect(column(page, "Runs", 3)).toHaveText([`=${markup}, replayed`, "slow, replayed"]);
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await expect(page.getByRole("row", { name: "Over the fastest" })).toHaveText(/1.00×3.00×/);
  const progress = page.getByRole("img", { name: "The progress of 2 runs" });
  await expect(progress.locator('[aria-label="line"] path')).toHaveCount(2);
  expect((await download(page, "Table as CSV")).bytes.toString()).toContain(
    `"'=<img src=""x"" id=""injected"">, replayed",Imported,16,0.001,no,`,
  );
  await expect(page.locator("#injected")).toHaveCount(0);

  const exported = recordsIn((await download(page, "Export all")).bytes.toString());
  expect(exported).toHaveLength(24);
  expect(exported).toEqual(expect.arrayContaining(recordsIn(fast + slow)));
});

test("10,000 trials are sorted, diffed and explained, and add few elements to the page", async ({ page }) => {
  await imported(page, { "long.jsonl": madeUpLog("a device", 10_000) });
  await button(page, "long").click();
  await expect(figure(page, "Speed-up")).toContainText("8.00×");
  expect((await page.locator(".plot .series.storm").getAttribute("d"))?.match(/M/g)).toHaveLength(6666);

  await radio(page, "Trials and diff").check();
  await expect(page.getByRole("list", { name: "Changed decisions" })).toHaveText("tile 1 → 8");
  await button(page, "Time").click();
  await expect(column(page, "Trials", 4).first()).toHaveText("1.00\u00a0ms");
  await button(page, "Time").click();
  await expect(page.getByRole("columnheader", { name: "Time" })).toHaveAttribute("aria-sort", "descending");
  await button(page, "Next").click();
  await expect(page.getByText("13 to 24 of 10,000")).toBeVisible();
  await expect(column(page, "Trials", 4).first()).toHaveText("8.80\u00a0ms");
  expect(await page.locator("*").count()).toBeLessThan(1000);

  await radio(page, "What mattered").check();
  await expect(tableRows(page, "Effects of the decisions")).toHaveText([
    /^tile81(7.99|8.00)×/,
    "unrollfalsetrue1.10×",
    /^idle..1.00×/,
  ]);
  await expect(page.getByText("accounts for 100% of the variance")).toBeVisible();
});

test("a recording is replayed in Tune, and the other views say what they need", async ({ page }) => {
  await openPage(page);
  await drop(page, { "space.csv": lessonFile("lavapipe.csv") });
  await expect(page.getByLabel("Parameters")).toContainText("direct, split, staged");
  await field(page, "Trials").fill("40");
  await button(page, "Tune").click();
  await expect(figure(page, "Best time")).toContainText("replayed");
  await radio(page, "Roofline").check();
  await expect(page.getByText("A roofline needs a workload's text")).toBeVisible();

  await link(page, "Networks").click();
  await expect(page.getByRole("alert")).toContainText("This browser has no WebGPU.");
  await expect(page.getByRole("rowheader").first()).toContainText("Conv");
  await expect(button(page, "Tune")).toBeDisabled();
  await link(page, "Agents").click();
  await expect(page.getByRole("radio", { name: "WebGPU" })).toBeDisabled();
  await expect(page.getByText("stormdrop agent", { exact: true })).toBeVisible();
  await link(page, "History").click();
  await expect(tableRows(page, "Runs")).toHaveText([/space.*replayed.*in turns40/]);
});

test("a link carries the settings to another browser, and keeps that user's own text", async ({
  page,
  browser,
}) => {
  const text = `# ${markup} & 100% + é\n${smallMatmul}`;
  await openPage(page);
  await editor(page).fill(text);
  await expect(field(page, "M")).toBeHidden();
  await field(page, "N").fill("17");
  await field(page, "Seed").fill("7");
  await page.getByLabel("Strategy").selectOption("Storm only");
  await button(page, "Copy link").click();
  const address = await page.getByLabel("Link", { exact: true }).inputValue();

  const other = await browser.newPage();
  const sockets: string[] = [];
  other.on("websocket", (socket) => sockets.push(socket.url()));
  await other.goto(address.split("#")[0] ?? "");
  await expect(field(other, "M")).toBeVisible();
  await editor(other).fill("# mine");
  await other.goto(`${address}&start=1&device=${encodeURIComponent("ws://127.0.0.1:1/cpu?token=t")}`);
  await expect(field(other, "N")).toHaveValue("17");
  await expect(editor(other)).toContainText(`# ${markup} & 100% + é`);
  await expect(field(other, "Seed")).toHaveValue("7");
  await expect(other.getByLabel("Strategy")).toHaveValue("ansor");
  await expect(button(other, "Tune")).toBeEnabled();
  await editor(page).fill(text.replace("N = 32", "N = 20"));
  await expect(field(page, "N")).toHaveValue("20");
  await button(page, "Copy link").click();
  await expect(page.getByLabel("Link", { exact: true })).not.toHaveValue(/size\.N/);
  await expect(other.getByRole("heading", { name: "One computation, many kernels" })).toBeVisible();
  await expect(other.getByRole("link", { name: "connect an agent" })).toBeVisible();
  expect(sockets).toEqual([]);
  await other.getByLabel("Example").selectOption("Your own text");
  await expect(editor(other)).toHaveText("# mine");
  await other.close();
});

test("a damaged link is refused with its cause", async ({ page }) => {
  const causes = {
    [`example=${encodeURIComponent(markup)}`]: `there is no example "${markup}"`,
    "example=matmul&strategy=toString": 'there is no strategy "toString"',
    "example=matmul&size.Q=4": 'no size "Q"',
    "example=matmul&trials=-1": "trials",
    "v=2&example=matmul": "a later Stormdrop",
  };
  for (const [query, cause] of Object.entries(causes)) {
    await page.goto(`${sitePath}#tune?${query}`);
    await expect(page.getByRole("alert").filter({ hasText: "This link cannot be opened" })).toContainText(
      cause,
    );
    await expect(page).toHaveURL(/#tune$/);
  }
  await expect(page.locator("#injected")).toHaveCount(0);
  await expect(page.getByLabel("Example")).toHaveValue("matmul");
});

/** Of 2 ms by default, and with a result of 5 ms. */
function runWith(about: object, stop: string): string {
  const [usual, other] = recordsIn(madeUpLog("a device", 2, 0.25));
  const best = {
    seconds: 5e-3,
    spread: 0,
    samples: 3,
    sketch: "",
    verdict: "passed",
    parameters: other?.parameters,
  };
  const result = { stop, best, defaultSeconds: 2e-3, speedup: { ratio: 0.4, low: 0.3, high: 0.5 } };
  const outcome = { ...other?.outcome, samples: [6e-3] };
  const lines = [usual, { ...other, outcome, about: { startedAt: 0, search: {}, result, ...about } }];
  return lines.map((line) => `${JSON.stringify({ ...line, run: stop })}\n`).join("");
}

test("a slow kernel made by hand is not the best, and one whose device was lost was not timed afresh", async ({
  page,
}) => {
  const search = { schedule: { tile: 2, unroll: false, idle: 0 } };
  await imported(page, {
    "two.jsonl":
      runWith({ name: "mine", search }, "trials") + runWith({ name: "cut", startedAt: -1 }, "device-lost"),
  });
  await expect(column(page, "Runs", 6)).toHaveText(["5.00\u00a0ms", "6.00\u00a0msprovisional"]);
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  expect((await download(page, "Table as CSV")).bytes.toString()).toMatch(/0.005,yes,0.4\n.*0.006,no,\n/);
  // The one line is at the default's time, and both dots are slower, which is higher.
  const line = await page.locator('[aria-label="line"] path').boundingBox();
  await expect(page.locator('[aria-label="dot"] circle')).toHaveCount(2);
  for (const dot of await page.locator('[aria-label="dot"] circle').all())
    expect((await dot.boundingBox())?.y).toBeLessThan((line?.y ?? 0) - 50);

  await button(page, "mine").click();
  await expect(figure(page, "Your kernel's time")).toContainText("5.00\u00a0ms");
  await expect(figure(page, "Speed-up")).toContainText("slower than the default's");
  await expect(page.locator(".results").getByText(/best/i)).toHaveCount(0);
  await link(page, "History").first().click();
  await button(page, "cut").click();
  await expect(figure(page, "Best time")).toContainText("trial 2, not timed afresh");
});

test("each of the user's texts is kept, whatever is typed into an example", async ({ page }) => {
  const picker = page.getByLabel("Example");
  await openPage(page);
  await editor(page).fill("# mine");
  await drop(page, { "opened.drop": smallMatmul });
  await expect(editor(page)).toContainText("size N = 32");
  await editor(page).press("Control+z");
  await picker.selectOption("softmax");
  await editor(page).press("x");
  await page.reload();
  await expect(editor(page)).toContainText("Softmax");
  for (const [label, text] of [
    ["Your own text", /^# mine$/],
    ["opened.drop", /^size N = 32/],
    ["Your own text 2", /x.*Softmax|Softmax.*x/],
  ] as const) {
    await picker.selectOption(label);
    await expect(editor(page)).toHaveText(text);
  }
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete this text").click();
  await page.reload();
  await expect(picker.locator("> option")).toHaveText(["opened.drop", "Your own text"]);
});

test("a template's files and a recording outlive a reload", async ({ page }) => {
  await openPage(page);
  const source = histogram.replace("u32[WORDS]", 'u32[WORDS]("pixels.bin")').replace("262144", "2");
  await drop(page, { "mine.wgsl": source, "pixels.bin": "12345678" });
  await expect(page.getByLabel("Parameters")).toContainText("COPIES");
  await page.reload();
  await expect(page.getByLabel("Parameters")).toContainText("COPIES");
  await drop(page, { "space.csv": lessonFile("lavapipe.csv") });
  await expect(page.getByLabel("Parameters")).toContainText("direct, split");
  await page.reload();
  await expect(page.getByLabel("Parameters")).toContainText("direct, split");
});

test("a file that is no workload is named for what it is, and leaves the text alone", async ({ page }) => {
  await openPage(page);
  const files = {
    "empty.drop": ["", "it is empty"],
    "pointer.drop": ["version https://git-lfs.github.com/spec/v1\n", "git lfs pull"],
    "page.wgsl": ["<!DOCTYPE html><html>", "an HTML page"],
    "model.pt": ["PK\x03\x04", "PyTorch"],
    "train.py": ["import torch", "Python"],
    "run.jsonl": [madeUpLog("a device", 1), "import it in History"],
    "notes.md": ["hello", "Tune takes one workload"],
  };
  for (const [name, [text = "", what = ""]] of Object.entries(files)) {
    await drop(page, { [name]: text });
    await expect(page.getByRole("alert").filter({ hasText: name })).toContainText(what);
  }
  await expect(page.getByLabel("Example")).toHaveValue("matmul");
});

test("a mistake is underlined in its place in a file with CRLF", async ({ page }) => {
  await openPage(page);
  await drop(page, {
    "windows.drop": smallMatmul.replace("B[k, j])", "Bee[k, j])").replaceAll("\n", "\r\n"),
  });
  await expect(page.locator(".cm-lintRange-error")).toHaveText("Bee");
});
