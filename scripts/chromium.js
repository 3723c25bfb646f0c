// Finds and launches a Chromium with WebGPU, for the tests and the benchmarks.

import { chromium } from "@playwright/test";
import { findProgram } from "./run.js";

/** The browser named by STORMDROP_CHROMIUM, or one on PATH. Without either, Playwright's own is used. */
export function findChromium() {
  return process.env.STORMDROP_CHROMIUM || findProgram("chromium", "chromium-browser", "google-chrome");
}

/**
 * WebGPU runs on SwiftShader, which every machine has, unless STORMDROP_ADAPTER is `hardware`.
 * @param {string[]} [flags]
 * @returns {import("@playwright/test").LaunchOptions}
 */
export function launchOptions(flags = []) {
  const executablePath = findChromium();
  const hardware = process.env.STORMDROP_ADAPTER === "hardware";
  return {
    ...(executablePath ? { executablePath } : { channel: "chromium" }),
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
