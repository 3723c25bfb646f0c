// A kernel tuned by Stormdrop. Its interface is at the end of this file.

// Runs a WebGPU export. It imports nothing, so that each kernel.js can carry a copy.

/**
 * @typedef {object} Tensor
 * @property {string} name
 * @property {"input" | "weight" | "temporary" | "output"} role
 * @property {"f32" | "f16" | "i32"} dtype
 * @property {number[]} shape Row-major.
 * @property {number} bytes The size of its buffer: that of the elements, rounded up to four.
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
 * @property {boolean} [carriesWeights] They are in weights.bin, one after another.
 * @property {boolean} needsF16
 * @property {number | null} needsSubgroupSize
 * @property {Tensor[]} tensors
 * @property {Launch[]} prepare Run once, when the weights are known.
 * @property {Launch[]} launches One run, in order.
 *
 * @typedef {Float32Array | Int32Array | Float16Array | Uint16Array} TensorData
 * @typedef {Record<string, TensorData>} Tensors
 *
 * @typedef {object} Kernel
 * @property {(inputs?: Tensors) => Promise<Tensors>} run
 *   Uploads the inputs, runs, and reads the outputs back. Calls may overlap.
 * @property {(encoder: GPUCommandEncoder, buffers: Record<string, GPUBuffer>) => void} encode
 *   Records one run on the caller's storage buffers, one for each input and output.
 * @property {() => void} destroy Frees the kernel's own buffers.
 */

/**
 * @typedef {{ launch: Launch, pipeline: GPUComputePipeline }} Step
 * @typedef {Step & { group: GPUBindGroup }} BoundStep
 * @typedef {{ next: WeakMap<GPUBuffer, BindingCache>, steps?: BoundStep[] }} BindingCache
 */

const FORMAT = 1;
/** Begins each kernel of the source, which needs only what precedes the first. */
const KERNEL_MARK = "// ---- kernel ----\n";

/** The typed arrays that each type is given in. A Uint16Array holds the bits of f16 values. */
const ARRAY_NAMES = { f32: ["Float32Array"], i32: ["Int32Array"], f16: ["Float16Array", "Uint16Array"] };

/**
 * The features, and the limits above WebGPU's defaults, that a kernel needs.
 * @param {Manifest} manifest
 * @returns {{ requiredFeatures: GPUFeatureName[], requiredLimits: Record<string, number> }}
 */
function deviceDescriptorFor(manifest) {
  checkFormat(manifest);
  const raised = limitsOf(manifest).filter(([, needed, standard]) => needed > standard);
  return {
    requiredFeatures: featuresOf(manifest),
    requiredLimits: Object.fromEntries(raised.map(([name, needed]) => [name, needed])),
  };
}

/**
 * Compiles an export on a device and uploads its weights.
 * @param {Manifest} manifest
 * @param {string} source The text of kernel.wgsl.
 * @param {GPUDevice} device
 * @param {Tensors | Uint8Array | ArrayBuffer} [weights] By name, or the bytes of a network's weights.bin.
 * @returns {Promise<Kernel>}
 */
async function createKernel(manifest, source, device, weights = {}) {
  checkFormat(manifest);
  checkDevice(manifest, device);
  const { tensors } = manifest;
  const weightData =
    "byteLength" in weights && typeof weights.byteLength === "number"
      ? dataInFile(tensors, /** @type {Uint8Array | ArrayBuffer} */ (weights))
      : dataByTensor(tensors, "weight", /** @type {Tensors} */ (weights));
  const outputs = tensors.filter(({ role }) => role === "output");
  const callerTensors = tensors.filter(({ role }) => role === "input" || role === "output");
  /** @type {Map<Tensor, GPUBuffer>} */
  const owned = new Map();
  /** @type {BindingCache} */
  const bindings = { next: new WeakMap() };
  /** @type {Step[]} */
  let steps = [];
  let destroyed = false;

  /**
   * Allocates on first use, so that a caller who only encodes pays for no inputs or outputs.
   * @param {Tensor} tensor
   */
  function ownBuffer(tensor) {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer =
      owned.get(tensor) ?? device.createBuffer({ label: tensor.name, size: tensor.bytes, usage });
    owned.set(tensor, buffer);
    return buffer;
  }

  /**
   * @param {Step[]} unbound
   * @param {Map<Tensor, GPUBuffer>} [given]
   * @returns {BoundStep[]}
   */
  function bind(unbound, given) {
    return unbound.map(({ launch, pipeline }) => {
      const entries = launch.bindings.map((position, binding) => {
        const tensor = tensors[position];
        if (!tensor) throw new Error(`the manifest has no tensor ${position}, which ${launch.entry} binds`);
        return { binding, resource: { buffer: given?.get(tensor) ?? ownBuffer(tensor), size: tensor.bytes } };
      });
      const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
      return { launch, pipeline, group };
    });
  }

  /**
   * Bind groups are kept for each combination of buffers, for as long as those buffers live.
   * @param {GPUCommandEncoder} encoder
   * @param {(tensor: Tensor) => GPUBuffer} bufferOf
   */
  function encodeOn(encoder, bufferOf) {
    let cache = bindings;
    for (const tensor of callerTensors) {
      const buffer = bufferOf(tensor);
      const next = cache.next.get(buffer) ?? { next: new WeakMap() };
      cache.next.set(buffer, next);
      cache = next;
    }
    if (!cache.steps) {
      const given = new Map(callerTensors.map((tensor) => [tensor, bufferOf(tensor)]));
      checkBuffers(given);
      cache.steps = bind(steps, given);
    }
    dispatch(encoder, cache.steps);
  }

  function checkAlive() {
    if (destroyed) throw new Error("the kernel was destroyed");
  }

  /** @type {Kernel} */
  const kernel = {
    async run(inputs = {}) {
      checkAlive();
      const inputData = dataByTensor(tensors, "input", inputs);
      // One run's uploads, dispatches and copies enter the queue together, and each run has
      // staging buffers of its own, so runs cannot disturb each other.
      const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
      /** @type {Map<Tensor, GPUBuffer>} */
      const staged = new Map();
      try {
        return await reportingErrors(device, async () => {
          for (const [tensor, data] of inputData) upload(device, ownBuffer(tensor), data);
          const encoder = device.createCommandEncoder();
          encodeOn(encoder, ownBuffer);
          for (const tensor of outputs) {
            const staging = device.createBuffer({ size: tensor.bytes, usage });
            staged.set(tensor, staging);
            encoder.copyBufferToBuffer(ownBuffer(tensor), 0, staging, 0, tensor.bytes);
          }
          device.queue.submit([encoder.finish()]);
          return Object.fromEntries(await Promise.all([...staged].map((entry) => download(...entry))));
        });
      } finally {
        for (const staging of staged.values()) staging.destroy();
      }
    },

    encode(encoder, buffers) {
      checkAlive();
      encodeOn(encoder, ({ name, role }) => {
        const buffer = Object.hasOwn(buffers, name) ? buffers[name] : undefined;
        if (typeof buffer?.mapAsync !== "function")
          throw new TypeError(`${role} "${name}" needs a GPUBuffer`);
        return buffer;
      });
    },

    destroy() {
      destroyed = true;
      for (const buffer of owned.values()) buffer.destroy();
    },
  };

  try {
    const [preparation, run] = await reportingErrors(device, () => {
      for (const [tensor, data] of weightData) upload(device, ownBuffer(tensor), data);
      const compile = compiler(device, source);
      const compileAll = (/** @type {Launch[]} */ launches) => Promise.all(launches.map(compile));
      return Promise.all([compileAll(manifest.prepare), compileAll(manifest.launches)]);
    });
    steps = run;
    await reportingErrors(device, async () => {
      const encoder = device.createCommandEncoder();
      dispatch(encoder, bind(preparation));
      device.queue.submit([encoder.finish()]);
      const used = new Set(manifest.launches.flatMap((launch) => launch.bindings));
      for (const [position, tensor] of tensors.entries()) {
        if (callerTensors.includes(tensor)) continue;
        // A weight that was laid out anew is no longer needed.
        if (used.has(position)) ownBuffer(tensor);
        else owned.get(tensor)?.destroy();
      }
    });
  } catch (error) {
    kernel.destroy();
    throw error;
  }
  return kernel;
}

/** @param {Manifest} manifest */
function checkFormat({ format }) {
  if (format !== FORMAT)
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
 * @returns {[name: keyof GPUSupportedLimits, needed: number, standard: number][]}
 */
function limitsOf({ tensors, prepare, launches }) {
  /** @param {(launch: Launch) => number} measure */
  const most = (measure) => Math.max(...prepare.map(measure), ...launches.map(measure));
  const invocations = most((launch) => launch.invocations);
  const bytes = Math.max(...tensors.map((tensor) => tensor.bytes));
  return [
    ["maxComputeWorkgroupStorageSize", most((launch) => launch.workgroupBytes), 16 << 10],
    ["maxComputeInvocationsPerWorkgroup", invocations, 256],
    ["maxComputeWorkgroupSizeX", invocations, 256],
    ["maxComputeWorkgroupsPerDimension", most((launch) => Math.max(...launch.workgroups)), 65_535],
    ["maxStorageBuffersPerShaderStage", most((launch) => launch.bindings.length), 8],
    ["maxStorageBufferBindingSize", bytes, 128 << 20],
    ["maxBufferSize", bytes, 256 << 20],
  ];
}

/**
 * @param {Manifest} manifest
 * @param {GPUDevice} device
 */
function checkDevice(manifest, device) {
  const lacking = [
    ...featuresOf(manifest)
      .filter((feature) => !device.features.has(feature))
      .map((feature) => `the feature ${feature}`),
    ...limitsOf(manifest)
      .filter(([name, needed]) => Number(device.limits[name]) < needed)
      .map(([name, needed]) => `${name} of ${needed} (it has ${device.limits[name]})`),
  ];
  if (lacking.length > 0) {
    throw new Error(
      `the device lacks ${lacking.join(" and ")}: request it with the kernel's deviceDescriptor`,
    );
  }
  // Where a browser does not say, only WebGPU's own minimum is certain.
  const least = device.adapterInfo?.subgroupMinSize ?? 4;
  const needed = manifest.needsSubgroupSize ?? 0;
  if (least < needed) {
    throw new Error(
      `the kernel needs subgroups of ${needed}, but this device's can be of ${least}: tune on it`,
    );
  }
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
      if (!ARRAY_NAMES[dtype].includes(data[Symbol.toStringTag])) {
        throw new TypeError(
          `${role} "${name}" is ${dtype}, so it needs ${ARRAY_NAMES[dtype].join(" or ")} data`,
        );
      }
      if (data.length !== elementsOf(tensor)) {
        throw new RangeError(
          `${role} "${name}" of shape [${shape.join(", ")}] needs ${elementsOf(tensor)} elements, not ${data.length}`,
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
    end += elementsOf(tensor) * (tensor.dtype === "f16" ? 2 : 4);
    data.set(tensor, bytes.subarray(start, end));
  }
  if (end !== bytes.length) throw new RangeError(`the weights must have ${end} bytes, not ${bytes.length}`);
  return data;
}

/** @param {URL} url */
async function fetchWeights(url) {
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
  const TypedArray = { f32: Float32Array, i32: Int32Array, f16: globalThis.Float16Array ?? Uint16Array }[
    tensor.dtype
  ];
  const bytes = staging.getMappedRange().slice(0, elementsOf(tensor) * TypedArray.BYTES_PER_ELEMENT);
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

const source = "// ---- kernel ----\n@group(0) @binding(0) var<storage, read> ids_buffer0x0: array<i32, 3>;\n@group(0) @binding(1) var<storage, read> X_buffer0x1: array<f32, 12>;\n@group(0) @binding(2) var<storage, read> W_buffer0x2: array<f32, 20>;\n@group(0) @binding(3) var<storage, read_write> Y_buffer0x3: array<f32, 15>;\n\n@compute @workgroup_size(15)\nfn Y_kernel0(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var Y_sum_acc0 = 0.0f;\n  let t0 = (local * 13) >> 6u;\n  let ids_1 = ids_buffer0x0[t0];\n  let t2 = (ids_1 >= 0) & (2 >= ids_1);\n  let t3 = ids_1 * 4;\n  let t4 = t0 * 5;\n  let t5 = local - t4;\n  for (var loop0 = 0; loop0 < 4; loop0++) {\n    let X_6 = X_buffer0x1[min(u32(t3 + loop0), 11u)];\n    let W_7 = W_buffer0x2[t5 + (loop0 * 5)];\n    Y_sum_acc0 = fma(select(0.0f, X_6, t2), W_7, Y_sum_acc0);\n  }\n  Y_buffer0x3[t4 + t5] = max(Y_sum_acc0, 0.0f);\n}\n";

/** @type {Manifest} */
export const manifest = JSON.parse("{\"carriesWeights\":false,\"device\":{\"driver\":\"vulkan llvmpipe Mesa 22.3.6 (LLVM 15.0.6)\",\"emulated\":false,\"f16\":true,\"limits\":{\"maxBufferSize\":2147483647,\"maxComputeInvocationsPerWorkgroup\":1024,\"maxComputeWorkgroupSizeX\":1024,\"maxComputeWorkgroupStorageSize\":32768,\"maxComputeWorkgroupsPerDimension\":65535,\"maxStorageBufferBindingSize\":134217728,\"maxStorageBuffersPerShaderStage\":32},\"name\":\"llvmpipe (LLVM 15.0.6, 256 bits)\",\"software\":true,\"subgroupSize\":8,\"target\":\"webgpu\"},\"format\":1,\"launches\":[{\"bindings\":[0,1,2,3],\"entry\":\"Y_kernel0\",\"invocations\":15,\"workgroupBytes\":0,\"workgroups\":[1,1,1]}],\"needsF16\":false,\"needsSubgroupSize\":null,\"prepare\":[],\"schedule\":{\"invocations.Y.i\":3,\"invocations.Y.j\":5,\"layout.W\":\"row-major\",\"layout.X\":\"row-major\",\"registers.Y.i\":1,\"registers.Y.j\":1,\"root.Y.sum\":false,\"sharers.Y\":1,\"stage.W\":\"none\",\"stage.X\":\"none\",\"unroll.Y.sum.k\":1,\"vec4.W\":false,\"vec4.X\":false},\"sizes\":{\"K\":4,\"M\":3,\"N\":5},\"target\":\"webgpu\",\"tensors\":[{\"bytes\":12,\"dtype\":\"i32\",\"name\":\"ids\",\"role\":\"input\",\"shape\":[3]},{\"bytes\":48,\"dtype\":\"f32\",\"name\":\"X\",\"role\":\"input\",\"shape\":[3,4]},{\"bytes\":80,\"dtype\":\"f32\",\"name\":\"W\",\"role\":\"weight\",\"shape\":[4,5]},{\"bytes\":60,\"dtype\":\"f32\",\"name\":\"Y\",\"role\":\"output\",\"shape\":[3,5]}],\"time\":0.00002444585542168675}");

/** The features and limits to pass to `adapter.requestDevice`. */
export const deviceDescriptor = deviceDescriptorFor(manifest);

/**
 * Compiles the kernel and uploads its weights. A network's are the bytes of weights.bin, which
 * is fetched from beside this file unless they are given.
 * @param {GPUDevice} device
 * @param {Tensors | Uint8Array | ArrayBuffer} [weights]
 */
export async function create(device, weights) {
  if (manifest.carriesWeights) weights ??= await fetchWeights(new URL("weights.bin", import.meta.url));
  return createKernel(manifest, source, device, weights);
}
