// What every runtime does with a manifest: it checks weights, inputs and lengths.

/**
 * @typedef {number | string | Operation} Extent A string is a ranged size.
 * @typedef {{ 0: keyof typeof OPERATIONS, 1: Extent, 2: Extent }} Operation
 * @typedef {Record<string, number>} Lengths Of the ranged sizes, by name.
 *
 * @typedef {object} Tensor
 * @property {string} name
 * @property {"input" | "weight" | "temporary" | "output" | "state" | "lengths"} role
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
 * @property {string} [target]
 * @property {{ threads?: number }} [device]
 * @property {Record<string, number | [number, number]>} sizes
 * @property {string[]} [ranged] The sizes that are ranges, in the order in which kernels take their lengths.
 * @property {{ lengths: (number | [number, number])[], launch: number }[]} [buckets] Their ranges, and the first launch of each.
 * @property {number} [context] The most rows that its state holds. Kernels take the rows so far before the other lengths.
 * @property {number | string} [appends] The rows that a run appends: a number, or a ranged size.
 * @property {boolean} [carriesWeights] They are in weights.bin, one after another.
 * @property {string} [weightsChecksum]
 * @property {boolean} [randomWeights]
 * @property {boolean} needsF16
 * @property {number | null} needsSubgroupSize
 * @property {boolean} [needsRelaxedSimd]
 * @property {string} [module] The wasm, compressed by zlib and then in base64.
 * @property {Tensor[]} tensors
 * @property {Launch[]} prepare Run once, when the weights are known.
 * @property {Launch[]} launches One run, in order, for one bucket after another.
 * @property {Manifest} [fallback] For a device that lacks what this one needs. It takes the same weights.
 *
 * @typedef {object} Piece What kernels do at once. Only a decoder's run can have several.
 * @property {Lengths} lengths
 * @property {number[]} values The same, in the manifest's order.
 * @property {number} past The rows that the state already has.
 * @property {number} start The position of its first token among those of the run.
 *
 * @typedef {Float32Array | Float16Array | Uint16Array | Int32Array | Uint32Array | Int16Array | Int8Array
 *   | Uint8Array | Uint8ClampedArray} TensorData
 * @typedef {Record<string, TensorData>} Tensors
 * @typedef {Tensors | Uint8Array | ArrayBuffer} Weights By name, or the bytes of a network's weights.bin.
 */

const FORMAT = 3;

/** The typed array that each type comes back in. A Uint16Array holds the bits of f16 values, and a byte two of four bits. */
export const ARRAY_TYPES = {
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

/** @param {Manifest} manifest */
export function checkFormat({ format }) {
  if (!(format >= 1 && format <= FORMAT))
    throw new Error(`the manifest has format ${format}, but this reads format ${FORMAT}`);
}

/**
 * @param {Manifest} manifest
 * @param {Weights} weights
 * @returns {Map<Tensor, TensorData>}
 */
export function checkedWeights(manifest, weights) {
  const data =
    "byteLength" in weights && typeof weights.byteLength === "number"
      ? dataInFile(manifest.tensors, /** @type {Uint8Array | ArrayBuffer} */ (weights))
      : dataByTensor(manifest.tensors, "weight", /** @type {Tensors} */ (weights));
  checkWeights(manifest, data.values());
  return data;
}

/**
 * @param {Tensor[]} tensors At the lengths of the run.
 * @param {Tensors} inputs
 */
export function checkedInputs(tensors, inputs) {
  const data = dataByTensor(tensors, "input", inputs);
  for (const [tensor, own] of data) checkIndices(tensor, own);
  return data;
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

/**
 * @param {URL} url
 * @returns {Promise<Uint8Array<ArrayBuffer> | ArrayBuffer>}
 */
export async function fetchBytes(url) {
  // Node's fetch refuses files.
  const files = url.protocol === "file:" && globalThis.process?.getBuiltinModule?.("node:fs/promises");
  if (files) return files.readFile(url);
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response.arrayBuffer();
}

/** @param {URL} url */
export const fetchWeights = (url) =>
  fetchBytes(url).catch((cause) => {
    throw new Error(`cannot load ${url}: ${cause.message}`, { cause });
  });

/** @param {number | [number, number]} lengths */
const greatest = (lengths) => (typeof lengths === "number" ? lengths : lengths[1]);

/**
 * Where the launches of a run start and end.
 * @param {Manifest} manifest
 * @param {number[]} lengths In the manifest's order.
 * @returns {[start: number, end: number | undefined]}
 */
export function bucketAt({ buckets = [] }, lengths) {
  const at = buckets.findIndex((bucket) =>
    bucket.lengths.every((own, size) => Number(lengths[size]) <= greatest(own)),
  );
  return [buckets[at]?.launch ?? 0, buckets[at + 1]?.launch];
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
 * Counts the rows of a kernel's state.
 * @param {Manifest} manifest
 */
export function createState(manifest) {
  const { context = Infinity, appends = 0, ranged = [], buckets = [] } = manifest;
  const longest = greatest(buckets.at(-1)?.lengths[ranged.indexOf(String(appends))] ?? Infinity);
  let past = 0;

  /**
   * Throws unless a run at these lengths can be made.
   * @param {Lengths} lengths
   */
  function check(lengths) {
    const values = checkLengths(manifest, lengths);
    const rows = evaluate(appends, lengths);
    if (past + rows <= context) return { values, rows };
    throw new RangeError(
      `the context is full: it holds ${past} of ${context}, so ${rows} more do not fit. Nothing was changed. Call reset() to empty it`,
    );
  }

  return {
    check,
    /**
     * The pieces of a run, whose rows count from now on.
     * @param {Lengths} lengths
     * @returns {Piece[]}
     */
    append(lengths) {
      const [{ values, rows }, first] = [check(lengths), past];
      past += rows;
      if (rows <= longest) return [{ lengths, values, past: first, start: 0 }];
      return Array.from({ length: Math.ceil(rows / longest) }, (_, at) => {
        const [start, count] = [at * longest, Math.min(longest, rows - at * longest)];
        return { lengths: { [appends]: count }, values: [count], past: first + start, start };
      });
    },
    reset() {
      past = 0;
    },
  };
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
export function tensorAt(tensor, lengths) {
  if (!tensor.extents) return tensor;
  const sized = { ...tensor, shape: tensor.extents.map((extent) => evaluate(extent, lengths)) };
  return { ...sized, bytes: Math.ceil(exactBytes(sized) / 4) * 4 };
}

/** @param {Tensor} tensor */
export function exactBytes(tensor) {
  return arrayLength(tensor) * ARRAY_TYPES[tensor.dtype].BYTES_PER_ELEMENT;
}

/** @param {Tensor} tensor */
export function arrayLength(tensor) {
  return Math.ceil(elementsOf(tensor) / (tensor.dtype.endsWith("4") ? 2 : 1));
}

/** @param {Tensor} tensor */
function elementsOf({ shape }) {
  return shape.reduce((product, extent) => product * extent, 1);
}
