import type { LogRecord, Trial, TuneEvent } from "stormdrop";
import { expect, openApi, small, test } from "./api.js";

test("a reload in mid-run loses only the trial in flight", async ({ page, api }) => {
  // The fifth candidate is announced in the log, and the page is gone before it has an outcome.
  const before = await api.evaluate(
    ({ tune, indexedDbLog }, small) =>
      new Promise<Trial[]>((resolve, reject) => {
        const stored = indexedDbLog();
        const trials: Trial[] = [];
        async function append(record: LogRecord) {
          await stored.append(record);
          if (trials.length < 4 || record.outcome.status !== "started") return;
          resolve(trials);
          await new Promise(() => {});
        }
        const log = { read: stored.read, append };
        tune({ ...small, trials: 10, log, onTrial: (trial) => trials.push(trial) }).catch(reject);
      }),
    small,
  );

  const { after, result } = await (await openApi(page)).evaluate(async ({ tune, indexedDbLog }, small) => {
    const after: Trial[] = [];
    const result = await tune({
      ...small,
      trials: 10,
      log: indexedDbLog(),
      onTrial: (trial) => after.push(trial),
    });
    return { after, result };
  }, small);
  expect(before).toHaveLength(4);
  expect(after.slice(0, 4)).toMatchObject(before.map(({ parameters }) => ({ parameters, replayed: true })));
  expect(after.slice(5).map(({ replayed }) => replayed)).toEqual(Array(5).fill(false));
  expect(result.trials).toBe(10);
  expect(result.failures.crash).toBe(1);
});

test("logs of different names are kept and cleared apart", async ({ api }) => {
  const counts = await api.evaluate(async ({ tune, indexedDbLog }, small) => {
    const [first, second] = [indexedDbLog("first"), indexedDbLog("second")];
    const resumed = async (log: typeof first) => (await tune({ ...small, trials: 2, log })).resumed;
    const fresh = [await resumed(first), await resumed(second)];
    await first.clear();
    return [...fresh, await resumed(first), await resumed(second)];
  }, small);
  expect(counts).toEqual([0, 0, 0, 2]);
});

test("a log's records, or its text, serve as a prior", async ({ api }) => {
  const { logged, tried } = await api.evaluate(async ({ tune }, small) => {
    const records: LogRecord[] = [];
    const log = { read: async () => [], append: async (record: LogRecord) => void records.push(record) };
    await tune({ ...small, trials: 6, seed: 1, log });
    // The default is tried anyway, so it must not be the prior's winner.
    const rest = records.filter(({ phase }) => phase !== "default");
    const tried: Trial[][] = [];
    for (const prior of [rest, rest.map((record) => `${JSON.stringify(record)}\n`).join("")]) {
      const trials: Trial[] = [];
      await tune({
        ...small,
        strategy: "ansor",
        trials: 3,
        seed: 2,
        prior,
        onTrial: (trial) => trials.push(trial),
      });
      tried.push(trials);
    }
    return { logged: records.map(({ parameters }) => parameters), tried };
  }, small);
  for (const trials of tried) {
    expect(trials[1]?.replayed).toBe(false);
    expect(logged).toContainEqual(trials[1]?.parameters);
  }
});

test("the built-in prior is used, and a corrupt model is refused", async ({ api }) => {
  const { events, refusal } = await api.evaluate(async ({ tune }, small) => {
    const events: TuneEvent[] = [];
    await tune({ ...small, trials: 3, prior: "builtin", onEvent: (event) => events.push(event) });
    return { events, refusal: await tune({ ...small, prior: '{"model":1,"feat' }).catch(String) };
  }, small);
  expect(events).toContainEqual({ type: "prior", used: true });
  expect(refusal).toContain("`prior`: the model is corrupt");
});

for (const [fault, method, error] of [
  ["full", "add", "QuotaExceededError"],
  ["unavailable", "open", "SecurityError"],
] as const) {
  test(`storage that is ${fault} gives one warning, and the run goes on`, async ({ api }) => {
    const { warnings, trials } = await api.evaluate(
      async ({ tune, indexedDbLog }, { small, method, error }) => {
        Reflect.set((method === "add" ? IDBObjectStore : IDBFactory).prototype, method, () => {
          throw new DOMException("", error);
        });
        const warnings: string[] = [];
        const onEvent = (event: TuneEvent) => event.type === "warning" && warnings.push(event.message);
        const { trials } = await tune({ ...small, trials: 3, log: indexedDbLog(), onEvent });
        return { warnings, trials };
      },
      { small, method, error },
    );
    expect(warnings).toEqual([expect.stringContaining(error)]);
    expect(trials).toBe(3);
  });
}
