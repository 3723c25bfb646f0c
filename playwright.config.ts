import { defineConfig } from "@playwright/test";
import { launchOptions } from "./scripts/chromium.js";

export default defineConfig({
  testDir: "tests/browser",
  testMatch: "*.spec.ts",
  outputDir: "target/playwright",
  workers: 2,
  projects: [
    // These only compile and check, mostly on one core.
    { name: "schedules", testMatch: "schedules.spec.ts", fullyParallel: true },
    // These time kernels, for which the software adapter uses every core.
    { name: "timed", testIgnore: "schedules.spec.ts", workers: 1 },
  ],
  timeout: 300_000,
  expect: { timeout: 60_000 },
  forbidOnly: Boolean(process.env.CI),
  reporter: "list",
  use: { launchOptions: launchOptions() },
});
