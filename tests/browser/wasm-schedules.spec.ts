// The properties of lowering on wasm. Each engine has its own compilers, and takes other seeds. `STORMDROP_SEEDS` moves them.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/run.js";
import { type Engine, engines } from "./engines.js";
import { test as base, expect } from "./fixtures.js";
import { type Sizes, smallSizes } from "./small-sizes.js";

const SCHEDULES_EACH = 3;
const RANDOM_WORKLOADS = 12;

const common = (file: string) => readFileSync(join(root, "tests/common", file), "utf8");

/** One seed in three takes a memory that is not shared. */
async function expectRight(engine: Engine, workload: string, sizes: Sizes, seed: number) {
  const placement = { agents: [], wasm: true, threads: seed % 3 === 0 ? 1 : undefined };
  const request = {
    source: { workload, sizes, files: {} },
    placement,
    count: SCHEDULES_EACH,
    seed,
    withLikeliest: true,
  };
  const checked = await engine.run((api, request) => api.checkSchedules(request), request);
  expect(checked.length).toBeGreaterThan(1);
  expect
    .soft(
      checked.filter(({ outcome }) => outcome !== "passed"),
      `seed ${seed}\n${workload}`,
    )
    .toEqual([]);
}

/** The lines of hard_values.txt as one workload. Each line's values repeat, so that they fall in every lane and in a tail. */
function hardValues() {
  const LENGTH = 37;
  const numbers = (words: string[], length: number) =>
    Array.from({ length }, (_, at) => String(words[at % words.length]).replace("inf", "Infinity"));
  const lines = common("hard_values.txt")
    .trimEnd()
    .split("\n")
    .filter((line) => !line.startsWith("#"));
  const inputs: { name: string; dtype: string; values: string[] }[] = [];
  let workload = "";
  const outputs = lines.map((line, number) => {
    const [[dtype, ...words] = [], ...operands] = line
      .replace(/^!/, "")
      .split("; ")
      .map((part) => part.split(" "));
    const [sign, ...results] = operands.pop() ?? [];
    let value = words.join(" ");
    for (const [letter, dtype = "", ...values] of operands) {
      const [name, isScalar] = [`${letter}${number}`, letter === "c"];
      value = value.replace(new RegExp(`\\b${letter}\\b`, "g"), `${name}[${isScalar ? "" : "i"}]`);
      workload += `input ${name}[${isScalar ? "" : LENGTH}]: ${dtype}\n`;
      inputs.push({ name, dtype, values: numbers(values, isScalar ? 1 : LENGTH) });
    }
    workload += `output Y${number}[i < ${LENGTH}]: ${dtype} = ${value}\n`;
    const exact = numbers(results, LENGTH).map(Number);
    return {
      line,
      tolerance: sign === "~" ? 2e-6 : 0,
      values: dtype === "f32" ? exact.map(Math.fround) : exact,
    };
  });
  return { workload, inputs, outputs };
}

for (const [at, [name, open]] of Object.entries(engines).entries()) {
  const first = 1000 * at + Number.parseInt(process.env.STORMDROP_SEEDS ?? "0", 10);
  const test = base.extend<{ engine: Engine }>({
    async engine({ browser, isolatedOrigin }, use) {
      const engine = await open(browser, isolatedOrigin);
      await use(engine);
      await engine.close();
    },
  });

  test(`random workloads and the examples match the interpreter on wasm in ${name}`, async ({ engine }) => {
    for (let seed = first; seed < first + RANDOM_WORKLOADS; seed++)
      await expectRight(engine, await engine.run((api, seed) => api.randomWorkload(seed), seed), {}, seed);
    for (const [number, [example, both]] of Object.entries(smallSizes).entries())
      await expectRight(engine, example, both[(number + at) % 2] ?? {}, first + number);
  });

  test(`types, ranged sizes, selections and awkward workloads match it on wasm in ${name}`, async ({
    engine,
  }) => {
    const workloads = ["typed", "ranged", "selecting", "awkward"].flatMap((kind) =>
      common(`${kind}_workloads.txt`).split("\n\n"),
    );
    for (const [number, workload] of workloads.entries())
      await expectRight(engine, workload, {}, first + number);
  });

  test(`an export gives NumPy's results for hard values on wasm in ${name}`, async ({ engine }) => {
    const { workload, inputs, outputs } = hardValues();
    const found = await engine.run(
      async ({ load, tune }, { workload, inputs }) => {
        const types = { f32: Float32Array, i32: Int32Array, u32: Uint32Array, i8: Int8Array };
        const arrays = inputs.map(({ name, dtype, values }) => [
          name,
          new (types[dtype as keyof typeof types] ?? Uint8Array)(values.map(Number)),
        ]);
        const kernel = await load(await tune({ workload, device: "wasm", trials: 0 }));
        const results = await kernel.run(Object.fromEntries(arrays));
        kernel.destroy();
        return Object.values(results).map((result) => Array.from(result, String));
      },
      { workload, inputs },
    );
    for (const [number, { line, tolerance, values }] of outputs.entries()) {
      const isRight = (own: number, at: number, value = Number(values[at])) =>
        own === value || Object.is(own, value) || Math.abs((own - value) / value) <= tolerance;
      expect
        .soft(
          found[number]?.map(Number).every((own, at) => isRight(own, at)),
          `${line}\ngave ${found[number]}`,
        )
        .toBe(true);
    }
  });
}
