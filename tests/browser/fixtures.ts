import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { test as base } from "@playwright/test";
import { root } from "../../scripts/run.js";
import { isolation, serve } from "../../scripts/serve.js";

export { expect } from "@playwright/test";

/** Where the built page is served: under a prefix, as it may be when deployed. */
export const sitePath = "/some/prefix/";

/** A copy of a build whose workers refuse no kernel as too slow, however busy the machine is. */
function patientCopy(build: string, copy: string): string {
  cpSync(join(root, build), copy, { recursive: true });
  const files = readdirSync(copy, { recursive: true, encoding: "utf8" }).map((name) => join(copy, name));
  for (const worker of files.filter((path) => /^worker.*\.js$/.test(basename(path))))
    writeFileSync(worker, `globalThis.STORMDROP_PROBE_SECONDS = 60;\n${readFileSync(worker, "utf8")}`);
  return copy;
}

/** Serves what `npm run build` left: the page and the JS API. */
async function serveBuild(headers: Record<string, string>, use: (origin: string) => Promise<void>) {
  const folder = mkdtempSync(join(tmpdir(), "stormdrop-site-"));
  const folders = {
    [sitePath]: patientCopy("www/dist", join(folder, "www")),
    "/pkg/": patientCopy("pkg/dist", join(folder, "pkg")),
    "/generated/": join(root, "pkg/generated"),
  };
  const server = await serve(folders, { headers });
  await use(server.origin);
  server.close();
  rmSync(folder, { recursive: true });
}

export const test = base.extend<{ chosenDevice: string }, { origin: string; isolatedOrigin: string }>({
  origin: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    ({}, use) => serveBuild({}, use),
    { scope: "worker" },
  ],
  // With a software adapter the page would start on the CPU.
  chosenDevice: ["webgpu", { option: true }],
  async context({ context, chosenDevice }, use) {
    await context.addInitScript((device) => {
      if (device && location.protocol === "http:") localStorage["stormdrop.device.v1"] ??= device;
    }, chosenDevice);
    await use(context);
  },
  isolatedOrigin: [
    // biome-ignore lint/correctness/noEmptyPattern: as above
    ({}, use) => serveBuild(isolation, use),
    { scope: "worker" },
  ],
  baseURL: ({ origin }, use) => use(origin),
});
