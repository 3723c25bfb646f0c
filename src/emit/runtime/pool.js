// Threads that share out a wasm kernel's tasks. Each takes its own stretch first, so that it finds the same data in
// its cache on every run, and then helps with the others'. Nothing waits for a worker that is asleep or has lost its core.

/** @import { KernelFunction } from "./engine.js" */
/** @import { Launch } from "./tensors.js" */
/** @import { Thread } from "./threads.js" */
import { parentPort, startThread, urlOfScript } from "./threads.js";

/**
 * @typedef {{ kernel: number, bindings: number, tasks: number }} Step The kernel is a position among the module's exports.
 * @typedef {{ control: Int32Array, number: number, scratch: number }} Member The caller's thread is number 0.
 * @typedef {{ module: WebAssembly.Module, memory: WebAssembly.Memory, member: Member, generation: number }} Assignment
 *
 * @typedef {object} Pool
 * @property {number} threads
 * @property {(module: WebAssembly.Module) => Promise<KernelFunction[]>} use Makes it the one whose kernels run.
 * @property {(steps: Step[]) => void} run
 * @property {() => void} stop
 */

/** What the members do. It uses nothing outside itself, since workers are given its text. */
function protocol() {
  /** Places in the control block, whose lines are 128 bytes. Each member's has its next task and its last. */
  const LINE = 32;
  /** It is odd while a kernel has tasks to share. */
  const ROUND = 0;
  const GENERATION = 1;
  const KERNEL = 2;
  const BINDINGS = 3;
  const CHUNK = 4;
  const HAS_TRAPPED = 5;
  const BUSY = LINE;
  const SLEEPERS = 2 * LINE;
  const MEMBERS = 3 * LINE;
  /** An idle worker polls this many times, about 0.2 ms, before it sleeps. */
  const POLLS = 30_000;
  const CHUNKS_A_THREAD = 16;

  /** @param {number} threads */
  const newControl = (threads) => new Int32Array(new SharedArrayBuffer(4 * (MEMBERS + threads * LINE)));

  /** @param {Pick<Assignment, "module" | "memory">} assignment */
  async function instantiate({ module, memory }) {
    const fmod = (/** @type {number} */ x, /** @type {number} */ y) => x % y;
    const env = { memory, sin: Math.sin, cos: Math.cos, fmod };
    const { exports } = await WebAssembly.instantiate(module, { env });
    return /** @type {KernelFunction[]} */ (Object.values(exports));
  }

  /**
   * @param {Member} member
   * @param {KernelFunction[]} kernels
   */
  function takePart({ control, number, scratch }, kernels) {
    const kernel = kernels[Number(control[KERNEL])];
    const bindings = Number(control[BINDINGS]);
    const chunk = Number(control[CHUNK]);
    const size = (control.length - MEMBERS) / LINE;
    for (let turn = 0; turn < size; turn++) {
      const next = MEMBERS + ((number + turn) % size) * LINE;
      const end = Number(control[next + 1]);
      while (Atomics.load(control, next) < end) {
        const first = Atomics.add(control, next, chunk);
        if (first < end) kernel?.(bindings, scratch, first, Math.min(first + chunk, end));
      }
    }
  }

  /**
   * @param {Int32Array} control
   * @param {number} rounds
   */
  function announce(control, rounds) {
    Atomics.add(control, ROUND, rounds);
    if (Atomics.load(control, SLEEPERS) > 0) Atomics.notify(control, ROUND);
  }

  /**
   * @param {Member} caller
   * @param {KernelFunction[]} kernels
   * @param {Step} step
   */
  function share(caller, kernels, { kernel, bindings, tasks }) {
    const { control } = caller;
    const size = (control.length - MEMBERS) / LINE;
    control[KERNEL] = kernel;
    control[BINDINGS] = bindings;
    control[CHUNK] = 1 + tasks / (size * CHUNKS_A_THREAD);
    for (let at = 0; at < size; at++) {
      control[MEMBERS + at * LINE] = (tasks * at) / size;
      control[MEMBERS + at * LINE + 1] = (tasks * (at + 1)) / size;
    }
    announce(control, 1);
    try {
      takePart(caller, kernels);
    } finally {
      Atomics.add(control, ROUND, 1);
      // A page's main thread may not sleep.
      while (Atomics.load(control, BUSY) > 0);
    }
    if (Atomics.exchange(control, HAS_TRAPPED, 0))
      throw new WebAssembly.RuntimeError("a worker's task trapped");
  }

  /**
   * Sends the workers back to their event loops, and gives the generation that they will serve next.
   * @param {Int32Array} control
   */
  function dismiss(control) {
    const generation = Atomics.add(control, GENERATION, 1) + 1;
    announce(control, 2);
    return generation;
  }

  /**
   * @param {Assignment} assignment
   * @param {KernelFunction[]} kernels
   */
  function serve({ member, generation }, kernels) {
    const { control } = member;
    for (;;) {
      const round = Atomics.load(control, ROUND);
      if (Atomics.load(control, GENERATION) !== generation) return;
      if (round & 1) join(member, kernels, round);
      awaitChange(control, round);
    }
  }

  /**
   * @param {Member} member
   * @param {KernelFunction[]} kernels
   * @param {number} round
   */
  function join(member, kernels, round) {
    const { control } = member;
    Atomics.add(control, BUSY, 1);
    try {
      // Either the caller sees that this worker is busy, or the worker sees that the round is over.
      if (Atomics.load(control, ROUND) === round) takePart(member, kernels);
    } catch {
      Atomics.store(control, HAS_TRAPPED, 1);
    }
    Atomics.sub(control, BUSY, 1);
  }

  /**
   * @param {Int32Array} control
   * @param {number} round
   */
  function awaitChange(control, round) {
    for (let poll = 0; poll < POLLS; poll++) if (Atomics.load(control, ROUND) !== round) return;
    Atomics.add(control, SLEEPERS, 1);
    Atomics.wait(control, ROUND, round);
    Atomics.sub(control, SLEEPERS, 1);
  }

  /**
   * A worker's life. It answers when it has started, and when it has taken up each module.
   * @param {MessagePort} port
   */
  function work(port) {
    port.addEventListener("message", async ({ data }) => {
      const kernels = await instantiate(data).catch(() => undefined);
      port.postMessage(kernels !== undefined);
      if (kernels) serve(data, kernels);
    });
    port.postMessage(true);
  }

  return { newControl, instantiate, share, dismiss, work };
}

/** @type {URL | undefined} */
let workerUrl;

/**
 * It has fewer threads if some workers cannot start, as under a content security policy.
 * @param {WebAssembly.Memory} memory It is shared, unless there is to be one thread.
 * @param {number[]} scratches The address of each thread's scratch memory.
 * @returns {Promise<Pool>}
 */
export async function startPool(memory, [scratch = 0, ...others]) {
  const { newControl, instantiate, share, dismiss } = protocol();
  const started = await Promise.allSettled(others.map(startWorker));
  const workers = started.flatMap((outcome) => (outcome.status === "fulfilled" ? outcome.value : []));
  const caller = workers.length > 0 && { control: newControl(1 + workers.length), number: 0, scratch };
  /** @type {KernelFunction[]} */
  let kernels = [];
  return {
    threads: 1 + workers.length,

    async use(module) {
      kernels = await instantiate({ module, memory });
      if (!caller) return kernels;
      const generation = dismiss(caller.control);
      const memberAt = (/** @type {number} */ at) => ({
        ...caller,
        number: 1 + at,
        scratch: Number(others[at]),
      });
      await Promise.all(
        workers.map(({ assign }, at) => assign({ module, memory, member: memberAt(at), generation })),
      );
      return kernels;
    },

    run(steps) {
      for (const step of steps) {
        if (caller && step.tasks > 1) share(caller, kernels, step);
        else kernels[step.kernel]?.(step.bindings, scratch, 0, step.tasks);
      }
    },

    stop() {
      if (caller) dismiss(caller.control);
      for (const { thread } of workers) thread.end();
    },
  };
}

/** @returns {Promise<{ thread: Thread, assign(assignment: Assignment): Promise<void> }>} */
async function startWorker() {
  workerUrl ??= urlOfScript(`(${protocol})().work((${parentPort})());`);
  let settle = (/** @type {boolean | Error} */ _) => {};
  const answer = () =>
    new Promise((resolve, reject) => {
      settle = (cause) => (cause === true ? resolve(cause) : reject(new Error("a worker failed", { cause })));
    });
  const thread = startThread(
    workerUrl,
    (/** @type {boolean} */ hasWorked) => settle(hasWorked),
    (error) => settle(error),
  );
  await answer();
  return {
    thread,
    async assign(assignment) {
      thread.post(assignment);
      await answer().finally(thread.detach);
    },
  };
}

/**
 * The steps of some launches, whose bindings are listed one after another from an address on.
 * @param {WebAssembly.Module} module
 * @param {Pick<Launch, "entry" | "workgroups" | "bindings">[]} launches
 * @param {number} address
 * @returns {Step[]}
 */
export function stepsOf(module, launches, address) {
  const positions = new Map(WebAssembly.Module.exports(module).map(({ name }, at) => [name, at]));
  let end = address;
  return launches.map(({ entry, workgroups: [tasks], bindings }) => {
    const kernel = positions.get(entry);
    if (kernel === undefined) throw new Error(`the module has no entry point ${entry}`);
    end += 4 * bindings.length;
    return { kernel, bindings: end - 4 * bindings.length, tasks };
  });
}
