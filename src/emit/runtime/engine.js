// What the JavaScript engine can do with wasm, and how a kernel is made to reach its optimising compiler.

/** @typedef {(bindings: number, scratch: number, first: number, last: number) => void} KernelFunction */

/** Kernels rely on this many unused bytes at each end of the memory. */
export const MARGIN = 2 ** 20;
export const MAX_PAGES = 2 ** 15;
const PAGE = 2 ** 16;
/** No two buffers share a line of any browser's cache. */
const ALIGNMENT = 128;
/** Where a module says whether its memory is shared. */
const MEMORY_FLAGS = 44;
const SHARED = 2;

/** Engines optimise a function once it has been called often, even for no tasks. */
const EMPTY_CALLS = 4000;
/** All these trips of a kernel's idle loop take over 5 ms unoptimised, and under 1 ms optimised. No clock is too coarse for that. */
const IDLE = { calls: 20, trips: 20_000, milliseconds: 2.5 };

export function hasRelaxedSimd() {
  // A function that gives `i32x4.relaxed_trunc_f32x4_s` of zeros.
  const module =
    "\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7b\x03\x02\x01\0\n\v\x01\t\0\x41\0\xfd\x0f\xfd\x81\x02\v";
  return WebAssembly.validate(bytesOf(module));
}

/** A browser allows that only on a page that is cross-origin isolated. */
export const canShareMemory = () =>
  "SharedArrayBuffer" in globalThis && globalThis.crossOriginIsolated !== false;

export const countCores = () =>
  globalThis.process?.getBuiltinModule?.("node:os").availableParallelism() ?? navigator.hardwareConcurrency;

/** @param {string} text With a byte in each character. */
export const bytesOf = (text) => Uint8Array.from(text, (letter) => letter.charCodeAt(0));

/** @param {number} bytes */
export const aligned = (bytes) => Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;

/**
 * The pages that a memory needs if its buffers end at an address.
 * @param {number} end
 */
export function pagesFor(end) {
  const pages = Math.ceil((end + MARGIN) / PAGE);
  if (pages > MAX_PAGES) throw new RangeError(`the kernel needs ${end} bytes of memory, and wasm has 2 GiB`);
  return pages;
}

/**
 * Makes room for buffers that end at an address. Kernels find the greatest such address in the first word.
 * @param {WebAssembly.Memory} memory
 * @param {number} end
 */
export function reserve(memory, end) {
  const lacking = pagesFor(end) - memory.buffer.byteLength / PAGE;
  if (lacking > 0) memory.grow(lacking);
  new Int32Array(memory.buffer)[0] = memory.buffer.byteLength - MARGIN;
}

/**
 * @param {Uint8Array<ArrayBuffer>} binary It is changed.
 * @param {boolean} isShared Whether the memory is.
 */
export function compile(binary, isShared) {
  binary[MEMORY_FLAGS] = Number(binary[MEMORY_FLAGS]) | (isShared ? SHARED : 0);
  return WebAssembly.compile(binary);
}

/**
 * Resolves to true once all are optimised, or to false after some seconds without progress, as under a debugger.
 * @param {Iterable<KernelFunction>} kernels
 * @param {number} seconds
 */
export async function optimise(kernels, seconds) {
  const pending = [...new Set(kernels)];
  for (let progress = performance.now(); performance.now() < progress + 1000 * seconds; ) {
    for (const kernel of pending) for (let call = 0; call < EMPTY_CALLS; call++) kernel(0, 0, 0, 0);
    for (; pending[0] && isOptimised(pending[0]); progress = performance.now()) pending.shift();
    if (pending.length === 0) return true;
    await new Promise((resolve) => setTimeout(resolve));
  }
  return false;
}

/** @param {KernelFunction} kernel */
function isOptimised(kernel) {
  const deadline = performance.now() + IDLE.milliseconds;
  for (let call = 0; call < IDLE.calls; call++) {
    kernel(0, 0, IDLE.trips, 0);
    if (performance.now() > deadline) return false;
  }
  return true;
}
