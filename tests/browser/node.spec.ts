// The JS API under Node. Its tunings on wasm are in wasm.spec.ts, and those on Dawn in tests/dawn.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { expect, test } from "@playwright/test";
import { nativeBinary, root } from "../../scripts/run.js";

const api: typeof import("stormdrop") = await import(pathToFileURL(join(root, "pkg/dist/index.js")).href);
const small = { workload: "matmul", sizes: { M: 16, N: 16, K: 16 }, trials: 3 };

test("it inspects a workload, and says what WebGPU needs", async () => {
  expect(await api.inspect({ workload: "softmax", sizes: { R: 3 } })).toMatchObject({ sizes: { R: 3 } });
  await expect(api.tune(small)).rejects.toThrow("install the package `webgpu`");
});

test("it tunes on an agent, and says why it cannot reach one", async () => {
  const agent = spawn(nativeBinary(), ["agent", "--port=0"], { stdio: ["ignore", "pipe", "ignore"] });
  let device = "";
  try {
    for await (const line of createInterface(agent.stdout)) {
      [device = ""] = line.match(/ws:\/\/\S+\/cpu\S*/) ?? [];
      if (device) break;
    }
    const result = await api.tune({ ...small, device });
    expect(result).toMatchObject({ trials: 3, hardware: { target: "cpu" }, best: { verdict: "passed" } });
    await expect(api.tune({ ...small, device: `${device}0` })).rejects.toThrow("the token is wrong");
  } finally {
    agent.kill();
  }
  await once(agent, "exit");
  await expect(api.agentDevices(device)).rejects.toThrow("no agent answers");
});

test("the command line makes its wasm export again", async () => {
  const workload = readFileSync(join(root, "tests/formats/network.onnx"));
  const { files, weights } = await api.tune({ workload, device: "wasm", trials: 6 });
  const cwd = mkdtempSync(join(tmpdir(), "stormdrop "));
  try {
    writeFileSync(join(cwd, "model.onnx"), workload);
    writeFileSync(join(cwd, "winners.json"), String(files["winners.json"]));
    execFileSync(nativeBinary(), ["export", "model.onnx", "winners.json", "--out=."], { cwd, stdio: "pipe" });
    for (const [name, contents] of Object.entries({ ...files, "weights.bin": weights }))
      expect(readFileSync(join(cwd, name)).equals(Buffer.from(contents ?? "")), name).toBe(true);
  } finally {
    rmSync(cwd, { recursive: true });
  }
});
