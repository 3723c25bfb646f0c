// Wasm kernels that really trap, or run for ever.

import { launchOptions } from "../../scripts/chromium.js";
import { expect, patchWorkers, test } from "./api.js";

test.use({
  baseURL: ({ isolatedOrigin }, use) => use(isolatedOrigin),
  // Chromium's headless shell dies of any wasm that touches a guard page, where a whole browser throws an error.
  launchOptions: launchOptions(["--js-flags=--wasm-enforce-bounds-checks"]),
});

const faults = {
  crash: "{ addresses: request.addresses.map(() => 2 ** 31 - 4) }",
  timeout: "{ repeats: 2 ** 50 }",
};

for (const [kind, fault] of Object.entries(faults)) {
  test(`a kernel's ${kind} costs one trial`, async ({ page, api }) => {
    // The first module only idles, and the next two are the default and a candidate.
    await patchWorkers(
      page,
      `() => {
      const { postMessage } = Worker.prototype;
      let isPlanted = false;
      Worker.prototype.postMessage = function ({ type, request }) {
        const isDue = !isPlanted && request.type === "run" && request.module === 4 && request.launches.length > 0;
        isPlanted ||= isDue;
        postMessage.call(this, { type, request: { ...request, ...(isDue && ${fault}) } });
      };
    }`,
    );
    const { trials, stop, failures, best } = await api.evaluate(({ tune }) =>
      tune({
        workload: "matmul",
        sizes: { M: 64, N: 48, K: 32 },
        device: "wasm",
        strategy: "random",
        trials: 6,
      }),
    );
    expect([trials, stop, failures, best.verdict]).toEqual([6, "trials", { [kind]: 1 }, "passed"]);
    expect(best.provisional).toBeFalsy();
  });
}
