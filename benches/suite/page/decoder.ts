// A decoder's export, beside onnxruntime-web's wasm and wllama.

import type * as Ort from "onnxruntime-web";
import type { Runnable, TuneOptions, TuneResult } from "stormdrop";
import type { Manifest } from "../../../src/emit/runtime/tensors.js";
import { TUNED } from "../report.js";
import { backend, threads } from "./backend.js";
import { requestAdapter, tune } from "./stormdrop.js";

/** The names of files in `/models/`. */
export interface DecoderFiles {
  model: string;
  external: string[];
}

interface Engine {
  reset(): void;
  /** Gives the last token's logits. */
  feed(tokens: number[]): Promise<ArrayLike<number>>;
}

/** Gives the tokens a second of a prompt, and of decoding after it. */
type Round = () => Promise<[number, number]>;

const [PROMPT, DECODED, STEPS] = [128, 24, 64];
const addresses = { ort: "/onnxruntime/ort.wasm.min.mjs", wllama: "/wllama/index.js" };

const tokens = (count: number) => Array.from({ length: count }, (_, at) => 100 + ((at * at * 31) % 9973));
const bytesOf = async (name: string) => new Uint8Array(await (await fetch(`/models/${name}`)).arrayBuffer());
const allBytesOf = (names: string[]) =>
  Promise.all(names.map(async (name) => [name, await bytesOf(name)] as const));

export async function tuneDecoder({ model, external }: DecoderFiles, options: Partial<TuneOptions>) {
  const [workload, files] = [await bytesOf(model), Object.fromEntries(await allBytesOf(external))];
  return tune({ ...options, workload, files, log: { read: readLog, append: appendToLog } });
}

/** With no rounds, it only compares the logits. wllama takes part if `/gguf/` has the file `gguf`. */
export async function compareDecoder(files: DecoderFiles, result: TuneResult, rounds: number, gguf?: string) {
  const manifest: Manifest = JSON.parse(result.files["manifest.json"] ?? "");
  const [ours, theirs] = [await exported(result), await onnxruntime(files, manifest)];
  const error = await disagreement(ours, theirs);
  const contenders: [string, Round][] = [
    [TUNED, roundOf(ours)],
    ["onnxruntime-web", roundOf(theirs)],
  ];
  for (const flash of gguf ? [false, true] : [])
    contenders.push([`wllama: ${flash ? "flash" : "plain"}`, await wllama(`/gguf/${gguf}`, flash)]);
  const rates: Record<string, [number, number][]> = {};
  for (let round = 0; round < rounds * contenders.length; round++) {
    const [name, run] = contenders[round % contenders.length] as [string, Round];
    // The last one's threads may still be spinning.
    await new Promise((resolve) => setTimeout(resolve, 300));
    rates[name] = [...(rates[name] ?? []), await run()];
  }
  return { error, steps: STEPS, prompt: PROMPT, rates };
}

/** As a share of the largest logit. After a prompt, both are given the second's likeliest token at each step. */
async function disagreement(ours: Engine, theirs: Engine): Promise<number> {
  let [given, worst] = [tokens(13), 0];
  for (let step = 0; step < STEPS; step++) {
    const [got, wanted] = [await ours.feed(given), Array.from(await theirs.feed(given))];
    const errors = wanted.map((logit, word) => Math.abs(logit - Number(got[word])));
    worst = Math.max(worst, Math.max(...errors) / Math.max(...wanted.map(Math.abs)));
    given = [wanted.indexOf(Math.max(...wanted))];
  }
  return worst;
}

function roundOf({ reset, feed }: Engine): Round {
  return async () => {
    reset();
    const start = performance.now();
    await feed(tokens(PROMPT));
    const middle = performance.now();
    for (const token of tokens(DECODED)) await feed([token]);
    return [(1e3 * PROMPT) / (middle - start), (1e3 * DECODED) / (performance.now() - middle)];
  };
}

async function exported({ files, weights }: TuneResult): Promise<Engine> {
  const module = await import(
    URL.createObjectURL(new Blob([files["kernel.js"] ?? ""], { type: "text/javascript" }))
  );
  const place = backend === "wasm" ? { threads } : await module.requestDevice(await requestAdapter());
  const kernel: Runnable & { reset(): void } = await module.create(place, weights);
  const [size] = module.manifest.ranged;
  return {
    reset: () => kernel.reset(),
    feed: async (ids) =>
      (await kernel.run({ input_ids: Int32Array.from(ids) }, { [size]: ids.length })).logits ?? [],
  };
}

async function onnxruntime({ model, external }: DecoderFiles, { tensors }: Manifest): Promise<Engine> {
  const ort: typeof Ort = await import(addresses.ort);
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(await bytesOf(model), {
    executionProviders: ["wasm"],
    graphOptimizationLevel: "all",
    externalData: (await allBytesOf(external)).map(([path, data]) => ({ path, data })),
  });
  const caches = tensors.filter(({ role }) => role === "state");
  let [past, cache] = [0, {} as Record<string, Ort.Tensor | undefined>];
  const row = (values: number[]) =>
    new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, values.length]);
  return {
    reset() {
      [past, cache] = [0, {}];
    },
    async feed(ids) {
      const feeds: Record<string, Ort.Tensor> = { input_ids: row(ids) };
      if (session.inputNames.includes("attention_mask"))
        feeds.attention_mask = row(Array(past + ids.length).fill(1));
      if (session.inputNames.includes("position_ids"))
        feeds.position_ids = row(ids.map((_, at) => past + at));
      for (const { name, shape } of caches) {
        const empty = new ort.Tensor(new Float32Array(), [1, Number(shape.at(-2)), 0, Number(shape.at(-1))]);
        feeds[name] = cache[name.replace("past_key_values", "present")] ?? empty;
      }
      [past, cache] = [past + ids.length, await session.run(feeds)];
      const { data, dims } = cache.logits as Ort.Tensor;
      return (data as Float32Array).subarray(-Number(dims.at(-1)));
    },
  };
}

/** It has no call that only feeds tokens, so this takes the times that llama.cpp reports. */
async function wllama(address: string, flash: boolean): Promise<Round> {
  const { Wllama } = await import(addresses.wllama);
  const engine = new Wllama({ default: "/wllama/wasm/wllama.wasm" }, { suppressNativeLog: true });
  const settings = { n_ctx: 512, n_threads: threads, n_gpu_layers: 0, n_parallel: 1, flash_attn: flash };
  await engine.loadModel([await (await fetch(address)).blob()], settings);
  return async () => {
    const request = { prompt: " the".repeat(PROMPT), max_tokens: DECODED, temperature: 0 };
    const { timings } = await engine.createCompletion({ ...request, ignore_eos: true, cache_prompt: false });
    return [timings.prompt_per_second, timings.predicted_per_second];
  };
}
