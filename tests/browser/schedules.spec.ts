// Chrome refuses shaders that naga accepts, so the generated kernels are proved here as well.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Page } from "@playwright/test";
import type * as internal from "stormdrop/internal";
import { root } from "../../scripts/run.js";
import { expect, test } from "./fixtures.js";
import { type Sizes, smallSizes } from "./small-sizes.js";

const SCHEDULES_EACH = 10;

async function expectRight(
  page: Page,
  source: { workload: string; sizes: Sizes },
  count: number,
  seed: number,
) {
  const checked = await page.evaluate(
    async ({ url, source, count, seed }) => {
      const { checkSchedules }: typeof internal = await import(url);
      return checkSchedules({
        source: { ...source, files: {} },
        placement: { agents: [], wasm: false, threads: undefined },
        count,
        seed,
      });
    },
    { url: "/pkg/internal.js", source, count, seed },
  );
  expect(checked).toHaveLength(count);
  const failed = checked.filter(({ outcome }) => outcome !== "passed");
  expect.soft(failed, JSON.stringify(source)).toEqual([]);
}

for (const file of readdirSync(join(root, "examples")).filter((name) => name.endsWith(".drop"))) {
  const workload = basename(file, ".drop");

  test(`random schedules of ${workload} compile and match the interpreter`, async ({ page }) => {
    await page.goto("/blank");
    expect(smallSizes).toHaveProperty(workload);
    for (const [seed, sizes] of (smallSizes[workload] ?? []).entries())
      await expectRight(page, { workload, sizes }, SCHEDULES_EACH, seed);
  });
}

for (const [file, subject] of [
  ["typed_workloads.txt", "every type and function"],
  ["ranged_workloads.txt", "ranged sizes"],
] as const) {
  test(`random schedules with ${subject} compile and match the interpreter`, async ({ page }) => {
    await page.goto("/blank");
    const workloads = readFileSync(join(root, "tests/common", file), "utf8").split("\n\n");
    for (const [seed, workload] of workloads.entries())
      await expectRight(page, { workload, sizes: {} }, 3, seed);
  });
}
