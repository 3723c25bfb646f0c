// Runs in the page, on the real engine.

import { strFromU8, unzipSync } from "fflate";
import { expect, sitePath, test } from "./fixtures.js";
import {
  button,
  download,
  downloadLog,
  drop,
  editor,
  endedTrials,
  field,
  figure,
  link,
  markup,
  openPage,
  smallMatmul,
  startTuning,
  status,
  tableRows,
  trialsShown,
} from "./page-helpers.js";

test("tunes to the end and downloads, from under a path prefix and no other host", async ({
  page,
  origin,
}) => {
  const strays: string[] = [];
  page.context().on("request", (request) => {
    if (!request.url().startsWith(origin + sitePath)) strays.push(request.url());
  });
  await openPage(page);
  await editor(page).fill(smallMatmul);
  await expect(field(page, "M")).toBeHidden();
  await field(page, "N").fill("24");
  await field(page, "Trials").fill("9");
  await page.getByLabel("Strategy").selectOption("Storm, then raindrop");
  await button(page, "Tune").click();

  await expect(status(page)).toHaveText("Done All the trials were spent.");
  await expect(page.getByText(/N\s=\s24 · .+ · Storm, then raindrop · seed\s1/)).toBeVisible();
  await expect(figure(page, "Trials")).toContainText("9 of 9");
  await expect(figure(page, "Speed-up")).toContainText(
    /[\d.]+×.*(over the default's [\d.]+\s.s.*95% interval|nothing beat it)/,
  );
  await expect(figure(page, "Best time")).toContainText(/[\d.]+\s.s ± [\d.]+%/);
  await expect(page.getByText("provisional")).toBeHidden();
  await expect(page.getByText("output checked")).toBeVisible();
  await expect(page.getByRole("table", { name: "Decisions" }).getByRole("row").first()).toBeVisible();

  const trials = endedTrials(await downloadLog(page));
  expect(trials).toHaveLength(9);
  for (const phase of ["storm", "raindrop"]) {
    const timed = trials.filter((trial) => trial.phase === phase && trial.outcome.status === "timed");
    await expect(page.getByRole("list", { name: "Legend" })).toContainText(`${phase} ${timed.length}`, {
      ignoreCase: true,
    });
    const marks = await page.locator(`.plot .series.${phase}`).getAttribute("d");
    expect(marks?.match(/M/g)).toHaveLength(timed.length);
  }

  const zip = await download(page, "Download kernel");
  const files = Object.fromEntries(
    Object.entries(unzipSync(zip.bytes)).map(([name, bytes]) => [name, strFromU8(bytes)]),
  );
  expect(zip.name).toBe("C from A, B.zip");
  expect(Object.keys(files)).toEqual(expect.arrayContaining(["kernel.js", "kernel.wgsl", "manifest.json"]));
  expect(JSON.parse(files["manifest.json"] ?? "").sizes).toEqual({ N: 24 });
  const shownLines = await page
    .getByRole("textbox", { name: "Kernel source" })
    .locator(".cm-line")
    .allTextContents();
  expect(files["kernel.wgsl"]?.split("\n").slice(0, 8)).toEqual(shownLines.slice(0, 8));
  expect(strays).toEqual([]);
});

test("stops with the best so far, and resumes from there", async ({ page }) => {
  await openPage(page);
  await startTuning(page, smallMatmul, 1000);
  await expect.poll(() => trialsShown(page)).toBeGreaterThanOrEqual(3);
  await expect(status(page)).toContainText("Storm");
  await expect(figure(page, "Speed-up")).toContainText("provisional");
  await expect(button(page, "Tune")).toBeDisabled();

  await button(page, "Stop").click();
  await expect(status(page)).toContainText("Stopped");
  await expect(button(page, "Download kernel")).toBeEnabled();
  const [before, spent] = [await downloadLog(page), await trialsShown(page)];

  await button(page, "Resume").click();
  await expect.poll(() => trialsShown(page)).toBeGreaterThan(spent);
  await button(page, "Stop").click();
  await expect(status(page)).toContainText("Stopped");
  const after = await downloadLog(page);
  expect(after.slice(0, before.length)).toEqual(before);
  expect(new Set(endedTrials(after).map(({ sourceHash }) => sourceHash)).size).toBe(await trialsShown(page));
  expect(endedTrials(after)).toHaveLength(await trialsShown(page));

  // The checked kernel is not lost to a resumed run that never ends.
  const stopped = await trialsShown(page);
  await button(page, "Resume").click();
  await expect.poll(() => trialsShown(page)).toBeGreaterThan(stopped);
  await page.reload();
  await expect(status(page)).toContainText("Interrupted");
  expect((await download(page, "Download earlier kernel")).bytes.length).toBeGreaterThan(1000);
});

test("after a reload in mid-run, shows the earlier trials and resumes to the end", async ({ page }) => {
  await openPage(page);
  await startTuning(page, smallMatmul, 16);
  await expect.poll(() => trialsShown(page), { intervals: [50] }).toBeGreaterThanOrEqual(2);
  const seen = await trialsShown(page);
  await page.reload();

  await expect(status(page)).toContainText("Interrupted");
  expect(await trialsShown(page)).toBeGreaterThanOrEqual(seen);
  await expect(figure(page, "Best time")).toContainText("provisional");
  await expect(page.getByRole("heading", { name: "Best kernel so far" })).toBeVisible();
  const before = endedTrials(await downloadLog(page));

  await button(page, "Resume").click();
  await expect(status(page)).toContainText("Done");
  await expect(figure(page, "Trials")).toContainText("16 of 16");
  const after = endedTrials(await downloadLog(page));
  // The trial in flight has no outcome, and no other is lost or measured twice.
  expect([15, 16]).toContain(after.length);
  expect(after.slice(0, before.length)).toEqual(before);
});

test("a run whose trials no longer hold stays as it is, and a new one takes over", async ({ page }) => {
  await openPage(page);
  await startTuning(page, smallMatmul, 1000);
  await expect.poll(() => trialsShown(page)).toBeGreaterThanOrEqual(2);
  await button(page, "Stop").click();
  await expect(status(page)).toContainText("Stopped");
  const [spent, log] = [await trialsShown(page), await downloadLog(page)];
  // As if the generator had changed one kernel.
  await page.evaluate(async (record) => {
    const request = indexedDB.open("stormdrop");
    await new Promise((resolve) => (request.onsuccess = resolve));
    const store = request.result.transaction("records", "readwrite").objectStore("records");
    store.add({
      log: sessionStorage.getItem("stormdrop.shown.v1 tune"),
      record: { ...record, sourceHash: "0" },
    });
    await new Promise((resolve) => (store.transaction.oncomplete = resolve));
  }, log.at(-1));

  await button(page, "Resume").click();
  await expect.poll(() => trialsShown(page)).toBeGreaterThan(spent);
  await button(page, "Stop").click();
  await expect(status(page)).toContainText("Stopped");
  const resumed = await downloadLog(page);
  expect(resumed.slice(0, log.length)).toEqual(log);
  expect(resumed.map(({ sourceHash }) => sourceHash)).not.toContain("0");
  await link(page, "History").first().click();
  await expect(tableRows(page, "Runs").locator("td:nth-child(5)").last()).toHaveText(String(spent + 1));
});

test("a lost device ends the run with its trials kept, and Resume carries on", async ({ page }) => {
  await openPage(page);
  await startTuning(page, smallMatmul, 1000);
  await expect.poll(() => trialsShown(page)).toBeGreaterThanOrEqual(2);
  function loseDevice() {
    const { createShaderModule } = GPUDevice.prototype;
    GPUDevice.prototype.createShaderModule = function (descriptor) {
      this.destroy();
      return createShaderModule.call(this, descriptor);
    };
    GPU.prototype.requestAdapter = async () => null;
  }
  // Those that only show a kernel's source may end at any time, and then never answer.
  void Promise.allSettled(page.workers().map((worker) => worker.evaluate(loseDevice)));
  await expect(status(page)).toContainText("Device lost");
  await expect(figure(page, "Best time")).toContainText("not timed afresh");
  await expect(button(page, "Download kernel")).toBeEnabled();
  const spent = await trialsShown(page);
  expect(spent).toBeGreaterThanOrEqual(2);

  await button(page, "Resume").click();
  await expect.poll(() => trialsShown(page)).toBeGreaterThan(spent);
});

test("a run learns from the earlier ones, unless it is told not to", async ({ page }) => {
  await openPage(page);
  await startTuning(page, smallMatmul, 4);
  await expect(status(page)).toContainText("Done");
  await expect(page.getByText("learnt from")).toBeHidden();

  await field(page, "Seed").fill("2");
  await startTuning(page, smallMatmul, 2);
  await expect(page.getByText("learnt from 1 earlier run")).toBeVisible();
  await expect(status(page)).toContainText("Done");
  expect(endedTrials(await downloadLog(page))).toHaveLength(2);

  await page.getByLabel("Learn from earlier runs").uncheck();
  await button(page, "Tune").click();
  await expect(page.getByText("learnt from")).toBeHidden();
  await expect(status(page)).toContainText("Done");
});

test("a fresh start keeps the earlier run until the user deletes it", async ({ page }) => {
  await openPage(page);
  await startTuning(page, smallMatmul, 2);
  await expect(status(page)).toContainText("Done");
  await startTuning(page, smallMatmul, 1);
  await expect(figure(page, "Trials")).toContainText("1 of 1");
  await expect(status(page)).toContainText("Done");

  await page.reload();
  await link(page, "History").first().click();
  await tableRows(page, "Runs").nth(1).getByRole("button", { name: "C from A, B" }).click();
  await expect(figure(page, "Trials")).toContainText("2 of 2");
  await expect(button(page, "Download kernel")).toBeEnabled();

  await link(page, "History").first().click();
  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Delete").nth(1).click();
  await expect(tableRows(page, "Runs")).toHaveCount(1);
  await link(page, "Tune").click();
  await expect(figure(page, "Trials")).toContainText("1 of 1");
});

test("says when a kernel is unchecked, and shows markup in a comment as text", async ({ page }) => {
  await openPage(page);
  await startTuning(page, `# ${markup}\ninput x[64]\noutput y[i < 64] = log(-1 - abs(x[i]))`, 1);
  await expect(page.getByRole("note").filter({ hasText: "This kernel is unchecked." })).toBeVisible();
  await expect(page.getByText("output checked")).toBeHidden();
  await expect(editor(page)).toContainText(markup);
  await expect(page.locator("#injected")).toHaveCount(0);
});

test("shows wrong results, and their messages as text", async ({ page }) => {
  const message = `${markup} is not 0.5`;
  await openPage(page);
  await startTuning(page, smallMatmul, 1);
  await expect(status(page)).toContainText("Done");

  // No legal schedule gives a wrong result, so one is added to a log.
  const [trial] = endedTrials(await downloadLog(page));
  const record = {
    ...trial,
    phase: "storm",
    sourceHash: "0",
    outcome: { status: "failed", failure: { kind: "wrong-result", message } },
  };
  await link(page, "History").first().click();
  await drop(page, { "wrong.jsonl": [trial, record].map((line) => JSON.stringify(line)).join("\n") });
  await button(page, "wrong").click();

  await expect(page.getByRole("alert")).toContainText("1 kernel gave a wrong result.");
  await expect(page.getByRole("list", { name: "Legend" })).toContainText("Failed 1");
  await page.getByText("Wrong result: 1 trial").click();
  await expect(page.getByText(message)).toBeVisible();
  await expect(page.locator("#injected")).toHaveCount(0);
});

const storageFaults = {
  "turned off": () => {
    IDBFactory.prototype.open = Storage.prototype.setItem = () => {
      throw new DOMException("no room", "SecurityError");
    };
  },
  "filled in mid-run": () => {
    const { add } = IDBObjectStore.prototype;
    let room = 3;
    IDBObjectStore.prototype.add = function (value) {
      if (room-- <= 0) throw new DOMException("no room", "QuotaExceededError");
      return add.call(this, value);
    };
  },
};

for (const [fault, arrange] of Object.entries(storageFaults)) {
  test(`with storage ${fault} it warns, and the whole run can be downloaded`, async ({ page }) => {
    await page.addInitScript(arrange);
    await openPage(page);
    await startTuning(page, smallMatmul, 4);
    await expect(status(page)).toContainText("Done");
    await expect(page.getByRole("note").filter({ hasText: "download what you want to keep" })).toContainText(
      "no room",
    );
    expect(endedTrials(await downloadLog(page))).toHaveLength(4);
    expect((await download(page, "Download kernel")).name).toBe("C from A, B.zip");
    await link(page, "History").first().click();
    await expect(tableRows(page, "Runs")).toHaveCount(1);
  });
}

test("a size can be a range, and its run has a time for each bucket", async ({ page }, { outputDir }) => {
  await page.goto(`${sitePath}#tune?example=matmul&size.M=1..%3D20&size.N=16&size.K=16&trials=4`);
  await expect(field(page, "M")).toHaveValue("1..=20");
  await field(page, "M").fill("9..=");
  await expect(field(page, "M")).toHaveJSProperty("validity.valid", false);
  await field(page, "M").fill("2..=12");
  await button(page, "Tune").click();
  const rows = tableRows(page, "Times by length");
  await expect(rows).toHaveText([/M.=.2\.\.=3.*s/, /M.=.4\.\.=12.*s/]);
  await expect(page.getByText("Check passed")).toBeVisible();
  await page.reload();
  await expect(rows).toHaveCount(2);
  await expect(field(page, "M")).toHaveValue("2..=12");
  await page.screenshot({ path: `${outputDir}/ranged.png`, fullPage: true });
});
