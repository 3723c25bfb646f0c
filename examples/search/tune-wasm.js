// Tunes the model for this machine's CPU, as wasm. Its arguments are the time to take, and the longest text in tokens.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { tune } from "stormdrop";

const [time = "2m", longest = "256"] = process.argv.slice(2);
const { files, weights } = await tune({
  workload: await readFile("model_quantized.onnx"),
  sizes: { batch_size: 1, sequence_length: [1, Number(longest)] },
  device: "wasm",
  time,
});
await mkdir("public/wasm", { recursive: true });
await writeFile("public/wasm/kernel.js", files["kernel.js"]);
await writeFile("public/wasm/weights.bin", weights);
