// Finds and launches a Chromium with WebGPU, for the tests and the benchmarks.

import { existsSync } from "node:fs";
import { machine } from "node:os";
import { join } from "node:path";
import { chromium } from "@playwright/test";
import { cacheFolder } from "./cache.js";
import { findProgram } from "./run.js";

/** Where `npm test` unpacks Debian's package, if it has no other way to a browser. */
export const unpackedChromium = cacheFolder("chromium");

/**
 * The browser named by STORMDROP_CHROMIUM, on PATH, or unpacked. Without one, Playwright's own is used.
 * @returns {import("@playwright/test").LaunchOptions | undefined}
 */
export function findChromium() {
  const installed =
    process.env.STORMDROP_CHROMIUM || findProgram("chromium", "chromium-browser", "google-chrome");
  if (installed) return { executablePath: installed };

  const executablePath = join(unpackedChromium, "usr/lib/chromium/chromium");
  if (!existsSync(executablePath)) return undefined;
  const native = `lib/${machine()}-linux-gnu`;
  const libraries = [native, `usr/${native}`, `usr/${native}/pulseaudio`];
  const LD_LIBRARY_PATH = libraries.map((folder) => join(unpackedChromium, folder)).join(":");
  return { executablePath, env: { ...process.env, LD_LIBRARY_PATH } };
}

/**
 * WebGPU runs on SwiftShader, which every machine has, unless STORMDROP_ADAPTER is `hardware`.
 * @param {string[]} [flags]
 * @returns {import("@playwright/test").LaunchOptions}
 */
export function launchOptions(flags = []) {
  const hardware = process.env.STORMDROP_ADAPTER === "hardware";
  return {
    ...(findChromium() ?? { channel: "chromium" }),
    args: [
      "--enable-unsafe-webgpu",
      hardware ? "--enable-gpu" : "--use-webgpu-adapter=swiftshader",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--disable-quic",
      ...flags,
    ],
  };
}

/** @param {string[]} [flags] */
export function launchChromium(flags) {
  return chromium.launch(launchOptions(flags));
}
