// Compiles, runs and times wasm kernels for the tuner, on the pool of threads that an export has.

import {
  canShareMemory,
  compile,
  countCores,
  hasRelaxedSimd,
  type KernelFunction,
  MAX_PAGES,
  optimise,
} from "../../src/emit/runtime/engine.js";
import { type Pool, startPool, stepsOf } from "../../src/emit/runtime/pool.js";
import type { Failure, RunnerAnswer, RunnerFacts, RunnerRequest } from "../generated/stormdrop.js";
import { messageOf } from "./errors.js";
import { Heap } from "./heap.js";

/** More than lowering allows a task. */
const SCRATCH_BYTES = 9 << 20;
/** A browser counts hyperthreads and slow cores too, and those add little. */
const MOST_DEFAULT_THREADS = 8;
const OPTIMISING_SECONDS = 20;

type Request<Type> = Extract<RunnerRequest, { type: Type }>;

let runner: Runner | undefined;
let served: Promise<unknown> = Promise.resolve();

/** Requests are served one after another. */
export function answer(request: RunnerRequest): Promise<RunnerAnswer> {
  const answered = served
    .then(() => serve(request))
    .then(
      (value) => ({ value }),
      (error) => ({ failure: { kind: kindOfFailure(request), message: messageOf(error) } }),
    );
  served = answered;
  return answered;
}

function kindOfFailure({ type }: RunnerRequest): Failure["kind"] {
  if (type === "run") return "crash";
  return type === "compile" || type === "optimise" ? "compile-error" : "illegal";
}

async function serve(request: RunnerRequest): Promise<RunnerAnswer["value"]> {
  if (request.type === "open") return open(request.threads ?? undefined);
  if (!runner) throw new Error("the runner is not open");
  const { heap, modules } = runner;
  switch (request.type) {
    case "allocate": {
      const address = heap.allocate(request.bytes);
      heap.bytes(address, request.bytes).fill(0);
      return address;
    }
    case "free":
      return void heap.free(request.address);
    case "write":
      return void heap.bytes(request.address, request.contents.length).set(request.contents);
    case "read":
      return heap.bytes(request.address, request.bytes).slice();
    case "fill":
      return void heap.words(request.address, request.bytes / 4).fill(request.word);
    case "compile":
      return runner.compile(request.binary);
    case "unload":
      return void modules.delete(request.module);
    case "optimise":
      return runner.optimise(request);
    case "run":
      return runner.run(request);
  }
}

async function open(asked: number | undefined): Promise<RunnerFacts> {
  const cores = countCores();
  const wanted = asked ?? Math.min(cores, MOST_DEFAULT_THREADS);
  if (wanted < 1 || wanted > cores)
    throw new Error(`${wanted} threads were asked for, and this machine has 1 to ${cores} cores`);
  const isShared = wanted > 1 && canShareMemory();
  const heap = new Heap(new WebAssembly.Memory({ initial: 1, maximum: MAX_PAGES, shared: isShared }));
  const scratches = Array.from({ length: isShared ? wanted : 1 }, () => heap.allocate(SCRATCH_BYTES));
  const pool = await startPool(heap.memory, scratches);
  runner = new Runner(heap, pool, isShared);

  const cause = isShared
    ? "workers could not start. A content security policy must allow blob: workers"
    : "the page is not cross-origin isolated. Serve it with Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp";
  const { threads } = pool;
  return {
    ...describeMachine(cores),
    relaxedSimd: hasRelaxedSimd(),
    threads,
    tick: tickOfClock(),
    ...(threads < wanted && { shortfall: `wasm runs on ${threads} of ${wanted} threads, because ${cause}` }),
  };
}

function describeMachine(cores: number) {
  // Only x86 gives a new NaN its sign bit.
  const infinity = Float32Array.of(Number.POSITIVE_INFINITY);
  const isX86 = Number(new Int32Array(infinity.map((own) => own - own).buffer)[0]) < 0;
  const os = globalThis.process?.getBuiltinModule?.("node:os");
  return {
    isX86,
    processor: os?.cpus()[0]?.model.trim() ?? `${cores}-core ${isX86 ? "x86" : "Arm"} processor`,
    engine: os ? `Node ${process.versions.node}, V8 ${process.versions.v8}` : navigator.userAgent,
  };
}

/** In seconds. It is the least of a few, since the thread may lose its core. */
function tickOfClock(): number {
  const step = () => {
    const start = performance.now();
    for (let now = start; ; now = performance.now()) if (now > start) return now - start;
  };
  return Math.min(step(), step(), step()) / 1000;
}

class Runner {
  readonly modules = new Map<number, WebAssembly.Module>();
  #compiled = 0;
  #inUse?: { module: WebAssembly.Module; kernels: KernelFunction[] };

  constructor(
    readonly heap: Heap,
    readonly pool: Pool,
    readonly isShared: boolean,
  ) {}

  async compile(binary: Uint8Array<ArrayBuffer>): Promise<number> {
    this.modules.set(++this.#compiled, await compile(binary, this.isShared));
    return this.#compiled;
  }

  async optimise({ module: number, launches }: Request<"optimise">): Promise<undefined> {
    const { module, kernels } = await this.#use(number);
    const timed = stepsOf(module, launches, 0).flatMap(({ kernel }) => kernels[kernel] ?? []);
    if (await optimise(timed, OPTIMISING_SECONDS)) return;
    throw new Error(
      "the engine does not optimise wasm, so its times would mislead. Close any debugger, and reload",
    );
  }

  async run({ module: number, launches, addresses, repeats, moved, moves }: Request<"run">): Promise<number> {
    const { module } = await this.#use(number);
    const bound = launches.flatMap(({ bindings }) => bindings);
    const table = this.heap.allocate(4 * bound.length);
    const [steps, words] = [stepsOf(module, launches, table), this.heap.words(table, bound.length)];
    words.set(bound.map((position) => Number(addresses[position])));
    const movers = bound.flatMap((position, at) =>
      moved.includes(position) ? { at, move: moved.indexOf(position) } : [],
    );
    // A kernel so quick that it is repeated would otherwise be timed with cold caches and sleeping workers.
    if (repeats > 1) this.pool.run(steps);
    const start = performance.now();
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const { at, move } of movers) words[at] = Number(moves[repeat * moved.length + move]);
      this.pool.run(steps);
    }
    const seconds = (performance.now() - start) / 1000;
    this.heap.free(table);
    return seconds;
  }

  async #use(number: number) {
    const module = this.modules.get(number);
    if (!module) throw new Error(`there is no module ${number}`);
    if (this.#inUse?.module !== module) this.#inUse = { module, kernels: await this.pool.use(module) };
    return this.#inUse;
  }
}
