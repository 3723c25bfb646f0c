// Runs a WebGPU export.

/** @import { Launch, Lengths, Manifest, Piece, Tensor, TensorData, Tensors, Weights } from "./tensors.js" */
import {
  ARRAY_TYPES,
  bucketAt,
  checkedInputs,
  checkedWeights,
  checkFormat,
  createState,
  exactBytes,
  tensorAt,
} from "./tensors.js";

/**
 * @typedef {object} Kernel
 * @property {boolean} isFallback The device lacks what the tuned kernel needs, so this is its fallback.
 * @property {(inputs?: Tensors, lengths?: Lengths) => Promise<Tensors>} run
 *   Uploads the inputs, runs, and reads the outputs back. Calls may overlap.
 * @property {(encoder: GPUCommandEncoder, buffers: Record<string, GPUBuffer>, lengths?: Lengths) => void} encode
 *   Records one run on the caller's storage buffers, one for each input and output.
 * @property {() => void} reset Empties the state.
 * @property {() => void} destroy Frees the kernel's own buffers.
 */

/**
 * @typedef {{ launch: Launch, pipeline: GPUComputePipeline }} Step
 * @typedef {Step & { group: GPUBindGroup }} BoundStep
 * @typedef {{ next: WeakMap<GPUBuffer, BindingCache>, steps?: BoundStep[] }} BindingCache
 * @typedef {{ tensors: Tensor[], steps: Step[], bindings: BindingCache, lengths?: GPUBuffer }} Run
 *   What runs at some lengths have in common, whatever their past. Its inputs and outputs have their shapes at those lengths.
 */

/** The most lengths whose bind groups are kept. */
const KEPT_RUNS = 64;
/** Begins each kernel of the source, which needs only what precedes the first. */
const KERNEL_MARK = "// ---- kernel ----\n";

/** Those that bear on a kernel. Every device has them. */
export const DEFAULT_LIMITS = {
  maxComputeWorkgroupStorageSize: 16 << 10,
  maxComputeInvocationsPerWorkgroup: 256,
  maxComputeWorkgroupSizeX: 256,
  maxComputeWorkgroupsPerDimension: 65_535,
  maxStorageBuffersPerShaderStage: 8,
  maxStorageBufferBindingSize: 128 << 20,
  maxBufferSize: 256 << 20,
};

/**
 * The features, and the limits above WebGPU's defaults, that a kernel needs.
 * @param {Manifest} manifest
 * @returns {{ requiredFeatures: GPUFeatureName[], requiredLimits: Record<string, number> }}
 */
export function deviceDescriptorFor(manifest) {
  checkFormat(manifest);
  const raised = limitsOf(manifest).filter(([name, needed]) => needed > DEFAULT_LIMITS[name]);
  return { requiredFeatures: featuresOf(manifest), requiredLimits: Object.fromEntries(raised) };
}

/**
 * A device for the tuned kernel if the adapter has what that needs, and otherwise for its fallback.
 * @param {Manifest} manifest
 * @param {GPUAdapter | null | undefined} adapter
 */
export async function requestDeviceFor(manifest, adapter) {
  if (!adapter) throw new TypeError("there is no WebGPU adapter: WebGPU may be missing or turned off");
  return adapter.requestDevice(deviceDescriptorFor(choose(manifest, adapter, adapter.info)));
}

/**
 * Compiles an export on a device and uploads its weights.
 * @param {Manifest} tuned
 * @param {{ source: string, fallbackSource?: string }} sources The texts of kernel.wgsl and fallback.wgsl.
 * @param {GPUDevice} device
 * @param {Weights} [weights]
 * @returns {Promise<Kernel>}
 */
export async function createKernel(tuned, { source, fallbackSource = "" }, device, weights = {}) {
  const manifest = choose(tuned, device, device.adapterInfo);
  const isFallback = manifest !== tuned;
  const { tensors } = manifest;
  const weightData = checkedWeights(manifest, weights);
  const isCallers = (/** @type {Tensor} */ { role }) => role === "input" || role === "output";
  const ports = [...tensors.entries()].filter(([, tensor]) => isCallers(tensor));
  /** @type {Map<number, GPUBuffer>} By the tensor's position. */
  const owned = new Map();
  /** @type {Map<string, Run>} The least recently used comes first. */
  const runs = new Map();
  /** @type {Step[]} */
  let steps = [];
  let destroyed = false;
  const state = createState(manifest);
  /** @type {GPUBuffer | undefined} The numbers from zero to the context. Commands copy the past from it, so bind groups last. */
  let numbers;

  /**
   * Allocates on first use, so that a caller who only encodes pays for no inputs or outputs.
   * @param {number} position
   */
  function ownBuffer(position) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const { name = "", bytes = 0 } = tensors[position] ?? {};
    const buffer = owned.get(position) ?? device.createBuffer({ label: name, size: bytes, usage });
    owned.set(position, buffer);
    return buffer;
  }

  /**
   * Each combination of lengths has a buffer of its own for them, so one encoder can hold runs of several.
   * @param {Piece} piece
   */
  function runAt({ lengths, values, start }) {
    const key = [start, ...values].join();
    const run = runs.get(key) ?? newRun(lengths, values);
    runs.delete(key);
    runs.set(key, run);
    // Its buffer is left to the garbage collector, since commands that are not yet submitted may use it.
    if (runs.size > KEPT_RUNS) runs.delete(runs.keys().next().value ?? "");
    return run;
  }

  /**
   * @param {Lengths} lengths
   * @param {number[]} values The same, in order.
   * @returns {Run}
   */
  function newRun(lengths, values) {
    const run = {
      tensors: tensors.map((tensor) => tensorAt(tensor, lengths)),
      steps: steps.slice(...bucketAt(manifest, values)),
      bindings: { next: new WeakMap() },
    };
    const all = manifest.context ? [0, ...values] : values;
    return all.length > 0 ? { ...run, lengths: integers(device, all, GPUBufferUsage.STORAGE) } : run;
  }

  /**
   * @param {Step[]} unbound
   * @param {Tensor[]} sized
   * @param {(position: number) => GPUBuffer | undefined} [given]
   * @param {number} [start] Of a piece, among a decoder's tokens.
   * @returns {BoundStep[]}
   */
  function bind(unbound, sized, given, start = 0) {
    return unbound.map(({ launch, pipeline }) => {
      const entries = launch.bindings.map((position, binding) => {
        const tensor = sized[position];
        if (!tensor) throw new Error(`the manifest has no tensor ${position}, which ${launch.entry} binds`);
        const [buffer, offset] = [
          given?.(position) ?? ownBuffer(position),
          tensor.role === "input" ? 4 * start : 0,
        ];
        return { binding, resource: { buffer, offset, size: tensor.bytes } };
      });
      const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
      return { launch, pipeline, group };
    });
  }

  /**
   * The inputs and outputs of a run that can be made, with their positions.
   * @param {Lengths} lengths
   * @returns {[number, Tensor][]}
   */
  function portsAt(lengths) {
    state.check(lengths);
    return ports.map(([position, tensor]) => [position, tensorAt(tensor, lengths)]);
  }

  /**
   * Bind groups are kept for each combination of buffers, for as long as those buffers live.
   * @param {GPUCommandEncoder} encoder
   * @param {Lengths} lengths
   * @param {Map<number, GPUBuffer>} given Of each input and output, by position.
   */
  function encodeOn(encoder, lengths, given) {
    for (const piece of state.append(lengths)) {
      const run = runAt(piece);
      let cache = run.bindings;
      for (const buffer of given.values()) {
        const next = cache.next.get(buffer) ?? { next: new WeakMap() };
        cache.next.set(buffer, next);
        cache = next;
      }
      const bufferAt = (/** @type {number} */ at) =>
        tensors[at]?.role === "lengths" ? run.lengths : given.get(at);
      cache.steps ??= bind(run.steps, run.tensors, bufferAt, piece.start);
      if (numbers && run.lengths) encoder.copyBufferToBuffer(numbers, 4 * piece.past, run.lengths, 0, 4);
      dispatch(encoder, cache.steps);
    }
  }

  function checkAlive() {
    if (destroyed) throw new Error("the kernel was destroyed");
  }

  /** @type {Kernel} */
  const kernel = {
    isFallback,

    async run(inputs = {}, lengths = {}) {
      checkAlive();
      const positions = new Map(portsAt(lengths).map(([position, tensor]) => [tensor, position]));
      const bufferOf = (/** @type {Tensor} */ tensor) => ownBuffer(Number(positions.get(tensor)));
      const inputData = checkedInputs([...positions.keys()], inputs);
      // One run's uploads, dispatches and copies enter the queue together, and each run has
      // staging buffers of its own, so runs cannot disturb each other.
      const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
      /** @type {Map<Tensor, GPUBuffer>} */
      const staged = new Map();
      try {
        return await reportingErrors(device, async () => {
          for (const [tensor, data] of inputData) upload(device, bufferOf(tensor), data);
          const encoder = device.createCommandEncoder();
          encodeOn(encoder, lengths, new Map(ports.map(([position]) => [position, ownBuffer(position)])));
          for (const tensor of [...positions.keys()].filter(({ role }) => role === "output")) {
            const staging = device.createBuffer({ size: tensor.bytes, usage });
            staged.set(tensor, staging);
            encoder.copyBufferToBuffer(bufferOf(tensor), 0, staging, 0, tensor.bytes);
          }
          device.queue.submit([encoder.finish()]);
          return Object.fromEntries(await Promise.all([...staged].map((entry) => download(...entry))));
        });
      } finally {
        for (const staging of staged.values()) staging.destroy();
      }
    },

    encode(encoder, buffers, lengths = {}) {
      checkAlive();
      const given = portsAt(lengths).map(([position, tensor]) => {
        const { name, role } = tensor;
        const buffer = Object.hasOwn(buffers, name) ? buffers[name] : undefined;
        if (typeof buffer?.mapAsync !== "function")
          throw new TypeError(`${role} "${name}" needs a GPUBuffer`);
        return { position, tensor, buffer };
      });
      checkBuffers(new Map(given.map(({ tensor, buffer }) => [tensor, buffer])));
      encodeOn(encoder, lengths, new Map(given.map(({ position, buffer }) => [position, buffer])));
    },

    reset: state.reset,

    destroy() {
      destroyed = true;
      for (const buffer of owned.values()) buffer.destroy();
      for (const run of runs.values()) run.lengths?.destroy();
      numbers?.destroy();
    },
  };

  try {
    const [preparation, run] = await reportingErrors(device, () => {
      for (const [tensor, data] of weightData) upload(device, ownBuffer(tensors.indexOf(tensor)), data);
      if (manifest.context)
        numbers = integers(device, Array(manifest.context).keys(), GPUBufferUsage.COPY_SRC);
      const compile = compiler(device, isFallback ? fallbackSource : source);
      const compileAll = (/** @type {Launch[]} */ launches) => Promise.all(launches.map(compile));
      return Promise.all([compileAll(manifest.prepare), compileAll(manifest.launches)]);
    });
    steps = run;
    await reportingErrors(device, async () => {
      const encoder = device.createCommandEncoder();
      dispatch(encoder, bind(preparation, tensors));
      device.queue.submit([encoder.finish()]);
      const used = new Set(manifest.launches.flatMap((launch) => launch.bindings));
      for (const [position, tensor] of tensors.entries()) {
        if (isCallers(tensor) || tensor.role === "lengths") continue;
        // A weight that was laid out anew is no longer needed.
        if (used.has(position)) ownBuffer(position);
        else owned.get(position)?.destroy();
      }
      await device.queue.onSubmittedWorkDone();
    });
  } catch (error) {
    kernel.destroy();
    throw error;
  }
  return kernel;
}

/** @param {Manifest} manifest */
function featuresOf({ needsF16, needsSubgroupSize }) {
  /** @type {GPUFeatureName[]} */
  const features = [];
  if (needsF16) features.push("shader-f16");
  if (needsSubgroupSize) features.push("subgroups");
  return features;
}

/**
 * @param {Manifest} manifest
 * @returns {[name: keyof typeof DEFAULT_LIMITS, needed: number][]}
 */
function limitsOf({ tensors, prepare, launches }) {
  /** @param {(launch: Launch) => number} measure */
  const most = (measure) => Math.max(...prepare.map(measure), ...launches.map(measure));
  const invocations = most((launch) => launch.invocations);
  const bytes = Math.max(...tensors.map((tensor) => tensor.bytes));
  return [
    ["maxComputeWorkgroupStorageSize", most((launch) => launch.workgroupBytes)],
    ["maxComputeInvocationsPerWorkgroup", invocations],
    ["maxComputeWorkgroupSizeX", invocations],
    ["maxComputeWorkgroupsPerDimension", most((launch) => Math.max(...launch.workgroups))],
    ["maxStorageBuffersPerShaderStage", most((launch) => launch.bindings.length)],
    ["maxStorageBufferBindingSize", bytes],
    ["maxBufferSize", bytes],
  ];
}

/**
 * The tuned program if a device or an adapter can run it, and otherwise its fallback.
 * @param {Manifest} manifest
 * @param {GPUDevice | GPUAdapter} device
 * @param {GPUAdapterInfo} [info]
 * @returns {Manifest}
 */
function choose(manifest, device, info) {
  checkFormat(manifest);
  const obstacle = obstacleTo(manifest, device, info);
  if (!obstacle) return manifest;
  if (!manifest.fallback) throw new Error(obstacle);
  return choose(manifest.fallback, device, info);
}

/**
 * @param {Manifest} manifest
 * @param {GPUDevice | GPUAdapter} device
 * @param {GPUAdapterInfo} [info]
 */
function obstacleTo(manifest, device, info) {
  const lacking = [
    ...featuresOf(manifest)
      .filter((feature) => !device.features.has(feature))
      .map((feature) => `the feature ${feature}`),
    ...limitsOf(manifest)
      .filter(([name, needed]) => device.limits[name] < needed)
      .map(([name, needed]) => `${name} of ${needed} (it has ${device.limits[name]})`),
  ];
  if (lacking.length > 0)
    return `the device lacks ${lacking.join(" and ")}: request it with the kernel's deviceDescriptor`;
  // Where a browser does not say, only WebGPU's own minimum is certain.
  const least = info?.subgroupMinSize ?? 4;
  const needed = manifest.needsSubgroupSize ?? 0;
  return (
    least < needed &&
    `the kernel needs subgroups of ${needed}, but this device's can be of ${least}: tune on it`
  );
}

/** @param {Map<Tensor, GPUBuffer>} buffers */
function checkBuffers(buffers) {
  for (const [tensor, buffer] of buffers) {
    const subject = `the buffer of ${tensor.role} "${tensor.name}"`;
    if (!(buffer.usage & GPUBufferUsage.STORAGE)) throw new TypeError(`${subject} needs STORAGE usage`);
    if (buffer.size < tensor.bytes)
      throw new RangeError(`${subject} needs ${tensor.bytes} bytes, not ${buffer.size}`);
    const sharer = [...buffers.keys()].find((other) => other !== tensor && buffers.get(other) === buffer);
    if (sharer && tensor.role === "output")
      throw new TypeError(`${subject} is also that of "${sharer.name}"`);
  }
}

/**
 * Compiles each kernel once, and apart, since a compiler reads a whole module for every entry point.
 * @param {GPUDevice} device
 * @param {string} source
 * @returns {(launch: Launch) => Promise<Step>}
 */
function compiler(device, source) {
  const [shared, ...kernels] = source.split(KERNEL_MARK);
  /** @type {Map<string, Promise<GPUComputePipeline>>} */
  const pipelines = new Map();
  /** @param {string} entryPoint */
  function create(entryPoint) {
    const code = shared + (kernels.find((kernel) => kernel.includes(`fn ${entryPoint}(`)) ?? "");
    const module = device.createShaderModule({ code });
    return device.createComputePipelineAsync({ layout: "auto", compute: { module, entryPoint } });
  }
  return async (launch) => {
    const pipeline = pipelines.get(launch.entry) ?? create(launch.entry);
    pipelines.set(launch.entry, pipeline);
    return { launch, pipeline: await pipeline };
  };
}

/**
 * @param {GPUCommandEncoder} encoder
 * @param {BoundStep[]} steps
 */
function dispatch(encoder, steps) {
  const pass = encoder.beginComputePass();
  for (const { launch, pipeline, group } of steps) {
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, group);
    pass.dispatchWorkgroups(...launch.workgroups);
  }
  pass.end();
}

/**
 * @param {GPUDevice} device
 * @param {GPUBuffer} buffer
 * @param {TensorData | Uint8Array} data
 */
function upload(device, buffer, data) {
  // Writes come in whole words, so an odd last f16 goes padded in one of its own.
  const rest = data.byteLength % 4;
  const whole = data.byteLength - rest;
  device.queue.writeBuffer(buffer, 0, data.buffer, data.byteOffset, whole);
  if (rest === 0) return;
  const word = new Uint8Array(4);
  word.set(new Uint8Array(data.buffer, data.byteOffset + whole, rest));
  device.queue.writeBuffer(buffer, whole, word);
}

/**
 * @param {GPUDevice} device
 * @param {Iterable<number>} values
 * @param {GPUFlagsConstant} usage
 */
function integers(device, values, usage) {
  const data = Int32Array.from(values);
  const buffer = device.createBuffer({
    label: "lengths",
    size: data.byteLength,
    usage: usage | GPUBufferUsage.COPY_DST,
  });
  upload(device, buffer, data);
  return buffer;
}

/**
 * @param {Tensor} tensor
 * @param {GPUBuffer} staging
 * @returns {Promise<[string, TensorData]>}
 */
async function download(tensor, staging) {
  await staging.mapAsync(GPUMapMode.READ);
  const TypedArray = ARRAY_TYPES[tensor.dtype];
  const bytes = staging.getMappedRange().slice(0, exactBytes(tensor));
  return [tensor.name, new TypedArray(bytes)];
}

/**
 * Throws the errors that WebGPU would only log, for the calls that `work` makes before it first
 * awaits. The scopes close then, so they never catch the errors of other code on the device.
 * @template T
 * @param {GPUDevice} device
 * @param {() => Promise<T>} work
 */
async function reportingErrors(device, work) {
  device.pushErrorScope("validation");
  device.pushErrorScope("out-of-memory");
  const result = (async () => work())();
  const scopes = [device.popErrorScope(), device.popErrorScope()];
  await Promise.allSettled([result, ...scopes]);
  for (const error of await Promise.all(scopes)) {
    if (error) throw new Error(error.message);
  }
  return result;
}
