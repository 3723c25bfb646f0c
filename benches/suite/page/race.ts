// Checks and times variants, all in the same way.

import type { Runner, Variant } from "./contender.js";
import { relativeError, type Tensor, transposed } from "./tensor.js";

/** Of the largest output. It allows any order of summation in f32, and no f16. */
const TOLERANCE = 1e-4;
/** A sample repeats the run until it lasts this long, so that waiting for the queue costs little. */
const SAMPLE_SECONDS = 0.05;
/** A variant slower than its library's best by this factor takes no part in the rounds. */
const PLAINLY_SLOWER = 1.4;
/** One slower by this factor is not timed again. */
const HOPELESS = 2.5;
const SETTLING_MS = 60;
/** A wasm library runs for this long before it is timed, so that the engine has optimised it. */
const WARMING_MS = 700;
const FINALISTS = 2;
const LEAST_ROUNDS = 5;
const MOST_ROUNDS = 31;

export interface Outcome {
  contender: string;
  variant: string;
  /** Why the variant has no time that counts. */
  failure?: string;
  error?: number;
  dispatches?: number;
  /** The time by which it was kept or dropped. */
  screeningSeconds?: number;
  /** One time for each round, if it took part. */
  seconds: number[];
}

interface Entrant {
  outcome: Outcome;
  runner: Runner;
  expected: Tensor;
  seconds: number;
}

type Expected = Tensor & { tolerance?: number };
type Contenders = Record<string, Variant[]>;

/** The rounds end after `budget` seconds, once there are enough of them. */
export async function race(peers: Contenders, ours: Contenders, expected: Expected, budget: number) {
  const outcomes: Outcome[] = [];
  const shortlists = await shortlist(peers, expected, outcomes);
  // A peer's runner-up is worth its rounds only if it may turn out to be the fastest of all the peers.
  const limit = PLAINLY_SLOWER * Math.min(...shortlists.flat().map(({ seconds }) => seconds));
  const finalists: Entrant[] = [];
  for (const entrants of shortlists) finalists.push(...(await dropSlower(entrants, limit)));
  finalists.push(...(await shortlist(ours, expected, outcomes)).flat());

  const deadline = performance.now() + budget * 1000;
  for (
    let round = 0;
    round < LEAST_ROUNDS || (round < MOST_ROUNDS && performance.now() < deadline);
    round++
  ) {
    for (const { runner, outcome, seconds } of shuffled(finalists)) {
      outcome.seconds.push(await sample(runner, repeatsFor(seconds)));
    }
  }

  // A lost device finishes at once, so a time counts only if the output can still be read and is right.
  for (const { runner, outcome, expected } of finalists) {
    await verify(runner, outcome, expected).catch((error) => {
      outcome.failure = messageOf(error);
    });
    await runner.close();
  }
  return outcomes;
}

/** The best variants of each contender. What became of every variant is added to `outcomes`. */
async function shortlist(contenders: Contenders, expected: Tensor, outcomes: Outcome[]) {
  const shortlists: Entrant[][] = [];
  for (const [contender, variants] of Object.entries(contenders)) {
    let kept: Entrant[] = [];
    for (const variant of variants) {
      const outcome: Outcome = { contender, variant: variant.name, seconds: [] };
      outcomes.push(outcome);
      const best = kept[0]?.seconds ?? Number.POSITIVE_INFINITY;
      try {
        const entrant = await screen(variant, outcome, expected, best);
        kept = await dropSlower([...kept, entrant], PLAINLY_SLOWER * Math.min(best, entrant.seconds));
      } catch (error) {
        outcome.failure = messageOf(error);
      }
    }
    shortlists.push(kept);
  }
  return shortlists;
}

/** Warms a variant up, checks it and times it roughly. `best` is its library's best time so far. */
async function screen(variant: Variant, outcome: Outcome, output: Tensor, best: number): Promise<Entrant> {
  const expected = variant.order ? transposed(output, variant.order) : output;
  const runner = await variant.open();
  try {
    await warmUp(runner);
    await verify(runner, outcome, expected);
    let seconds = 0;
    outcome.dispatches = await countDispatches(async () => {
      seconds = await sample(runner, 1);
    });
    if (runner.device && outcome.dispatches === 0) throw new Error("it ran nothing on the GPU");
    // One sample can be disturbed, so only a hopeless variant is dropped for it.
    if (seconds < HOPELESS * best || seconds < SAMPLE_SECONDS) {
      seconds = Math.min(seconds, await sample(runner, repeatsFor(seconds)));
    }
    outcome.screeningSeconds = seconds;
    return { outcome, runner, expected, seconds };
  } catch (error) {
    await runner.close();
    throw error;
  }
}

/**
 * WebGPU skips an invalid dispatch and only logs it, and a buffer from a library's pool may still
 * hold another variant's right answer. So a right output proves nothing unless the run was valid.
 */
async function warmUp(runner: Runner) {
  runner.device?.pushErrorScope("validation");
  await sample(runner, 1).finally(async () => {
    const error = await runner.device?.popErrorScope();
    if (error) throw new Error(error.message);
  });
  for (const end = performance.now() + WARMING_MS; !runner.device && performance.now() < end; )
    await runner.submit();
}

/** Returns the fastest, then any runner-up that is within `limit` seconds. */
async function dropSlower(entrants: Entrant[], limit: number): Promise<Entrant[]> {
  const ranked = entrants.toSorted((a, b) => a.seconds - b.seconds);
  const kept = ranked.slice(0, FINALISTS).filter(({ seconds }, rank) => rank === 0 || seconds <= limit);
  for (const { runner } of ranked.slice(kept.length)) await runner.close();
  return kept;
}

async function verify(runner: Runner, outcome: Outcome, expected: Expected) {
  outcome.error = relativeError(await runner.read(), expected.data);
  if (!(outcome.error <= (expected.tolerance ?? TOLERANCE)))
    throw new Error(`wrong output: off by ${outcome.error.toPrecision(2)}`);
}

/** The wall-clock time of one run, from an idle queue to an idle queue. */
async function sample(runner: Runner, repeats: number): Promise<number> {
  await runner.device?.queue.onSubmittedWorkDone();
  // The threads of the contender before may still be spinning.
  if (!runner.device) await new Promise((resolve) => setTimeout(resolve, SETTLING_MS));
  const start = performance.now();
  for (let run = 0; run < repeats; run++) await runner.submit();
  await runner.device?.queue.onSubmittedWorkDone();
  return (performance.now() - start) / 1000 / repeats;
}

function repeatsFor(seconds: number): number {
  return Math.min(Math.ceil(SAMPLE_SECONDS / seconds), 1000);
}

/** Shows what a library fused, and that it neither cached the result nor computed it on the CPU. */
async function countDispatches(work: () => Promise<void>): Promise<number> {
  const { prototype } = GPUComputePassEncoder;
  const { dispatchWorkgroups } = prototype;
  let count = 0;
  prototype.dispatchWorkgroups = function (...workgroups) {
    count++;
    return dispatchWorkgroups.apply(this, workgroups);
  };
  try {
    await work();
  } finally {
    prototype.dispatchWorkgroups = dispatchWorkgroups;
  }
  return count;
}

function shuffled<Item>(items: Item[]): Item[] {
  const keyed = items.map((item) => ({ item, key: Math.random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
