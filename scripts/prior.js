// Makes the built-in prior. `node scripts/prior.js --measure` first replaces its measurements with this machine's,
// which takes a quarter of an hour, and needs AVX-512, lavapipe and `cargo build --release`.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { main, root, run, targetFolder } from "./run.js";

const measurements = join(root, "benches/measurements.jsonl.gz");
const model = join(root, "src/tuning/transfer/builtin.json");
const binary = join(targetFolder, "release/stormdrop");

/** AVX2 and SqueezeNet are left out, so that the prior can be tested on them. */
const collections = [
  { targets: "--device=cpu --threads=2 resnet18 attention dense_gelu gemv layer_norm matmul softmax" },
  { targets: "--device=cpu --threads=1 mobilenet_v2" },
  { targets: "--device=cpu --threads=2 resnet18 depthwise layer_norm matmul softmax", isa: "sse2" },
  { targets: "--size=M=128 --size=N=128 --size=K=128 matmul" },
  { targets: "--size=C=16 --size=H=28 --size=W=28 conv3x3 depthwise max_pool" },
  { targets: "--size=R=256 --size=N=256 layer_norm softmax" },
  { targets: "--size=N=512 --size=K=512 gemv" },
];

await main(async () => {
  if (process.argv.includes("--measure")) measure();
  run(binary, ["dataset", "train", measurements, "--epochs=40", `--out=${model}`]);
});

function measure() {
  const folder = join(targetFolder, "prior");
  const log = join(folder, "log.jsonl");
  mkdirSync(folder, { recursive: true });
  for (const { targets, isa } of collections) {
    const options = ["--trials=36", `--log=${log}`, `--out=${join(folder, "data.jsonl")}`];
    const env = { ...process.env, STORMDROP_ISA: isa };
    run(binary, ["dataset", "collect", ...targets.split(" "), ...options], env);
  }
  writeFileSync(measurements, gzipSync(readFileSync(log), { level: 9 }));
}
