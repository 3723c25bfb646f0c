// The messages between the page and a worker. A worker serves one call, and is then ended, or else is a runner for another.

import type * as wasm from "../generated/stormdrop.js";

export type Method =
  | "tune"
  | "inspect"
  | "record"
  | "examples"
  | "networks"
  | "describeDevice"
  | "describeEngine"
  | "agentDevices"
  | "checkSchedules"
  | "randomWorkload"
  | "checkDevice"
  | "measurePeaks"
  | "explain"
  | "describeUnsupported"
  | "readLog"
  | "resumable"
  | "table"
  | "watch"
  | "descents"
  | "race";
export type Argument<M extends Method> = Parameters<(typeof wasm)[M]>[0];
export type Answer<M extends Method> = Awaited<ReturnType<(typeof wasm)[M]>>;

export type Call = { [M in Method]: { type: M; argument: Argument<M>; module: WebAssembly.Module } }[Method];

export type ToWorker =
  Call | { type: "stop" } | { type: "appended" } | { type: "runner"; request: wasm.RunnerRequest };

export type FromWorker<M extends Method = Method> =
  | { type: "event"; event: wasm.TuningEvent }
  | { type: "finding"; finding: wasm.Finding }
  | { type: "append"; record: wasm.LogRecord }
  | { type: "answer"; answer: Answer<M> }
  | { type: "fault"; fault: wasm.ApiError };
