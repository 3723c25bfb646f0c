// Tunes the model for this machine's CPU, as wasm. Its arguments are the time to take, and the context.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { tune } from "stormdrop";

const [time = "5m", context = "2048"] = process.argv.slice(2);
const { files, weights, generation } = await tune({
  workload: await readFile("public/model/model.onnx"),
  files: { "model.onnx.data": await readFile("public/model/model.onnx.data") },
  context: Number(context),
  device: "wasm",
  time,
});
await mkdir("public/wasm", { recursive: true });
await writeFile("public/wasm/kernel.js", files["kernel.js"]);
await writeFile("public/wasm/weights.bin", weights);
console.log(`It decodes ${generation.decodingRate.toFixed(0)} tokens a second.`);
