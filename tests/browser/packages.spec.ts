// Each package, installed outside the checkout as a user would, tunes a kernel. With STORMDROP_INSTALL=git
// they come from the checkout's last commit, by its git URL, and are built from nothing.

import { type ChildProcess, execSync, spawn } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { stripVTControlCharacters } from "node:util";
import { root, targetFolder } from "../../scripts/run.js";
import { serve } from "../../scripts/serve.js";
import { test as base, expect } from "./fixtures.js";
import { button, figure, status, withoutWebGpu } from "./page-helpers.js";

const gitUrl = process.env.STORMDROP_INSTALL === "git" && pathToFileURL(root).href;
const { version } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
// Under `npm test` these would point npm back at the checkout.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local)|INIT_CWD)/.test(name),
  ),
);

const shell = (cwd: string, command: string) =>
  execSync(command, { cwd, env, encoding: "utf8", stdio: "pipe" });

const test = base.extend<{ folder: string; start(command: string): Promise<string> }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  async folder({}, use) {
    const folder = mkdtempSync(join(tmpdir(), "stormdrop "));
    await use(folder);
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  },
  /** Starts a server, and gives the address that it prints. */
  async start({ folder }, use) {
    const servers: ChildProcess[] = [];
    await use(async (command) => {
      const server = spawn(command, {
        cwd: folder,
        env,
        shell: true,
        detached: true,
        stdio: ["ignore", "pipe", "inherit"],
      });
      servers.push(server);
      for await (const line of createInterface(server.stdout)) {
        const [address] = stripVTControlCharacters(line).match(/(http|ws):\/\/\S+/) ?? [];
        if (address) return address;
      }
      throw new Error(`${command} printed no address`);
    });
    for (const { pid = Number.NaN } of servers) {
      if (process.platform === "win32") shell(root, `taskkill /f /t /pid ${pid}`);
      else process.kill(-pid);
    }
  },
});

test.setTimeout(40 * 60_000);

test("the npm package tunes in a Vite app and a plain page, and serves its own", async ({
  page,
  context,
  folder,
  start,
}) => {
  cpSync(join(root, "examples/app"), folder, {
    recursive: true,
    filter: (path) => !path.includes("node_modules"),
  });
  if (!gitUrl) shell(root, `npm pack --ignore-scripts --pack-destination "${folder}"`);
  shell(
    folder,
    `npm install --prefer-offline --no-audit --no-fund "${gitUrl ? `git+${gitUrl}` : `stormdrop-${version}.tgz`}"`,
  );

  await test.step("its types hold", () => {
    shell(folder, "npm run build");
    writeFileSync(
      join(folder, "src/wrong.ts"),
      'import { tune } from "stormdrop";\ntune({ workload: "matmul", trials: "3" });',
    );
    expect(() => shell(folder, "npx tsc 1>&2")).toThrow(
      /wrong.ts.*'string' is not assignable to type 'number/,
    );
  });

  const site = await serve({
    "/": folder,
    "/built/": join(folder, "dist"),
    "/assets/": join(folder, "dist/assets"),
  });
  await test.step("the example tunes once, and blurs", async () => {
    await page.goto(`${site.origin}/built/`);
    await expect(status(page)).toHaveText(/^Blurred on the .PU, with a newly tuned kernel.$/);
    await withoutWebGpu(page);
    await page.reload();
    await expect(status(page)).toHaveText("Blurred on the CPU, with the kernel from an earlier visit.");
    // Across the edge between two squares, each pixel has another ninth of the white one.
    const greys = await page.locator("#blurred").evaluate((canvas: HTMLCanvasElement) => {
      return [
        ...(canvas
          .getContext("2d")
          ?.getImageData(27, 16, 10, 1)
          .data.filter((_, at) => at % 4 === 0) ?? []),
      ];
    });
    expect(greys).toEqual([0, 28, 57, 85, 113, 142, 170, 198, 227, 255]);
  });

  await test.step("so it does on Vite's own server", async () => {
    await page.goto(await start("npm run dev -- --host 127.0.0.1"));
    await expect(status(page)).toContainText(/trial \d+ of|Blurred/);
  });

  await test.step("the manual's plain page tunes", async () => {
    const [, html = ""] =
      /```html\n(.*?)```/s.exec(readFileSync(join(root, "docs/install.md"), "utf8")) ?? [];
    writeFileSync(join(folder, "plain.html"), html.replace(/trials: \d+/, "trials: 2"));
    const plain = await context.newPage();
    await plain.goto(`${site.origin}/plain.html`);
    await expect(plain.locator("body")).toContainText(/The best kernel takes 0.\d+ s/);
  });
  site.close();

  await test.step("npx serves the page", async () => {
    const address = await start("npx stormdrop --port 0");
    await page.goto(`${address}#tune?example=matmul&size.M=16&size.N=16&size.K=16&trials=2`);
    expect(await page.evaluate(() => crossOriginIsolated)).toBe(true);
    await page.getByRole("radio", { name: "This CPU" }).check();
    await button(page, "Tune").click();
    await expect(figure(page, "Best time")).toContainText("median of");
    expect(() => shell(folder, "npx stormdrop tune matmul")).toThrow(/cargo install/);
  });
});

test("the crate gives a command line that tunes through its own agent", async ({ folder, start }) => {
  const into = `--locked --root "${folder}"`;
  if (gitUrl) shell(folder, `cargo install ${into} --git "${gitUrl}"`);
  else {
    shell(root, "cargo package --locked --allow-dirty --no-verify");
    cpSync(join(targetFolder, `package/stormdrop-${version}.crate`), join(folder, "crate.tgz"));
    shell(folder, "tar -xzf crate.tgz");
    // The libraries that the tests have built are used again, and the crate itself is not optimised.
    const quickly = `--debug --target-dir "${targetFolder}" --config profile.dev.package.stormdrop.opt-level=0`;
    shell(folder, `cargo install ${into} ${quickly} --path stormdrop-${version}`);
  }
  const program = `"${join(folder, "bin/stormdrop")}"`;
  const address = (await start(`${program} agent --port 0`)).replace(
    "/cpu",
    process.platform === "win32" ? "/webgpu" : "/cpu",
  );
  const result = JSON.parse(
    shell(
      folder,
      `${program} tune row_sum --size R=8 --size N=64 --trials 3 --prior builtin --device "${address}" --json`,
    ),
  );
  expect([result.trials, result.best.verdict]).toEqual([3, "passed"]);
});
