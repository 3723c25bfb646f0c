// The benchmark's command line.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import { root } from "../../scripts/run.js";

export const usage = `Usage: npm run bench -- [WORKLOAD]... [options]

Tunes each workload (by default, those of examples/ that have only floats), then times it against the peers.

  --device NAME   webgpu, or wasm (webgpu)
  --threads N     of every contender on wasm: one, or all the cores (1)
  --trials N      trials a workload (300)
  --strategy NAME the search (stormdrop)
  --seed N        the search's seed (1)
  --size NAME=N   overrides that size in each workload that has it; repeatable
  --logs DIR      where logs, kernels and results are kept (benches/suite/logs)
  --only PHASE    tune; compare, with the kernels tuned before; or peers, without Stormdrop
  --seconds N     time for a workload's rounds, of which there are 5 to 31 (10)
  --no-build      uses pkg/dist as it is

A finished tuning is reused and an unfinished one resumes, so use a new --logs after changing Stormdrop.
The adapter is SwiftShader unless STORMDROP_ADAPTER=hardware is set.`;

export const backendOptions = /** @type {const} */ ({
  device: { type: "string", default: "webgpu" },
  threads: { type: "string", default: "1" },
});

/** @param {{ device: string, threads: string }} values */
export function backendOf({ device, threads }) {
  if (device !== "webgpu" && device !== "wasm")
    throw new Error(`--device takes webgpu or wasm, not ${device}`);
  return {
    device,
    threads: wholeNumber("--threads", threads),
    suffix: device === "wasm" ? `-wasm${threads}` : "",
  };
}

export function parseOptions() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      ...backendOptions,
      trials: { type: "string", default: "300" },
      strategy: { type: "string", default: "stormdrop" },
      seed: { type: "string", default: "1" },
      size: { type: "string", multiple: true, default: [] },
      logs: { type: "string", default: join(root, "benches/suite/logs") },
      only: { type: "string" },
      seconds: { type: "string", default: "10" },
      "no-build": { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  const { only, logs, help } = values;
  if (only !== undefined && !["tune", "compare", "peers"].includes(only)) {
    throw new Error(`--only takes tune, compare or peers, not ${only}`);
  }
  return {
    ...backendOf(values),
    help,
    only,
    logs,
    build: !values["no-build"],
    tasks: tasksOf(positionals, sizesOf(values.size)),
    trials: wholeNumber("--trials", values.trials),
    strategy: /** @type {import("stormdrop").Strategy} */ (values.strategy),
    seed: wholeNumber("--seed", values.seed),
    seconds: wholeNumber("--seconds", values.seconds),
  };
}

/**
 * @param {string[]} chosen
 * @param {Record<string, number>} overrides
 */
function tasksOf(chosen, overrides) {
  const examples = join(root, "examples");
  const known = readdirSync(examples)
    .filter((file) => file.endsWith(".drop"))
    .map((file) => basename(file, ".drop"))
    // The peers are given floats.
    .filter((name) => !/: [iu]\d/.test(readFileSync(join(examples, `${name}.drop`), "utf8")));
  const tasks = (chosen.length > 0 ? chosen : known).map((workload) => {
    if (!known.includes(workload))
      throw new Error(`there is no workload ${workload}; there are ${known.join(", ")}`);
    const text = readFileSync(join(examples, `${workload}.drop`), "utf8");
    const declared = Object.entries(sizesOf(text.match(/^size (.*)/m)?.[1]?.split(",") ?? []));
    const sizes = Object.fromEntries(declared.map(([name, size]) => [name, overrides[name] ?? size]));
    return /** @type {import("./page/main.js").Task} */ ({ workload, sizes });
  });
  const stray = Object.keys(overrides).find((name) => !tasks.some(({ sizes }) => name in sizes));
  if (stray !== undefined) throw new Error(`no chosen workload has a size ${stray}`);
  return tasks;
}

/** @param {string[]} assignments Each is `NAME=N`. */
function sizesOf(assignments) {
  const pairs = assignments.map((each) => each.split("=").map((part) => part.trim()));
  return Object.fromEntries(pairs.map(([name = "", size = ""]) => [name, wholeNumber(`size ${name}`, size)]));
}

/**
 * @param {string} name
 * @param {string} text
 */
function wholeNumber(name, text) {
  if (!/^\d+$/.test(text)) throw new Error(`${name} must be a whole number, not "${text}"`);
  return Number(text);
}
