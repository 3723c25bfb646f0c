// Runs a wasm export.

/** @import { Lengths, Manifest, Tensor, Tensors, Weights } from "./tensors.js" */
import {
  aligned,
  bytesOf,
  canShareMemory,
  compile,
  countCores,
  hasRelaxedSimd,
  MARGIN,
  optimise,
  pagesFor,
  reserve,
} from "./engine.js";
import { startPool, stepsOf } from "./pool.js";
import {
  ARRAY_TYPES,
  arrayLength,
  bucketAt,
  checkedInputs,
  checkedWeights,
  checkFormat,
  createState,
  tensorAt,
} from "./tensors.js";

/**
 * @typedef {object} WasmOptions
 * @property {number | undefined} [threads] The most to use. The default is as many as it was tuned with.
 *
 * @typedef {object} WasmKernel
 * @property {number} threads
 * @property {boolean} isFallback The engine lacks relaxed SIMD, so this is the tuned kernel's fallback.
 * @property {boolean} isOptimised False if the engine would not optimise it, as under a debugger.
 * @property {(inputs?: Tensors, lengths?: Lengths) => Promise<Tensors>} run Copies the inputs, runs, and copies the outputs.
 * @property {Tensors} inputs Views of the kernel's own memory, each as long as its tensor can be.
 * @property {Tensors} outputs
 * @property {(lengths?: Lengths) => void} runInPlace Runs on `inputs` and fills `outputs`.
 * @property {() => void} reset Empties the state.
 * @property {() => void} destroy Ends the workers.
 */

/** After so long without progress, `create` stops waiting for the optimising compiler. */
const OPTIMISING_SECONDS = 3;

/**
 * Compiles an export, starts its threads and takes its weights.
 * @param {Manifest} tuned
 * @param {WasmOptions} [options]
 * @param {Weights} [weights]
 * @returns {Promise<WasmKernel>}
 */
export async function createWasmKernel(tuned, options = {}, weights = {}) {
  checkFormat(tuned);
  const manifest = tuned.needsRelaxedSimd && !hasRelaxedSimd() ? tuned.fallback : tuned;
  if (!manifest) throw new Error("the kernel needs relaxed SIMD, which this engine lacks: tune on it");
  const { tensors, launches } = manifest;
  const threads = threadsFor(options, tuned);
  const weightData = checkedWeights(manifest, weights);
  const plan = planMemory(manifest, threads);
  const pages = pagesFor(plan.end);
  const memory = new WebAssembly.Memory({ initial: pages, maximum: pages, shared: threads > 1 });
  reserve(memory, plan.end);
  const module = await compile(await unpack(manifest.module ?? ""), threads > 1);
  const pool = await startPool(memory, plan.scratches);
  const steps = stepsOf(module, launches, plan.bindings);
  const words = new Int32Array(memory.buffer);

  /**
   * @param {number} address
   * @param {ArrayBufferView} data
   */
  function write(address, { buffer, byteOffset, byteLength }) {
    new Uint8Array(memory.buffer).set(new Uint8Array(buffer, byteOffset, byteLength), address);
  }

  /** Each weight that only prepares a copy passes through the same place. */
  function prepare() {
    for (const [tensor, data] of weightData) {
      const address = plan.addresses[tensors.indexOf(tensor)];
      if (address) write(address, data);
    }
    for (const launch of manifest?.prepare ?? []) {
      let end = plan.staging;
      const addresses = launch.bindings.map((position) => {
        const [address, data] = [plan.addresses[position], weightData.get(tensorOf(tensors, position))];
        if (address || !data) return Number(address);
        write(end, data);
        end += aligned(data.byteLength);
        return end - aligned(data.byteLength);
      });
      words.set(addresses, plan.bindings / 4);
      pool.run(stepsOf(module, [launch], plan.bindings));
    }
    weightData.clear();
    words.set(
      launches.flatMap(({ bindings }) => bindings.map((at) => Number(plan.addresses[at]))),
      plan.bindings / 4,
    );
  }

  /** @param {Tensor["role"]} role */
  function viewsOf(role) {
    const own = [...tensors.entries()].filter(([, tensor]) => tensor.role === role);
    const view = (/** @type {[number, Tensor]} */ [at, tensor]) =>
      new ARRAY_TYPES[tensor.dtype](memory.buffer, plan.addresses[at], arrayLength(tensor));
    return Object.fromEntries(own.map((entry) => [entry[1].name, view(entry)]));
  }

  let isOptimised = false;
  try {
    const kernels = await pool.use(module);
    const optimising = optimise(
      steps.flatMap(({ kernel }) => kernels[kernel] ?? []),
      OPTIMISING_SECONDS,
    );
    prepare();
    isOptimised = await optimising;
  } catch (error) {
    pool.stop();
    throw error;
  }

  const [lengthsView] = Object.values(viewsOf("lengths"));
  const [inputs, outputs, state] = [viewsOf("input"), viewsOf("output"), createState(manifest)];
  const [tokens] = Object.values(inputs);
  let destroyed = false;

  /** @type {WasmKernel["runInPlace"]} */
  const runInPlace = (lengths = {}) => {
    if (destroyed) throw new Error("the kernel was destroyed");
    const pieces = state.append(lengths);
    // Kernels read a decoder's tokens from the start of its input.
    const first = pieces[1] && tokens?.slice(0, pieces[1].start);
    for (const { values, past, start } of pieces) {
      if (start > 0) tokens?.copyWithin(0, start, start + Number(values[0]));
      lengthsView?.set(manifest.context ? [past, ...values] : values);
      pool.run(values.length > 0 ? steps.slice(...bucketAt(manifest, values)) : steps);
    }
    if (first) tokens?.set(first);
  };
  const ports = [...tensors.entries()].filter(([, { role }]) => role === "input" || role === "output");

  return {
    threads: pool.threads,
    isFallback: manifest !== tuned,
    isOptimised,
    inputs,
    outputs,
    runInPlace,
    reset: state.reset,

    async run(given = {}, lengths = {}) {
      state.check(lengths);
      const sized = new Map(
        ports.map(([at, tensor]) => [tensorAt(tensor, lengths), Number(plan.addresses[at])]),
      );
      for (const [tensor, data] of checkedInputs([...sized.keys()], given))
        write(Number(sized.get(tensor)), data);
      runInPlace(lengths);
      const results = [...sized.keys()].filter(({ role }) => role === "output");
      return Object.fromEntries(
        results.flatMap((tensor) => {
          const view = outputs[tensor.name];
          return view ? [[tensor.name, view.slice(0, arrayLength(tensor))]] : [];
        }),
      );
    },

    destroy() {
      destroyed = true;
      pool.stop();
    },
  };
}

/**
 * @param {WasmOptions} options
 * @param {Manifest} manifest
 */
function threadsFor(options, { device }) {
  const { threads = device?.threads ?? 1, ...others } = options;
  if (Object.keys(others).length > 0 || "queue" in options)
    throw new TypeError(
      "a wasm kernel takes its options first, as {} or { threads: 2 }, and then its weights",
    );
  if (!Number.isInteger(threads) || threads < 1)
    throw new RangeError(`threads must be a whole number from 1 up, not ${threads}`);
  return canShareMemory() ? Math.min(threads, countCores()) : 1;
}

/**
 * The address of everything. A weight that no run reads has none of its own.
 * @param {Manifest} manifest
 * @param {number} threads
 */
function planMemory({ tensors, prepare, launches }, threads) {
  let end = MARGIN;
  const take = (/** @type {number} */ bytes) => {
    end += aligned(bytes);
    return end - aligned(bytes);
  };
  const most = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
  const bound = launches.flatMap((launch) => launch.bindings);
  const used = new Set(bound);
  const addresses = tensors.map(({ role, bytes }, at) =>
    role !== "weight" || used.has(at) ? take(bytes) : undefined,
  );
  const staged = prepare.map(({ bindings }) =>
    bindings.reduce((bytes, at) => bytes + (addresses[at] ? 0 : aligned(tensorOf(tensors, at).bytes)), 0),
  );
  const scratchBytes = most([...prepare, ...launches].map((launch) => launch.workgroupBytes));
  return {
    addresses,
    staging: take(most(staged)),
    bindings: take(4 * most([bound.length, ...prepare.map((launch) => launch.bindings.length)])),
    scratches: Array.from({ length: threads }, () => take(scratchBytes)),
    end,
  };
}

/**
 * @param {Tensor[]} tensors
 * @param {number} position
 */
function tensorOf(tensors, position) {
  const tensor = tensors[position];
  if (!tensor) throw new Error(`the manifest has no tensor ${position}, which a launch binds`);
  return tensor;
}

/** @param {string} module As a manifest has it. */
async function unpack(module) {
  const stream = new Blob([bytesOf(atob(module))]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}
