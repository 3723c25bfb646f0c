// Each step of the lesson. What it shows is checked against the recordings' own rows.

import { gzipSync } from "node:zlib";
import type { Page } from "@playwright/test";
import { axes, matmul, scheduleOf } from "../../examples/lesson/space.js";
import { expect, sitePath, test } from "./fixtures.js";
import {
  button,
  download,
  drop,
  figure,
  lessonFile,
  markup,
  radio,
  status,
  tableRows,
  withoutWebGpu,
} from "./page-helpers.js";

/** The mean milliseconds of each row, by its cells as in `direct,1,1,4,4,1`. */
function timesOf(name: string): Map<string, number> {
  const rows = lessonFile(`${name}.csv`)
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(","));
  const mean = (cell = "") =>
    cell.split(";").reduce((sum, sample) => sum + Number(sample), 0) / cell.split(";").length;
  return new Map(rows.filter((cells) => cells[6]).map((cells) => [cells.slice(0, 6).join(), mean(cells[6])]));
}
const [times, otherTimes] = [timesOf("swiftshader"), timesOf("lavapipe")];
const winnerOf = (of: Map<string, number>) => [...of].reduce((a, b) => (b[1] < a[1] ? b : a));
const shown = (row: string) => `${times.get(row)?.toPrecision(3)}\u00a0ms`;

const slider = (page: Page, name: string) => page.getByRole("slider", { name });
const numberIn = async (page: Page, name: string) =>
  Number.parseFloat(await figure(page, name).locator("b").innerText());
const settled = (page: Page) =>
  expect(page.getByRole("region", { name: "Figures" })).toHaveAttribute("aria-busy", "false");
const means = async (page: Page) =>
  (await tableRows(page, "Standings").locator("td:nth-child(2)").allInnerTexts()).map(Number.parseFloat);

async function toEnd(page: Page, name: string) {
  await settled(page);
  await slider(page, name).press("End");
}

const steps: Record<string, (page: Page) => Promise<void>> = {
  async Kernels(page) {
    const loops = page.getByRole("region", { name: "Loop nest" });
    await expect(figure(page, "Measured time")).toContainText(shown("direct,1,1,4,4,1"));
    await expect(loops).toContainText("workgroups w0 < 32, w1 < 32");
    await slider(page, "Rows in a register tile").press("ArrowRight");
    await slider(page, "Columns in a register tile").fill("3");
    await expect(figure(page, "Measured time")).toContainText(shown("direct,2,8,4,4,1"));
    await expect(
      page.getByRole("img", { name: "A workgroup computes 8 × 32 of C, and an invocation 2 × 8." }),
    ).toBeVisible();
    await expect(loops).toContainText("workgroups w0 < 16, w1 < 4");
    await expect(loops.locator("mark").first()).toBeVisible();
    await expect(page.getByRole("textbox", { name: "WGSL" })).toContainText("C_acc3");
    await expect(figure(page, "Your best")).toContainText("in 3 trials");
    await expect(figure(page, "The tuner's best")).toContainText(/\d%.*after 3/);

    await radio(page, "staged").check();
    await expect(loops).toContainText("barrier");
    await slider(page, "Rows in a register tile").press("End");
    await slider(page, "Columns in a register tile").press("End");
    await expect(figure(page, "Measured time")).toContainText(/Invalid.*and the limit is/);
    await button(page, "Start over").click();
    await expect(figure(page, "Your best")).toContainText("in 1 trial");
  },

  async Landscape(page) {
    const map = page.getByRole("region", { name: "Heat map" });
    await expect(map.locator("tbody tr").nth(2).getByRole("button").nth(3)).toHaveText(
      shown("direct,4,8,4,4,1"),
    );
    await map.getByRole("button", { name: "invalid" }).last().click();
    await expect(figure(page, "Measured time")).toContainText("1024 registers in a tile");
    await page.getByLabel("Across", { exact: true }).selectOption("sketch");
    await radio(page, "At their best").check();
    await expect(map.getByRole("button")).toHaveCount(18);
    await map
      .getByRole("button", { name: shown(winnerOf(times)[0]) })
      .first()
      .click();
    await expect(figure(page, "Measured time")).toContainText("the fastest of all");
  },

  async Raindrop(page) {
    const story = [
      /lands on/,
      /lists \d untried neighbours/,
      /samples each/,
      /tests .* fresh pairs, p .* The gain is real/,
      /It moves/,
    ];
    for (const line of story) {
      await expect(status(page)).toHaveText(line);
      await button(page, "Step").click();
    }
    await toEnd(page, "Moment");
    const lucky = await numberIn(page, "The raindrop");
    await radio(page, "Unlucky").check();
    await toEnd(page, "Moment");
    await expect(status(page)).toContainText("trapped in a local minimum");
    expect([lucky > 90, (await numberIn(page, "The raindrop")) < 80]).toEqual([true, true]);
  },

  async Storm(page) {
    await expect(figure(page, "Population")).toContainText("8 of them measured");
    await expect(page.getByRole("img", { name: "each sketch's members" })).toContainText(
      /direct.*split.*staged/,
    );
    const first = await numberIn(page, "Best so far");
    await toEnd(page, "Round");
    await expect(figure(page, "The model's order")).toContainText("after 73 trials");
    expect(await numberIn(page, "The model's order")).toBeGreaterThan(0.5);
    expect(await numberIn(page, "Best so far")).toBeGreaterThan(first);
  },

  async Race(page) {
    await slider(page, "Seeds").fill("1");
    await expect(page.getByText("mean of 8 seeds")).toBeVisible();
    await settled(page);
    const long = await means(page);
    expect(long[0]).toBeGreaterThan(long[5] ?? 100);
    await slider(page, "Trials of storm").press("Home");
    await slider(page, "Trials of raindrop").press("Home");
    await slider(page, "Added noise").press("End");
    await settled(page);
    expect((await means(page)).map((mean, at) => mean < (long[at] ?? 0))).toEqual(Array(6).fill(true));
    const csv = (await download(page, "Table as CSV")).bytes.toString().split("\n");
    expect(csv[0]).toBe(
      "recording,search,strategy,trials,explore,exploit,noise,seeds,mean,standard_error,worst",
    );
    expect(csv[2]).toMatch(/^SwiftShader,"Storm, then raindrop",dpansor,5,5,0,0.5,8,0\.\d+,/);
  },

  async Transfer(page) {
    const share = winnerOf(times)[1] / (times.get(winnerOf(otherTimes)[0]) ?? 0);
    await expect(figure(page, "lavapipe's winner")).toContainText(`${Math.round(100 * share)}%`);
    await slider(page, "Trials").fill("1");
    await settled(page);
    const [warm = 0, cold = 0] = await means(page);
    expect(warm).toBeGreaterThan(cold);
  },
};

for (const hasWebGpu of [true, false]) {
  test(`walks every step ${hasWebGpu ? "with" : "without"} WebGPU, and asks nothing of another host`, async ({
    page,
    origin,
  }) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page
      .context()
      .on("request", (request) => request.url().startsWith(origin + sitePath) || faults.push(request.url()));
    if (!hasWebGpu) await withoutWebGpu(page);
    await page.goto(`${sitePath}#learn`);
    await expect(page.getByText("measured on google swiftshader, a software adapter")).toBeVisible();
    await expect(page.getByRole("region", { name: "Loop nest" })).toBeVisible();
    if (hasWebGpu) {
      await button(page, "Time it on this device").click();
      await expect(status(page)).toHaveText(/It takes [\d.]+\s.s on /);
    } else await expect(button(page, "Time it on this device")).toBeHidden();

    for (const [name, walk] of Object.entries(steps)) {
      if (name !== "Kernels") await page.getByRole("link", { name: `Next: ${name}` }).click();
      await test.step(name, () => walk(page));
      await expect(page.getByRole("alert")).toBeHidden();
    }
    expect(faults).toEqual([]);
  });
}

test("is interactive after at most 2 MB of gzipped transfer", async ({ page, origin }) => {
  const addresses = new Set<string>();
  page.context().on("request", (request) => addresses.add(request.url()));
  await page.goto(`${sitePath}#learn`);
  await expect(page.getByRole("region", { name: "Loop nest" })).toContainText("workgroups");
  await expect(figure(page, "The tuner's best")).toContainText("%");
  const bodies = await Promise.all(
    [...addresses].map(async (url) => (await fetch(new URL(url, origin))).arrayBuffer()),
  );
  expect([...addresses].filter((url) => url.endsWith(".wasm"))).toHaveLength(1);
  expect(bodies.reduce((sum, body) => sum + gzipSync(body).length, 0)).toBeLessThan(2e6);
});

test("takes any recording that is dropped on it, whose names stay text", async ({ page }) => {
  const table = (best: number) => {
    const row = (at: number) =>
      `${at % 20},${at < 20 ? markup.replaceAll('"', "'") : "b"},${at === 3 ? "" : 1 + Math.abs((at % 20) - best) + at / 20}`;
    return `<b>tile,mode,time_ms\n${Array.from({ length: 40 }, (_, at) => row(at)).join("\n")}`;
  };
  await page.goto(`${sitePath}#learn`);
  await expect(figure(page, "Measured time")).toBeVisible();
  await drop(page, { "bad.csv": "a,time_ms\n1,3 ms", "=one.csv": table(6) });
  await expect(page.getByRole("alert")).toContainText("bad.csv: line 2");
  await expect(figure(page, "Measured time")).toContainText("7.00\u00a0ms");
  await slider(page, "<b>tile").fill("3");
  await expect(figure(page, "Measured time")).toContainText("Invalid");

  const open = (step: string) => page.getByRole("navigation", { name: "Steps" }).getByText(step).click();
  await open("Landscape");
  await expect(page.getByRole("button", { name: "failed" })).toBeVisible();
  await open("Raindrop");
  await toEnd(page, "Moment");
  await expect(status(page)).toContainText("the best kernel of all");
  await open("Storm");
  await toEnd(page, "Round");
  await expect(figure(page, "Best so far")).toContainText("100%");
  await open("Transfer");
  await expect(page.getByText("Drop a second recording")).toBeVisible();
  await drop(page, { "=two.csv": table(9) });
  await expect(figure(page, "=one's winner")).toContainText("34%");
  await settled(page);
  expect((await download(page, "Table as CSV")).bytes.toString()).toContain("\n'=two,");
  await expect(page.locator("#injected")).toHaveCount(0);
});

test("a recording that is dropped while the lesson loads joins its own", async ({ page }) => {
  let release = () => {};
  const dropped = new Promise<void>((resolve) => {
    release = resolve;
  });
  await page.route("**/*.csv", (route) => dropped.then(() => route.continue()));
  await Promise.all([page.waitForRequest("**/*.csv"), page.goto(`${sitePath}#learn`)]);
  await drop(page, { "early.csv": "x,time_ms\n1,2" });
  release();
  await expect(page.getByLabel("Recording").getByRole("option")).toHaveText([
    "SwiftShader",
    "lavapipe",
    "early",
  ]);
  await expect(page.getByText("Replaying 1 kernel")).toBeVisible();
});

test("a recording of one kernel breaks no step", async ({ page }) => {
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.message));
  await page.goto(`${sitePath}#learn`);
  await expect(figure(page, "Measured time")).toBeVisible();
  await drop(page, { "a.csv": "x,time_ms\n1,2", "b.csv": "x,time_ms\n2,2" });
  await expect(page.getByText("Replaying 1 kernel")).toBeVisible();
  for (const step of Object.keys(steps)) {
    await page.getByRole("navigation", { name: "Steps" }).getByText(step).click();
    await expect(page.getByRole("link", { name: step }).first()).toHaveAttribute("aria-current", "step");
    await settled(page);
    await expect(page.getByRole("main")).not.toContainText(/NaN|undefined|Infinity|bug/);
  }
  expect(faults).toEqual([]);
});

for (const name of ["swiftshader", "lavapipe"]) {
  test(`${name}'s recording has just the kernels that fit it`, async ({ page }) => {
    let rows: (string | number)[][] = [[]];
    for (const values of Object.values(axes))
      rows = rows.flatMap((row) => values.map((value) => [...row, value]));
    // Invalid kernels have large tiles, and generating every kernel would take a while.
    rows = rows.filter((row, at) => at % 7 === 0 || Number(row[1]) * Number(row[2]) >= 512);
    const schedules = rows.map((row) =>
      scheduleOf(Object.fromEntries(Object.keys(axes).map((axis, at) => [axis, row[at] ?? ""]))),
    );
    await page.goto("/blank");
    const fits = await page.evaluate(
      async ({ url, source, hardware, schedules }) => {
        const wasm = await import(url);
        await wasm.default({ module_or_path: "/pkg/stormdrop.wasm" });
        return schedules.map((schedule) => {
          const { obstacle, parameters } = wasm.explain({ source, hardware, schedule });
          const isWhole = Object.entries(parameters).every(([name, value]) => schedule[name] === value);
          return isWhole ? obstacle === undefined : parameters;
        });
      },
      {
        url: "/generated/stormdrop.js",
        source: { ...matmul, files: {} },
        hardware: JSON.parse(lessonFile(`${name}.json`)),
        schedules,
      },
    );
    const recorded = timesOf(name);
    expect(fits).toEqual(rows.map((row) => recorded.has(row.join())));
  });
}
