// The buffers in a runner's memory. It cannot shrink, so a buffer takes the first gap that it fits.

import { aligned, MARGIN, reserve } from "../../src/emit/runtime/engine.js";

export class Heap {
  /** In the order of their addresses. */
  readonly #taken: { start: number; end: number }[] = [];

  constructor(readonly memory: WebAssembly.Memory) {}

  /** Its contents are whatever was there. */
  allocate(bytes: number): number {
    const size = aligned(Math.max(bytes, 1));
    let [at, start] = [0, MARGIN];
    for (const next of this.#taken) {
      if (next.start - start >= size) break;
      [at, start] = [at + 1, next.end];
    }
    reserve(this.memory, start + size);
    this.#taken.splice(at, 0, { start, end: start + size });
    return start;
  }

  free(address: number): void {
    this.#taken.splice(
      this.#taken.findIndex(({ start }) => start === address),
      1,
    );
  }

  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address, length);
  }

  words(address: number, length: number): Uint32Array {
    return new Uint32Array(this.memory.buffer, address, length);
  }
}
