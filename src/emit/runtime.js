// Runs a WebGPU export. It imports nothing, so that each kernel.js can carry a copy.

/**
 * @typedef {number | string | Operation} Extent A string is a ranged size.
 * @typedef {{ 0: keyof typeof OPERATIONS, 1: Extent, 2: Extent }} Operation
 * @typedef {Record<string, number>} Lengths Of the ranged sizes, by name.
 *
 * @typedef {object} Tensor
 * @property {string} name
 * @property {"input" | "weight" | "temporary" | "output" | "lengths"} role
 * @property {keyof typeof ARRAY_TYPES} dtype
 * @property {number[]} shape Row-major.
 * @property {number} bytes The size of its buffer: that of the elements, rounded up to four.
 * @property {Extent[]} [extents] Its shape in a run, if that is ranged. `shape` and `bytes` are then the most.
 * @property {number} [indexes] Of an input whose elements are indices: they are valid from `-indexes` to `indexes - 1`.
 *
 * @typedef {object} Launch
 * @property {string} entry
 * @property {[number, number, number]} workgroups
 * @property {number} invocations
 * @property {number} workgroupBytes
 * @property {number[]} bindings The position in `tensors` of each binding of group 0.
 *
 * @typedef {object} Manifest
 * @property {number} format
 * @property {Record<string, number | [number, number]>} sizes
 * @property {string[]} [ranged] The sizes that are ranges, in the order in which kernels take their lengths.
 * @property {{ lengths: [number, number][], launch: number }[]} [buckets] Their ranges, and the first launch of each.
 * @property {boolean} [carriesWeights] They are in weights.bin, one after another.
 * @property {string} [weightsChecksum]
 * @property {boolean} [randomWeights]
 * @property {boolean} needsF16
 * @property {number | null} needsSubgroupSize
 * @property {Tensor[]} tensors
 * @property {Launch[]} prepare Run once, when the weights are known.
 * @property {Launch[]} launches One run, in order, for one bucket after another.
 * @property {Manifest} [fallback] For a device that lacks what this one needs. It takes the same weights.
 *
 * @typedef {Float32Array | Float16Array | Uint16Array | Int32Array | Uint32Array | Int16Array | Int8Array
 *   | Uint8Array | Uint8ClampedArray} TensorData
 * @typedef {Record<string, TensorData>} Tensors
 *
 * @typedef {object} Kernel
 * @property {boolean} isFallback The device lacks what the tuned kernel needs, so this is its fallback.
 * @property {(inputs?: Tensors, lengths?: Lengths) => Promise<Tensors>} run
 *   Uploads the inputs, runs, and reads the outputs back. Calls may overlap.
 * @property {(encoder: GPUCommandEncoder, buffers: Record<string, GPUBuffer>, lengths?: Lengths) => void} encode
 *   Records one run on the caller's storage buffers, one for each input and output.
 * @property {() => void} destroy Frees the kernel's own buffers.
 */

/**
 * @typedef {{ launch: Launch, pipeline: GPUComputePipeline }} Step
 * @typedef {Step & { group: GPUBindGroup }} BoundStep
 * @typedef {{ next: WeakMap<GPUBuffer, BindingCache>, steps?: BoundStep[] }} BindingCache
 * @typedef {{ tensors: Tensor[], steps: Step[], bindings: BindingCache, lengths?: GPUBuffer }} Run
 *   What runs at some lengths have in common. Its inputs and outputs have their shapes at those lengths.
 */

const FORMAT = 2;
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

/** The typed array that each type comes back in. A Uint16Array holds the bits of f16 values, and a byte two of four bits. */
const ARRAY_TYPES = {
  f32: Float32Array,
  f16: globalThis.Float16Array ?? Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i16: Int16Array,
  i8: Int8Array,
  u8: Uint8Array,
  i4: Uint8Array,
  u4: Uint8Array,
  bool: Uint8Array,
};

/** @satisfies {Record<string, (a: number, b: number) => number>} */
const OPERATIONS = {
  add: (a, b) => a + b,
  mul: (a, b) => a * b,
  div: (a, b) => Math.floor(a / b),
  mod: (a, b) => a - b * Math.floor(a / b),
  min: Math.min,
  max: Math.max,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shiftLeft: (a, b) => a << b,
  shiftRight: (a, b) => a >> b,
};

/** @type {Partial<Record<Tensor["dtype"], string[]>>} The types that may be given in either of two. */
const ARRAY_CHOICES = { f16: ["Float16Array", "Uint16Array"], u8: ["Uint8Array", "Uint8ClampedArray"] };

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
 * @param {Tensors | Uint8Array | ArrayBuffer} [weights] By name, or the bytes of a network's weights.bin.
 * @returns {Promise<Kernel>}
 */
export async function createKernel(tuned, { source, fallbackSource = "" }, device, weights = {}) {
  const manifest = choose(tuned, device, device.adapterInfo);
  const isFallback = manifest !== tuned;
  const { tensors } = manifest;
  const weightData =
    "byteLength" in weights && typeof weights.byteLength === "number"
      ? dataInFile(tensors, /** @type {Uint8Array | ArrayBuffer} */ (weights))
      : dataByTensor(tensors, "weight", /** @type {Tensors} */ (weights));
  checkWeights(manifest, weightData.values());
  const isCallers = (/** @type {Tensor} */ { role }) => role === "input" || role === "output";
  /** @type {Map<number, GPUBuffer>} By the tensor's position. */
  const owned = new Map();
  /** @type {Map<string, Run>} The least recently used comes first. */
  const runs = new Map();
  /** @type {Step[]} */
  let steps = [];
  let destroyed = false;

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
   * @param {Lengths} lengths
   */
  function runAt(lengths) {
    const values = checkLengths(manifest, lengths);
    const run = runs.get(values.join()) ?? newRun(lengths, values);
    runs.delete(values.join());
    runs.set(values.join(), run);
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
    const { buckets = [] } = manifest;
    const at = buckets.findIndex((bucket) =>
      bucket.lengths.every(([, max], size) => Number(values[size]) <= max),
    );
    const run = {
      tensors: tensors.map((tensor) => tensorAt(tensor, lengths)),
      steps: at < 0 ? steps : steps.slice(buckets[at]?.launch, buckets[at + 1]?.launch),
      bindings: { next: new WeakMap() },
    };
    if (values.length === 0) return run;
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
    const buffer = device.createBuffer({ label: "lengths", size: 4 * values.length, usage });
    upload(device, buffer, Int32Array.from(values));
    return { ...run, lengths: buffer };
  }

  /**
   * @param {Step[]} unbound
   * @param {Tensor[]} sized
   * @param {(tensor: Tensor) => GPUBuffer | undefined} [given]
   * @returns {BoundStep[]}
   */
  function bind(unbound, sized, given) {
    return unbound.map(({ launch, pipeline }) => {
      const entries = launch.bindings.map((position, binding) => {
        const tensor = sized[position];
        if (!tensor) throw new Error(`the manifest has no tensor ${position}, which ${launch.entry} binds`);
        return { binding, resource: { buffer: given?.(tensor) ?? ownBuffer(position), size: tensor.bytes } };
      });
      const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
      return { launch, pipeline, group };
    });
  }

  /**
   * Bind groups are kept for each combination of buffers, for as long as those buffers live.
   * @param {GPUCommandEncoder} encoder
   * @param {Run} run
   * @param {(tensor: Tensor) => GPUBuffer} bufferOf
   */
  function encodeOn(encoder, run, bufferOf) {
    const given = new Map(run.tensors.filter(isCallers).map((tensor) => [tensor, bufferOf(tensor)]));
    let cache = run.bindings;
    for (const buffer of given.values()) {
      const next = cache.next.get(buffer) ?? { next: new WeakMap() };
      cache.next.set(buffer, next);
      cache = next;
    }
    if (!cache.steps) {
      checkBuffers(given);
      cache.steps = bind(run.steps, run.tensors, (tensor) =>
        tensor.role === "lengths" ? run.lengths : given.get(tensor),
      );
    }
    dispatch(encoder, cache.steps);
  }

  function checkAlive() {
    if (destroyed) throw new Error("the kernel was destroyed");
  }

  /** @type {Kernel} */
  const kernel = {
    isFallback,

    async run(inputs = {}, lengths = {}) {
      checkAlive();
      const run = runAt(lengths);
      const bufferOf = (/** @type {Tensor} */ tensor) => ownBuffer(run.tensors.indexOf(tensor));
      const inputData = dataByTensor(run.tensors, "input", inputs);
      for (const [tensor, data] of inputData) checkIndices(tensor, data);
      // One run's uploads, dispatches and copies enter the queue together, and each run has
      // staging buffers of its own, so runs cannot disturb each other.
      const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
      /** @type {Map<Tensor, GPUBuffer>} */
      const staged = new Map();
      try {
        return await reportingErrors(device, async () => {
          for (const [tensor, data] of inputData) upload(device, bufferOf(tensor), data);
          const encoder = device.createCommandEncoder();
          encodeOn(encoder, run, bufferOf);
          for (const tensor of run.tensors.filter(({ role }) => role === "output")) {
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
      encodeOn(encoder, runAt(lengths), ({ name, role }) => {
        const buffer = Object.hasOwn(buffers, name) ? buffers[name] : undefined;
        if (typeof buffer?.mapAsync !== "function")
          throw new TypeError(`${role} "${name}" needs a GPUBuffer`);
        return buffer;
      });
    },

    destroy() {
      destroyed = true;
      for (const buffer of owned.values()) buffer.destroy();
      for (const run of runs.values()) run.lengths?.destroy();
    },
  };

  try {
    const [preparation, run] = await reportingErrors(device, () => {
      for (const [tensor, data] of weightData) upload(device, ownBuffer(tensors.indexOf(tensor)), data);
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
function checkFormat({ format }) {
  if (!(format >= 1 && format <= FORMAT))
    throw new Error(`the manifest has format ${format}, but this reads format ${FORMAT}`);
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

/**
 * Pairs each tensor of a role with its data, which must be all that is given.
 * @param {Tensor[]} tensors
 * @param {"input" | "weight"} role
 * @param {Tensors} given
 */
function dataByTensor(tensors, role, given) {
  const expected = tensors.filter((tensor) => tensor.role === role);
  const names = expected.map(({ name }) => name);
  const stray = Object.keys(given).find((name) => !names.includes(name));
  if (stray !== undefined) {
    throw new TypeError(`there is no ${role} "${stray}": the kernel has ${names.join(", ") || "none"}`);
  }
  return new Map(
    expected.map((tensor) => {
      const { name, dtype, shape } = tensor;
      const data = Object.hasOwn(given, name) ? given[name] : undefined;
      if (!data) throw new TypeError(`${role} "${name}" is missing`);
      // Unlike instanceof, the tag also recognises arrays from another frame.
      const choices = ARRAY_CHOICES[dtype] ?? [ARRAY_TYPES[dtype].name];
      if (!choices.includes(data[Symbol.toStringTag])) {
        throw new TypeError(`${role} "${name}" is ${dtype}, so it needs ${choices.join(" or ")} data`);
      }
      if (data.length !== arrayLength(tensor)) {
        throw new RangeError(
          `${role} "${name}" of shape [${shape.join(", ")}] needs ${arrayLength(tensor)} elements, not ${data.length}`,
        );
      }
      return [tensor, data];
    }),
  );
}

/**
 * @param {Tensor[]} tensors
 * @param {Uint8Array | ArrayBuffer} file
 */
function dataInFile(tensors, file) {
  const bytes = ArrayBuffer.isView(file) ? file : new Uint8Array(file);
  /** @type {Map<Tensor, Uint8Array>} */
  const data = new Map();
  let end = 0;
  for (const tensor of tensors.filter(({ role }) => role === "weight")) {
    const start = end;
    end += exactBytes(tensor);
    data.set(tensor, bytes.subarray(start, end));
  }
  if (end !== bytes.length) throw new RangeError(`the weights must have ${end} bytes, not ${bytes.length}`);
  return data;
}

/**
 * @param {Manifest} manifest
 * @param {Iterable<ArrayBufferView>} weights
 */
function checkWeights({ weightsChecksum }, weights) {
  if (!weightsChecksum) return;
  const sum = Int32Array.of(1, 2);
  for (const { buffer, byteOffset, byteLength } of weights) {
    const rest = byteLength % 4;
    addToChecksum(sum, new DataView(buffer, byteOffset, byteLength - rest));
    if (rest === 0) continue;
    const word = new Uint8Array(4);
    word.set(new Uint8Array(buffer, byteOffset + byteLength - rest, rest));
    addToChecksum(sum, new DataView(word.buffer));
  }
  const found = Array.from(sum, (lane) => (lane >>> 0).toString(16).padStart(8, "0")).join("");
  if (found !== weightsChecksum) {
    throw new Error(
      `the weights are another model's, or damaged: their checksum is ${found}, not ${weightsChecksum}. Use the weights.bin that was exported with this kernel`,
    );
  }
}

/**
 * @param {Int32Array} sum
 * @param {DataView} words
 */
function addToChecksum(sum, words) {
  let a = Number(sum[0]) | 0;
  let b = Number(sum[1]) | 0;
  for (let at = 0, end = words.byteLength; at < end; at += 4) {
    const word = words.getInt32(at, true);
    a = (a + Math.imul(word, 0x85ebca77)) | 0;
    a = Math.imul((a << 13) | (a >>> 19), 0x9e3779b1);
    b = (b + Math.imul(word, 0xc2b2ae3d)) | 0;
    b = Math.imul((b << 17) | (b >>> 15), 0x27d4eb2f);
  }
  sum.set([a, b]);
}

/**
 * @param {Tensor} tensor
 * @param {TensorData} data
 */
function checkIndices({ name, shape, indexes }, data) {
  if (indexes === undefined) return;
  const at = data.findIndex((index) => index < -indexes || index >= indexes);
  if (at < 0) return;
  let stride = data.length;
  const position = shape.map((extent) => {
    stride /= extent;
    return Math.floor(at / stride) % extent;
  });
  throw new RangeError(
    `input "${name}" has the index ${data[at]} at [${position.join(", ")}], and its indices must be from ${-indexes} to ${indexes - 1}`,
  );
}

/** @param {URL} url */
export async function fetchWeights(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: the server answered ${response.status}`);
  return response.arrayBuffer();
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
 * The length of each ranged size, in the manifest's order.
 * @param {Manifest} manifest
 * @param {Lengths} lengths
 */
function checkLengths({ sizes, ranged = [] }, lengths) {
  const stray = Object.keys(lengths).find((name) => !ranged.includes(name) && sizes[name] !== lengths[name]);
  if (stray !== undefined) {
    throw new TypeError(`"${stray}" is no ranged size: the kernel has ${ranged.join(", ") || "none"}`);
  }
  return ranged.map((name) => {
    const [min, max] = /** @type {[number, number]} */ (sizes[name]);
    const length = Object.hasOwn(lengths, name) ? lengths[name] : undefined;
    if (length === undefined) throw new TypeError(`give the length of "${name}", as in { ${name}: ${min} }`);
    if (!Number.isInteger(length) || length < min || length > max) {
      throw new RangeError(
        `the length of "${name}" must be a whole number from ${min} to ${max}, not ${length}`,
      );
    }
    return length;
  });
}

/**
 * @param {Extent} extent
 * @param {Lengths} lengths
 * @returns {number}
 */
function evaluate(extent, lengths) {
  if (typeof extent !== "object") return typeof extent === "number" ? extent : Number(lengths[extent]);
  return OPERATIONS[extent[0]](evaluate(extent[1], lengths), evaluate(extent[2], lengths));
}

/**
 * @param {Tensor} tensor
 * @param {Lengths} lengths
 */
function tensorAt(tensor, lengths) {
  if (!tensor.extents) return tensor;
  const sized = { ...tensor, shape: tensor.extents.map((extent) => evaluate(extent, lengths)) };
  return { ...sized, bytes: Math.ceil(exactBytes(sized) / 4) * 4 };
}

/** @param {Tensor} tensor */
function exactBytes(tensor) {
  return arrayLength(tensor) * ARRAY_TYPES[tensor.dtype].BYTES_PER_ELEMENT;
}

/** @param {Tensor} tensor */
function arrayLength(tensor) {
  return Math.ceil(elementsOf(tensor) / (tensor.dtype.endsWith("4") ? 2 : 1));
}

/** @param {Tensor} tensor */
function elementsOf({ shape }) {
  return shape.reduce((product, extent) => product * extent, 1);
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
