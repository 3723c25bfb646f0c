// The worker's side of protocol.ts.

import "./listed-limits.js";
import { nodeThreads, parentPort } from "../../src/emit/runtime/threads.js";
import * as wasm from "../generated/stormdrop.js";
import { installDawn } from "./dawn.js";
import { messageOf } from "./errors.js";
import type { Call, FromWorker, ToWorker } from "./protocol.js";
import { answer } from "./runner.js";
import { runners } from "./runners.js";
import { network } from "./socket.js";

const port = parentPort();
let stopping = false;
let onAppended = () => {};
let flushed = Promise.resolve();

const host: wasm.Host = {
  // One at a time, though several of a network's tasks may have records at once.
  append(record) {
    const append = (resolve: () => void) => {
      onAppended = resolve;
      send({ type: "append", record });
    };
    flushed = flushed.then(() => new Promise(append));
  },
  flushed: () => flushed,
  report: (event) => send({ type: "event", event }),
  shouldStop: () => stopping,
};

port.addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
  if (data.type === "stop") stopping = true;
  else if (data.type === "appended") onAppended();
  else if (data.type === "runner") answer(data.request).then((own) => port.postMessage(own));
  else serve(data).then((answer) => send({ type: "answer", answer }), fail);
});
port.addEventListener("messageerror", () => fail("the worker could not read its call"));
// A panic inside a Rust future never settles the call, and surfaces as one of these.
if (nodeThreads) process.on("uncaughtException", fail);
else {
  addEventListener("error", (event) => {
    event.preventDefault();
    fail(event.error ?? event.message);
  });
  addEventListener("unhandledrejection", ({ reason }) => fail(reason));
}

async function serve(call: Call) {
  if (mayUseWebGpu(call)) installDawn();
  await wasm.default({ module_or_path: call.module });
  switch (call.type) {
    case "tune":
      return wasm.tune(call.argument, host, network, runners);
    case "agentDevices":
      return wasm.agentDevices(call.argument, network);
    case "checkDevice":
      return wasm.checkDevice(call.argument, host, network, runners, (finding) =>
        send({ type: "finding", finding }),
      );
    case "measurePeaks":
      return wasm.measurePeaks(call.argument, host, network, runners);
    case "checkSchedules":
      return wasm.checkSchedules(call.argument, network, runners);
    case "randomWorkload":
      return wasm.randomWorkload(call.argument);
    case "inspect":
      return wasm.inspect(call.argument);
    case "record":
      return wasm.record(call.argument);
    case "explain":
      return wasm.explain(call.argument);
    case "readLog":
      return wasm.readLog(call.argument);
    case "resumable":
      return wasm.resumable(call.argument);
    case "describeUnsupported":
      return wasm.describeUnsupported(call.argument);
    case "table":
      return wasm.table(call.argument);
    case "watch":
      return wasm.watch(call.argument);
    case "descents":
      return wasm.descents(call.argument);
    case "race":
      return wasm.race(call.argument);
    case "examples":
      return wasm.examples();
    case "networks":
      return wasm.networks();
    case "describeDevice":
      return wasm.describeDevice();
    case "describeEngine":
      return wasm.describeEngine(call.argument, runners);
  }
}

function mayUseWebGpu(call: Call): boolean {
  return call.type === "describeDevice" || (call.type === "tune" && !call.argument.placement.wasm);
}

function fail(thrown: unknown) {
  const fault: wasm.ApiError = isFault(thrown)
    ? thrown
    : { kind: "other", message: `Stormdrop crashed, which is a bug: ${messageOf(thrown)}` };
  send({ type: "fault", fault });
}

function isFault(thrown: unknown): thrown is wasm.ApiError {
  return typeof thrown === "object" && thrown !== null && "kind" in thrown;
}

function send(message: FromWorker) {
  port.postMessage(message);
}
