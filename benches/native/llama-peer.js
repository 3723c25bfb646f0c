// llama.cpp, below node-llama-cpp's queue and sampler. Each line of input is a list of tokens to feed, or an empty one to
// start again. Each line of output is the seconds that took.

import { createInterface } from "node:readline";
import { getLlama } from "node-llama-cpp";

const [modelPath, threads, contextSize, attention] = process.argv.slice(2);
const llama = await getLlama({ gpu: false, build: "never", logLevel: "error", maxThreads: 0 });
const model = await llama.loadModel({ modelPath });
const context = await model.createContext({
  contextSize: Number(contextSize),
  batchSize: Number(contextSize),
  flashAttention: attention === "flash",
});
const native = context._ctx;
native.setThreads(Number(threads));

let past = 0;
for await (const line of createInterface({ input: process.stdin })) {
  const tokens = Uint32Array.from(JSON.parse(line));
  const start = performance.now();
  if (tokens.length === 0) {
    native.disposeSequence(0);
    past = 0;
  } else {
    native.initBatch(tokens.length);
    native.addToBatch(0, past, tokens, Uint32Array.of(tokens.length - 1));
    await native.decodeBatch();
    past += tokens.length;
  }
  console.log((performance.now() - start) / 1e3);
}
await llama.dispose();
