// The page and the JS API with a real agent, which the Rust tests' build provides.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { Page } from "@playwright/test";
import { strFromU8, unzipSync } from "fflate";
import { nativeBinary } from "../../scripts/run.js";
import { expect, sitePath, test } from "./fixtures.js";
import {
  button,
  download,
  downloadLog,
  endedTrials,
  figure,
  link,
  markup,
  openPage,
  smallMatmul,
  startTuning,
  status,
  trialsShown,
} from "./page-helpers.js";

test.skip(process.platform === "win32", "CPU kernels need POSIX threads");
// As `npm start` serves the page, which may then read less from other origins.
test.use({ baseURL: ({ isolatedOrigin }, use) => use(isolatedOrigin) });

const agents: ChildProcess[] = [];
test.afterEach(() => {
  for (const agent of agents.splice(0)) agent.kill();
});

async function startAgent(port = "0", variables = {}) {
  const agent = spawn(nativeBinary(), ["agent", "--port", port, "--token", "a-secret"], {
    stdio: ["ignore", "pipe", "ignore"],
    env: { ...process.env, STORMDROP_PROBE_SECONDS: "60", ...variables },
  });
  agents.push(agent);
  const [line] = await once(agent.stdout, "data");
  return { agent, address: String(line).trim() };
}

async function connect(page: Page, address: string) {
  await link(page, "Agents").click();
  await page.getByRole("textbox", { name: "Agent's address" }).fill(address);
  await button(page, "Connect").click();
}

const choice = (page: Page, name: string) => page.getByRole("radio", { name });

async function inMidRun(page: Page) {
  const { agent, address } = await startAgent();
  await openPage(page);
  await connect(page, address);
  await expect(choice(page, "Agent's cpu")).toBeChecked();
  await link(page, "Tune").click();
  await startTuning(page, smallMatmul, 5000);
  await expect.poll(() => trialsShown(page)).toBeGreaterThan(2);
  return { agent, address };
}

test("the page lists an agent's devices, tunes a CPU kernel and downloads it", async ({ page }) => {
  await openPage(page);
  await connect(page, ` ${(await startAgent()).address} `);
  await expect(choice(page, "Agent's cpu")).toBeChecked();
  await expect(choice(page, "Agent's cuda")).toHaveAccessibleName(/NVIDIA/);
  await expect(page.getByRole("region", { name: "Specification" })).toContainText(/Kernels inC.*Threads\d/);
  await link(page, "Tune on it").click();
  await expect(page.getByText("This is a software adapter.")).toBeHidden();
  await button(page, "Copy link").click();
  await expect(page.getByLabel("Link", { exact: true })).toHaveValue(
    /#tune\?v=1&example=matmul(?!.*(secret|ws))/,
  );

  await startTuning(page, smallMatmul, 20);
  await expect(status(page)).toContainText("Done");
  await expect(page.getByRole("region", { name: "Best kernel" })).toContainText(/output checked.*lines of C/);
  const files = unzipSync((await download(page, "Download kernel")).bytes);
  expect(Object.keys(files).sort()).toEqual(["kernel.c", "kernel.h", "manifest.json", "winners.json"]);
  expect(JSON.parse(strFromU8(files["manifest.json"] ?? new Uint8Array())).cflags).toContain("-O2");
  const log = await downloadLog(page);
  expect(log.filter(({ outcome }) => outcome.status === "started")).toEqual([]);
  expect(endedTrials(log).map(({ hardware, outcome }) => [hardware.target, outcome.status])).toEqual(
    Array(20).fill(["cpu", "timed"]),
  );
  expect(JSON.stringify([log, await page.evaluate(() => ({ ...localStorage }))])).not.toContain("a-secret");
});

test("a run outlives its agent's restart and a reload, and resumes only on its own device", async ({
  page,
}) => {
  const { agent, address } = await inMidRun(page);
  agent.kill("SIGKILL");
  await once(agent, "exit");
  const before = await trialsShown(page);
  await startAgent(new URL(address).port);
  await expect.poll(() => trialsShown(page)).toBeGreaterThan(before + 16);

  await page.reload();
  await expect(choice(page, "Agent's cpu")).toBeChecked();
  await choice(page, "WebGPU").check();
  await expect(button(page, "Resume")).toBeDisabled();
  await choice(page, "Agent's cpu").check();
  // While another test's worker holds the cores, Stop ends the wait, and nothing is timed afresh.
  await expect(async () => {
    const spent = await trialsShown(page);
    await button(page, "Resume").click();
    await expect.poll(() => trialsShown(page), { intervals: [50] }).toBeGreaterThan(spent);
    await button(page, "Stop").click();
    await expect(status(page)).toContainText("Stopped");
    expect(await figure(page, "Best time").textContent()).toContain("median of");
  }).toPass();
  expect((await downloadLog(page)).every(({ outcome }) => outcome.status === "timed")).toBe(true);
});

test("a dead agent shows at once, and no run lands on another device", async ({ page }) => {
  const { agent, address } = await inMidRun(page);
  agent.kill("SIGKILL");
  await expect(status(page)).toContainText("Waiting");
  await expect(page.getByRole("alert")).toContainText("The agent's device is not there.");
  await button(page, "Stop").click();
  await expect(figure(page, "Best time")).toContainText("not timed afresh");

  await page.reload();
  await expect(page.getByRole("alert")).toContainText("The agent's device is not there.");
  await expect(choice(page, "Agent's cpu")).toBeChecked();
  await expect(button(page, "Tune")).toBeDisabled();
  await link(page, "Agents").click();
  await expect(page.getByRole("alert")).toContainText("Not connected.");
  await startAgent(new URL(address).port);
  await expect(page.getByText("Connected to")).toBeVisible();
});

test("a failed connection names its cause", async ({ page, origin }) => {
  const { agent, address } = await startAgent();
  await page.goto(origin + sitePath);
  const problem = page.getByRole("alert");
  await connect(page, `${address}x`);
  await expect(problem).toContainText("the token is wrong");
  await connect(page, "localhost:8741");
  await expect(problem).toContainText("ws://HOST:PORT/DEVICE");
  await connect(page, `${origin.replace("http", "ws")}/cpu?token=x`);
  await expect(problem).toContainText("not a Stormdrop agent");

  // Another name for loopback makes this page a foreign one.
  await page.goto(origin.replace(/\/\/.*:/, "//foreign.localhost:") + sitePath);
  await connect(page, address);
  await expect(problem).toContainText("--allow-origin http://foreign.localhost:");

  agent.kill();
  await once(agent, "exit");
  await connect(page, address);
  await expect(problem).toContainText("No agent answers");
});

test("an agent's words stay text, and one that is disconnected is forgotten", async ({ page }) => {
  const { address } = await startAgent("0", { CC: markup });
  await openPage(page);
  await connect(page, address);
  await expect(choice(page, "Agent's cpu")).toHaveAccessibleName(/<img src=/);
  await expect(page.locator("#injected")).toHaveCount(0);
  await button(page, "Disconnect").click();
  await expect(choice(page, "WebGPU")).toBeChecked();
  expect(JSON.stringify(await page.evaluate(() => ({ ...sessionStorage })))).not.toContain("a-secret");
});
