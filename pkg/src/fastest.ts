// Chooses among kernels that compute the same, by timing them where they are to run.

import type { Lengths, Tensors } from "../../src/emit/runtime/tensors.js";
import { messageOf } from "./errors.js";

/** What every export's kernel has. */
export interface Runnable {
  run(inputs?: Tensors, lengths?: Lengths): Promise<Tensors>;
  reset?(): void;
  destroy(): void;
}

const ROUNDS = 3;
/** A sample repeats the run for this long, which outlasts the tick of any browser's clock. */
const SAMPLE_MS = 20;
/** A kernel that takes this many times as long as another is not timed again. */
const HOPELESS = 3;

/**
 * Opens each kernel, times `run` on these inputs, and destroys all but the fastest. One that cannot open or run, as
 * without WebGPU, is left out. Each run starts from empty state, and so does the winner.
 */
export async function fastest<Openers extends readonly (() => Promise<Runnable>)[]>(
  openers: Openers,
  inputs?: Tensors,
  lengths?: Lengths,
): Promise<Awaited<ReturnType<Openers[number]>>> {
  const [entrants, errors] = [[] as { kernel: Runnable; milliseconds: number }[], [] as unknown[]];
  async function runOnce(kernel: Runnable) {
    await kernel.run(inputs, lengths);
    kernel.reset?.();
  }
  for (const open of openers) {
    let kernel: Runnable | undefined;
    try {
      kernel = await open();
      await runOnce(kernel);
      entrants.push({ kernel, milliseconds: Number.POSITIVE_INFINITY });
    } catch (error) {
      kernel?.destroy();
      errors.push(error);
    }
  }
  const least = () => Math.min(...entrants.map(({ milliseconds }) => milliseconds));
  for (let [round, rivals] = [0, entrants]; round < ROUNDS && rivals.length > 1; round++) {
    for (const rival of rivals)
      rival.milliseconds = Math.min(rival.milliseconds, await sample(() => runOnce(rival.kernel)));
    rivals = rivals.filter(({ milliseconds }) => milliseconds < HOPELESS * least());
  }
  const winner = entrants.find(({ milliseconds }) => milliseconds === least());
  if (!winner) throw new AggregateError(errors, `no kernel runs here: ${errors.map(messageOf).join("; ")}`);
  for (const { kernel } of entrants) if (kernel !== winner.kernel) kernel.destroy();
  return winner.kernel as Awaited<ReturnType<Openers[number]>>;
}

async function sample(run: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  let runs = 0;
  for (; performance.now() - start < SAMPLE_MS || runs === 0; runs++) await run();
  return (performance.now() - start) / runs;
}
