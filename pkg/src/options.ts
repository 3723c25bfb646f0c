// What a caller may pass, and its translation into plain data for the worker.

import type {
  Limits,
  LogRecord,
  Options,
  Parameters,
  Placement,
  Trial,
  TuneRequest,
  TuningEvent,
} from "../generated/stormdrop.js";
import { type Arrays, givenArrays, isTypedArray } from "./arrays.js";
import type { Log } from "./log.js";
import { type InspectOptions, sourceOf } from "./source.js";

export interface TuneOptions extends InspectOptions, Partial<Options> {
  /** `"webgpu"`, `"wasm"` for this machine's CPU, an agent's address, or the addresses of several agents of the same hardware. */
  device?: string | readonly string[];
  /** The threads of a CPU or wasm kernel. */
  threads?: number;
  /** The limits of the device that will run the kernel, such as `device.limits`. */
  limits?: Partial<Limits>;
  /** The features of the device that will run the kernel, such as `device.features`. */
  features?: Iterable<string>;
  /** Experience from elsewhere: log records, and the texts of logs, recordings, data sets or models. */
  prior?: readonly (LogRecord | string)[] | string;
  /** Made by hand: decisions by name, a list of those, or their JSON. There is no search unless one is asked for. */
  schedule?: Parameters | readonly Parameters[] | string;
  /** Values to check and time on, for inputs and for a workload's weights. The rest are drawn at random. */
  inputs?: Arrays;
  /** What outputs must be on those inputs, or `tune` rejects. */
  expected?: Arrays;
  /** Export a model whose external weights are not in `files`, with random ones. */
  randomWeights?: boolean;
  /** Receives each trial as it ends. The run resumes from the trials that it already holds. */
  log?: Log;
  /** Aborting stops the search, and the result is the best so far. */
  signal?: AbortSignal;
  onTrial?: (trial: Trial) => void;
  onEvent?: (event: TuneEvent) => void;
}

export type TuneEvent = TuningEvent;

type Rule = [expected: string, holds: (value: unknown) => boolean];

const isString = (value: unknown) => typeof value === "string";
const isFile = (value: unknown) => isString(value) || value instanceof Uint8Array;
const isOwnDevice = (value: unknown) => value === "webgpu" || value === "wasm";
const isObject = (value: unknown) => typeof value === "object" && value !== null;
const hasMethods = (value: unknown, ...names: PropertyKey[]) =>
  isObject(value) && names.every((name) => typeof Reflect.get(value, name) === "function");

const callback: Rule = ["a function", (value) => typeof value === "function"];
const wholeNumber = (most: number): Rule => [
  `a whole number from 0 to ${most}`,
  (value) => typeof value === "number" && Number.isInteger(value) && value >= 0 && value <= most,
];
const flag: Rule = ["true or false", (value) => typeof value === "boolean"];
const arrays: Rule = [
  "an object of typed arrays, or of the bytes of .npy files, by name",
  (value) =>
    isObject(value) && !hasMethods(value, Symbol.iterator) && Object.values(value).every(isTypedArray),
];
const count = wholeNumber(2 ** 32 - 1);

const inspectRules: Record<keyof InspectOptions, Rule> = {
  workload: [
    "the text of a workload, a template or a recording, its bytes or a model's, or a built-in name",
    isFile,
  ],
  files: [
    "an object of texts or Uint8Arrays by name",
    (value) => isObject(value) && Object.values(value).every(isFile),
  ],
  context: count,
  sizes: [
    "an object of whole numbers, or of ranges such as [1, 512], by name",
    (value) => isObject(value) && !hasMethods(value, Symbol.iterator),
  ],
};

const tuneRules: Record<keyof TuneOptions, Rule> = {
  ...inspectRules,
  strategy: ["a strategy's name", isString],
  trials: count,
  explore: count,
  exploit: count,
  time: ['a number of seconds or text such as "5m"', (value) => isString(value) || typeof value === "number"],
  seed: wholeNumber(Number.MAX_SAFE_INTEGER),
  winograd: flag,
  device: [
    '"webgpu", "wasm" or an agent\'s address (a page reaches cpu and cuda through an agent, and takes a GPUDevice\'s `limits` and `features` instead of it)',
    (value) => isOwnDevice(value) || [value].flat().every((each) => isString(each) && each.includes("://")),
  ],
  threads: count,
  limits: ["an object of WebGPU limits", isObject],
  features: ["a list or set of WebGPU features", (value) => hasMethods(value, Symbol.iterator)],
  prior: [
    "the text of a file, or an array of those and of log records",
    (value) => isString(value) || Array.isArray(value),
  ],
  schedule: [
    "an object of decisions, a list of those, or their JSON",
    (value) => isString(value) || isObject(value),
  ],
  inputs: arrays,
  expected: arrays,
  randomWeights: flag,
  log: ["an object with `read` and `append` methods", (value) => hasMethods(value, "read", "append")],
  signal: ["an AbortSignal", (value) => hasMethods(value, "throwIfAborted", "addEventListener")],
  onTrial: callback,
  onEvent: callback,
};

/** Holds untyped callers to the types above. An option that is undefined counts as absent. */
export function checkOptions(caller: "tune" | "inspect", options: unknown): void {
  if (!isObject(options)) throw new TypeError(`${caller} takes an object, such as { workload: "matmul" }`);
  const rules = caller === "tune" ? tuneRules : inspectRules;
  const stray = Object.keys(options).find((name) => !Object.hasOwn(rules, name));
  if (stray !== undefined) {
    throw new TypeError(`${caller} has no option \`${stray}\`; it has ${Object.keys(rules).join(", ")}`);
  }
  for (const [name, [expected, holds]] of Object.entries(rules)) {
    const value: unknown = Reflect.get(options, name);
    if ((value !== undefined || name === "workload") && !holds(value)) {
      throw new TypeError(`\`${name}\` must be ${expected}, not ${describe(value)}`);
    }
  }
}

function describe(value: unknown): string {
  if (isString(value)) return JSON.stringify(value);
  if (typeof value === "function") return "a function";
  return isObject(value) ? Object.prototype.toString.call(value) : String(value);
}

export async function requestOf(options: TuneOptions, log: LogRecord[]): Promise<TuneRequest> {
  const { strategy, trials, explore, exploit, time, seed, winograd, limits, features, schedule } = options;
  const priors = [options.prior ?? []].flat();
  const search = Object.entries({ strategy, trials, explore, exploit, time, seed, winograd });
  return {
    inputs: givenArrays(options.inputs),
    expected: givenArrays(options.expected),
    randomWeights: options.randomWeights ?? false,
    source: await sourceOf(options),
    options: Object.fromEntries(search.filter(([, value]) => value !== undefined)),
    placement: placementOf(options),
    limits: limits && withInherited(limits),
    features: features && [...features],
    schedules: typeof schedule === "object" ? JSON.stringify(schedule) : schedule,
    priorRecords: priors.filter((prior) => typeof prior !== "string"),
    priorTexts: priors.filter(isString),
    log,
  };
}

export function placementOf({ device = [], threads }: Pick<TuneOptions, "device" | "threads">): Placement {
  return { agents: [device].flat().filter((each) => !isOwnDevice(each)), wasm: device === "wasm", threads };
}

/** A device's limits are getters on its prototype, which a message to a worker would not carry. */
function withInherited(limits: object): Record<string, number> {
  const copy: Record<string, number> = {};
  for (const name in limits) copy[name] = Reflect.get(limits, name);
  return copy;
}
