// What the driver calls in the page.

import type { LogRecord, TuneOptions, TuneResult } from "stormdrop";
import { COPYING } from "../report.js";
import { backend, threads } from "./backend.js";
import { compareDecoder, tuneDecoder } from "./decoder.js";
import { fetchNetwork } from "./network.js";
import { jax } from "./peers/jax.js";
import { onnxruntime, wholeModel } from "./peers/onnxruntime.js";
import { tensorflow } from "./peers/tensorflow.js";
import { problems, type Sizes, type WorkloadName } from "./problems.js";
import { race } from "./race.js";
import { exported, requestAdapter, tune } from "./stormdrop.js";

export interface Task<Name extends WorkloadName = WorkloadName> {
  workload: Name;
  sizes: Sizes;
}

const calls = {
  async adapter() {
    if (backend === "wasm") return { name: `wasm with ${threads} of its threads`, software: false };
    const { vendor, architecture, description, isFallbackAdapter } = (await requestAdapter()).info;
    return { name: [vendor, architecture, description].join(" ").trim(), software: isFallbackAdapter };
  },

  tune,
  tuneDecoder,
  compareDecoder,

  tuneWithLog: (options: TuneOptions) => tune({ ...options, log: { read: readLog, append: appendToLog } }),

  /** `scripts` has the text of a kernel.js for each of Stormdrop's contenders. */
  compare<Name extends WorkloadName>(
    { workload, sizes }: Task<Name>,
    scripts: Record<string, string>,
    budget: number,
  ) {
    const { tensors, expected } = problems[workload](sizes);
    const peers = {
      "onnxruntime-web": onnxruntime[workload](tensors, sizes),
      "TensorFlow.js": tensorflow[workload](tensors, sizes),
      "jax-js": jax[workload](tensors, sizes),
    };
    const ours = Object.entries(scripts).map(([name, script]) => [
      name,
      [exported(script, tensors, { copies: name === COPYING })],
    ]);
    return race(peers, Object.fromEntries(ours), expected, budget);
  },

  async tuneNetwork(name: string, options: Partial<TuneOptions>): Promise<TuneResult> {
    const log = { read: readLog, append: appendToLog };
    return tune({ ...options, workload: (await fetchNetwork(name)).file, log });
  },

  async compareNetwork(name: string, { files, weights }: TuneResult) {
    const network = await fetchNetwork(name);
    const arrays = Object.entries(network.inputs).map(([name, { type, values }]) => [
      name,
      { data: type === "int64" ? Int32Array.from(values) : Float32Array.from(values) },
    ]);
    const ours = exported(files["kernel.js"] ?? "", Object.fromEntries(arrays), {
      carried: weights,
      copies: true,
    });
    return race({ "onnxruntime-web": wholeModel(network) }, { Stormdrop: [ours] }, network.expected, 10);
  },
};

declare global {
  var suite: typeof calls;
  /** The driver provides these two. */
  function readLog(): Promise<LogRecord[]>;
  function appendToLog(record: LogRecord): Promise<void>;
}

globalThis.suite = calls;
