// Fetches the int8 all-MiniLM-L6-v2 (Apache-2.0) and its tokeniser from Hugging Face.

import { mkdir, writeFile } from "node:fs/promises";

const HUB = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/";
const places = {
  "onnx/model_quantized.onnx": "model_quantized.onnx",
  "tokenizer.json": "public/tokenizer.json",
  "tokenizer_config.json": "public/tokenizer_config.json",
};

await mkdir("public", { recursive: true });
for (const [name, path] of Object.entries(places)) {
  const response = await fetch(HUB + name);
  if (!response.ok) throw new Error(`cannot download ${name}: the server answered ${response.status}`);
  await writeFile(path, new Uint8Array(await response.arrayBuffer()));
}
