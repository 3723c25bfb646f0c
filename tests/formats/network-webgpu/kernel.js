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

const source = "// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer0x0: array<f32, 192>;\n@group(0) @binding(1) var<storage, read> W_buffer0x1: array<vec4<f32>, 27>;\n@group(0) @binding(2) var<storage, read> W2_buffer0x2: array<vec4<f32>, 1>;\n@group(0) @binding(3) var<storage, read_write> Y_buffer0x3: array<vec4<f32>, 64>;\n\n@compute @workgroup_size(8)\nfn Y_kernel0(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  let t0 = vec4f(0.0f);\n  var Y_sum_acc0 = t0;\n  var Y_sum_acc1 = t0;\n  let t1 = group * 2;\n  let t2 = (group * 16) + local;\n  for (var loop0 = 0; loop0 < 3; loop0++) {\n    let t3 = t1 + loop0;\n    let t4 = t3 >= 1;\n    let t5 = t2 + (loop0 * 8);\n    let t6 = loop0 * 9;\n    let t7 = 7 >= t3;\n    for (var loop1 = 0; loop1 < 3; loop1++) {\n      let t8 = local + loop1;\n      let t9 = 8 >= t8;\n      let t10 = t8 >= 1;\n      let t11 = t9 & (t4 & t10);\n      let t12 = t5 + loop1;\n      let t13 = t6 + (loop1 * 3);\n      let t14 = t9 & (t10 & t7);\n      for (var loop2 = 0; loop2 < 3; loop2++) {\n        let t15 = t12 + (loop2 * 64);\n        let X_16 = X_buffer0x0[min(u32(t15 + (-9)), 191u)];\n        let W_17 = W_buffer0x1[t13 + loop2];\n        let X_18 = X_buffer0x0[min(u32(t15 + (-1)), 191u)];\n        Y_sum_acc0 = fma(vec4f(select(0.0f, X_16, t11)), W_17, Y_sum_acc0);\n        Y_sum_acc1 = fma(vec4f(select(0.0f, X_18, t14)), W_17, Y_sum_acc1);\n      }\n    }\n  }\n  let W2_19 = W2_buffer0x2[0];\n  Y_buffer0x3[t2] = max(Y_sum_acc0 + W2_19, t0);\n  Y_buffer0x3[t2 + 8] = max(Y_sum_acc1 + W2_19, t0);\n}\n\n// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer1x0: array<f32, 256>;\n@group(0) @binding(1) var<storage, read_write> Y_buffer1x1: array<f32, 64>;\n\n@compute @workgroup_size(16)\nfn Y_kernel1(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var Y_acc0 = -3.4028234663852886e38f;\n  let t0 = group * 2;\n  let t1 = local >> 2u;\n  let t2 = t1 * 2;\n  let t3 = local & 3;\n  let t4 = ((group * 64) + (t1 * 8)) + t3;\n  for (var loop0 = 0; loop0 < 3; loop0++) {\n    let t5 = (t0 + loop0) >= 1;\n    let t6 = t4 + (loop0 * 32);\n    for (var loop1 = 0; loop1 < 3; loop1++) {\n      let X_7 = X_buffer1x0[min(u32((t6 + (loop1 * 4)) + (-36)), 255u)];\n      Y_acc0 = max(Y_acc0, select(-3.4028234663852886e38f, X_7, t5 & ((t2 + loop1) >= 1)));\n    }\n  }\n  Y_buffer1x1[((group * 16) + (t1 * 4)) + t3] = Y_acc0;\n}\n\n// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer2x0: array<f32, 64>;\n@group(0) @binding(1) var<storage, read> W_buffer2x1: array<f32, 36>;\n@group(0) @binding(2) var<storage, read> W2_buffer2x2: array<f32, 4>;\n@group(0) @binding(3) var<storage, read_write> Y_buffer2x3: array<f32, 64>;\n\n@compute @workgroup_size(16)\nfn Y_kernel2(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var Y_sum_acc0 = 0.0f;\n  let t0 = local >> 2u;\n  let t1 = local & 3;\n  let t2 = ((group * 16) + (t0 * 4)) + t1;\n  for (var loop0 = 0; loop0 < 3; loop0++) {\n    let t3 = group + loop0;\n    let t4 = (t3 >= 1) & (4 >= t3);\n    let t5 = t2 + (loop0 * 16);\n    let t6 = t1 + (loop0 * 12);\n    for (var loop1 = 0; loop1 < 3; loop1++) {\n      let t7 = t0 + loop1;\n      let t8 = loop1 * 4;\n      let X_9 = X_buffer2x0[min(u32((t5 + t8) + (-20)), 63u)];\n      let W_10 = W_buffer2x1[t6 + t8];\n      Y_sum_acc0 = fma(select(0.0f, X_9, (4 >= t7) & ((t7 >= 1) & t4)), W_10, Y_sum_acc0);\n    }\n  }\n  let W2_11 = W2_buffer2x2[t1];\n  Y_buffer2x3[t2] = min(max(Y_sum_acc0 + W2_11, 0.0f), 6.0f);\n}\n\n// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer3x0: array<f32, 64>;\n@group(0) @binding(1) var<storage, read> W_buffer3x1: array<f32, 16>;\n@group(0) @binding(2) var<storage, read> X2_buffer3x2: array<f32, 64>;\n@group(0) @binding(3) var<storage, read_write> Y_buffer3x3: array<f32, 64>;\n\n@compute @workgroup_size(16)\nfn Y_kernel3(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var Y_sum_acc0 = 0.0f;\n  let t0 = (group * 16) + ((local >> 2u) * 4);\n  let t1 = local & 3;\n  for (var loop0 = 0; loop0 < 4; loop0++) {\n    let X_2 = X_buffer3x0[t0 + loop0];\n    let W_3 = W_buffer3x1[t1 + (loop0 * 4)];\n    Y_sum_acc0 = fma(X_2, W_3, Y_sum_acc0);\n  }\n  let t4 = t0 + t1;\n  let X2_5 = X2_buffer3x2[t4];\n  Y_buffer3x3[t4] = Y_sum_acc0 + X2_5;\n}\n\n// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer4x0: array<f32, 64>;\n@group(0) @binding(1) var<storage, read_write> Y_buffer4x1: array<f32, 4>;\n\n@compute @workgroup_size(4)\nfn Y_kernel4(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var Y_sum_acc0 = 0.0f;\n  for (var loop0 = 0; loop0 < 16; loop0++) {\n    let X_0 = X_buffer4x0[local + (loop0 * 4)];\n    Y_sum_acc0 = Y_sum_acc0 + X_0;\n  }\n  Y_buffer4x1[local] = Y_sum_acc0 / 16.0f;\n}\n\n// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer5x0: array<f32, 4>;\n@group(0) @binding(1) var<storage, read> W_buffer5x1: array<f32, 20>;\n@group(0) @binding(2) var<storage, read> W2_buffer5x2: array<f32, 5>;\n@group(0) @binding(3) var<storage, read_write> Y_buffer5x3: array<f32, 5>;\n\n@compute @workgroup_size(5)\nfn Y_kernel5(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var Y_sum_acc0 = 0.0f;\n  let t0 = local * 4;\n  for (var loop0 = 0; loop0 < 4; loop0++) {\n    let X_1 = X_buffer5x0[loop0];\n    let W_2 = W_buffer5x1[t0 + loop0];\n    Y_sum_acc0 = fma(X_1, W_2, Y_sum_acc0);\n  }\n  let W2_3 = W2_buffer5x2[local];\n  Y_buffer5x3[local] = Y_sum_acc0 + W2_3;\n}\n\n// ---- kernel ----\n@group(0) @binding(0) var<storage, read> X_buffer6x0: array<f32, 5>;\n@group(0) @binding(1) var<storage, read_write> Y_buffer6x1: array<f32, 5>;\n\n@compute @workgroup_size(1)\nfn Y_kernel6(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {\n  let group = i32(grid.x);\n  let local = i32(index);\n  var T_acc0 = -3.4028234663852886e38f;\n  for (var loop0 = 0; loop0 < 5; loop0++) {\n    let X_0 = X_buffer6x0[loop0];\n    T_acc0 = max(T_acc0, X_0);\n  }\n  var T3_acc1 = 0.0f;\n  for (var loop0 = 0; loop0 < 5; loop0++) {\n    let X_1 = X_buffer6x0[loop0];\n    T3_acc1 = T3_acc1 + exp(X_1 - T_acc0);\n  }\n  let t2 = 1.0f / T3_acc1;\n  for (var loop0 = 0; loop0 < 5; loop0++) {\n    let X_3 = X_buffer6x0[loop0];\n    Y_buffer6x1[loop0] = exp(X_3 - T_acc0) * t2;\n  }\n}\n";

/** @type {Manifest} */
export const manifest = JSON.parse("{\"carriesWeights\":true,\"device\":{\"driver\":\"vulkan llvmpipe Mesa 22.3.6 (LLVM 15.0.6)\",\"emulated\":false,\"f16\":true,\"limits\":{\"maxBufferSize\":2147483647,\"maxComputeInvocationsPerWorkgroup\":1024,\"maxComputeWorkgroupSizeX\":1024,\"maxComputeWorkgroupStorageSize\":32768,\"maxComputeWorkgroupsPerDimension\":65535,\"maxStorageBufferBindingSize\":134217728,\"maxStorageBuffersPerShaderStage\":32},\"name\":\"llvmpipe (LLVM 15.0.6, 256 bits)\",\"software\":true,\"subgroupSize\":8,\"target\":\"webgpu\"},\"format\":1,\"launches\":[{\"bindings\":[0,1,2,9],\"entry\":\"Y_kernel0\",\"invocations\":8,\"workgroupBytes\":0,\"workgroups\":[4,1,1]},{\"bindings\":[9,10],\"entry\":\"Y_kernel1\",\"invocations\":16,\"workgroupBytes\":0,\"workgroups\":[4,1,1]},{\"bindings\":[10,3,4,9],\"entry\":\"Y_kernel2\",\"invocations\":16,\"workgroupBytes\":0,\"workgroups\":[4,1,1]},{\"bindings\":[9,5,10,11],\"entry\":\"Y_kernel3\",\"invocations\":16,\"workgroupBytes\":0,\"workgroups\":[4,1,1]},{\"bindings\":[11,10],\"entry\":\"Y_kernel4\",\"invocations\":4,\"workgroupBytes\":0,\"workgroups\":[1,1,1]},{\"bindings\":[10,6,7,11],\"entry\":\"Y_kernel5\",\"invocations\":5,\"workgroupBytes\":0,\"workgroups\":[1,1,1]},{\"bindings\":[11,8],\"entry\":\"Y_kernel6\",\"invocations\":1,\"workgroupBytes\":0,\"workgroups\":[1,1,1]}],\"needsF16\":false,\"needsSubgroupSize\":null,\"prepare\":[],\"schedule\":{\"1/invocations.Y.c\":1,\"1/invocations.Y.x\":8,\"1/invocations.Y.y\":1,\"1/layout.W\":\"row-major\",\"1/layout.X\":\"row-major\",\"1/merge-reduction.Y.sum\":false,\"1/merge.Y\":false,\"1/registers.Y.c\":4,\"1/registers.Y.x\":1,\"1/registers.Y.y\":2,\"1/root.Y.sum\":false,\"1/serial.Y.y\":1,\"1/sharers.Y\":1,\"1/stage.W\":\"none\",\"1/stage.W2\":\"none\",\"1/stage.X\":\"none\",\"1/unroll.Y.sum.k\":1,\"1/unroll.Y.sum.r\":1,\"1/unroll.Y.sum.s\":1,\"1/vec4.W\":true,\"1/vec4.W2\":true,\"1/vec4.X\":false,\"2/invocations.Y.c\":4,\"2/invocations.Y.x\":4,\"2/invocations.Y.y\":1,\"2/layout.X\":\"row-major\",\"2/merge-reduction.Y\":false,\"2/merge.Y\":false,\"2/registers.Y.c\":1,\"2/registers.Y.x\":1,\"2/registers.Y.y\":1,\"2/serial.Y.y\":1,\"2/sharers.Y\":1,\"2/stage.X\":\"none\",\"2/unroll.Y.k\":1,\"2/unroll.Y.s\":1,\"2/vec4.X\":false,\"3/invocations.Y.c\":4,\"3/invocations.Y.x\":4,\"3/invocations.Y.y\":1,\"3/layout.W\":\"row-major\",\"3/layout.X\":\"row-major\",\"3/merge-reduction.Y.sum\":false,\"3/merge.Y\":false,\"3/registers.Y.c\":1,\"3/registers.Y.x\":1,\"3/registers.Y.y\":1,\"3/root.Y.sum\":false,\"3/serial.Y.y\":1,\"3/sharers.Y\":1,\"3/stage.W\":\"none\",\"3/stage.W2\":\"none\",\"3/stage.X\":\"none\",\"3/unroll.Y.sum.r\":1,\"3/unroll.Y.sum.s\":1,\"3/vec4.W\":false,\"3/vec4.W2\":false,\"3/vec4.X\":false,\"4/invocations.Y.c\":4,\"4/invocations.Y.x\":4,\"4/invocations.Y.y\":1,\"4/layout.W\":\"row-major\",\"4/merge.Y\":false,\"4/registers.Y.c\":1,\"4/registers.Y.x\":1,\"4/registers.Y.y\":1,\"4/root.Y.sum\":false,\"4/serial.Y.y\":1,\"4/sharers.Y\":1,\"4/stage.W\":\"none\",\"4/stage.X\":\"none\",\"4/unroll.Y.sum.k\":1,\"4/vec4.W\":false,\"4/vec4.X\":false,\"4/vec4.X2\":false,\"5/invocations.Y.c\":4,\"5/merge-reduction.Y.sum\":true,\"5/registers.Y.c\":1,\"5/root.Y.sum\":false,\"5/sharers.Y\":1,\"5/stage.X\":\"none\",\"5/unroll.Y.sum.s*k\":1,\"5/vec4.X\":false,\"6/invocations.Y.c\":5,\"6/layout.W\":\"row-major\",\"6/registers.Y.c\":1,\"6/root.Y.sum\":false,\"6/sharers.Y\":1,\"6/stage.W\":\"none\",\"6/stage.X\":\"none\",\"6/unroll.Y.sum.k\":1,\"6/vec4.W\":false,\"6/vec4.X\":false,\"7/invocations.Y.c\":1,\"7/registers.Y.c\":1,\"7/root.T\":false,\"7/root.T2\":false,\"7/root.T3\":false,\"7/serial.Y.c\":5,\"7/sharers.Y\":1,\"7/stage.T2\":\"none\",\"7/stage.X\":\"none\",\"7/subgroups.Y\":false,\"7/unroll.T.k\":1,\"7/unroll.T3.k\":1},\"sizes\":{},\"target\":\"webgpu\",\"tensors\":[{\"bytes\":768,\"dtype\":\"f32\",\"name\":\"x\",\"role\":\"input\",\"shape\":[1,3,8,8]},{\"bytes\":432,\"dtype\":\"f32\",\"name\":\"n1 (folded weight) (1)\",\"role\":\"weight\",\"shape\":[3,3,3,4]},{\"bytes\":16,\"dtype\":\"f32\",\"name\":\"n1 (folded bias) (2)\",\"role\":\"weight\",\"shape\":[4]},{\"bytes\":144,\"dtype\":\"f32\",\"name\":\"w2 (3)\",\"role\":\"weight\",\"shape\":[3,3,1,4]},{\"bytes\":16,\"dtype\":\"f32\",\"name\":\"b2 (4)\",\"role\":\"weight\",\"shape\":[4]},{\"bytes\":64,\"dtype\":\"f32\",\"name\":\"w3 (5)\",\"role\":\"weight\",\"shape\":[1,1,4,4]},{\"bytes\":80,\"dtype\":\"f32\",\"name\":\"w4 (6)\",\"role\":\"weight\",\"shape\":[5,4]},{\"bytes\":20,\"dtype\":\"f32\",\"name\":\"b4 (7)\",\"role\":\"weight\",\"shape\":[5]},{\"bytes\":20,\"dtype\":\"f32\",\"name\":\"y\",\"role\":\"output\",\"shape\":[1,5]},{\"bytes\":1024,\"dtype\":\"f32\",\"name\":\"activations 9\",\"role\":\"temporary\",\"shape\":[256]},{\"bytes\":256,\"dtype\":\"f32\",\"name\":\"activations 10\",\"role\":\"temporary\",\"shape\":[64]},{\"bytes\":256,\"dtype\":\"f32\",\"name\":\"activations 11\",\"role\":\"temporary\",\"shape\":[64]}],\"time\":0.00016323067346938775}");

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
