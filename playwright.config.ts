import { defineConfig } from "@playwright/test";
import { launchOptions } from "./scripts/chromium.js";

const untimed = /(accessibility|firefox|history|lesson|manual|packages|schedules)\.spec\.ts/;

export default defineConfig({
  testDir: "tests/browser",
  testMatch: "*.spec.ts",
  outputDir: "target/playwright",
  workers: 2,
  projects: [
    // These mostly use one core, and hold whatever a kernel's time is.
    { name: "untimed", testMatch: untimed, fullyParallel: true },
    // These time kernels, for which the software adapter uses every core.
    { name: "timed", testIgnore: untimed, workers: 1 },
  ],
  timeout: 300_000,
  expect: { timeout: 60_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: { launchOptions: launchOptions() },
});
