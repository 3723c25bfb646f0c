// The memory of a browser with one page and one worker, through the DevTools protocol.

import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { outputOf } from "../../scripts/run.js";

/** @typedef {import("@playwright/test").CDPSession} Session */

/**
 * In bytes, after garbage collection. A resident size is NaN where the system does not tell it.
 * @param {import("@playwright/test").Browser} browser
 */
export async function measureMemory(browser) {
  const session = await browser.newBrowserCDPSession();
  const [page, worker] = [await attach(session, "page"), await attach(session, "worker")];
  const [pageHeap, workerHeap] = [await collectedHeap(page), await collectedHeap(worker)];
  const wasm = await wasmBytes(worker);
  // The GPU process hears of collected pipelines by message.
  await sleep(500);
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  /** @param {string} type */
  const resident = (type) =>
    Math.max(...processInfo.filter((process) => process.type === type).map(({ id }) => residentBytes(id)));
  return { pageHeap, workerHeap, wasm, renderer: resident("renderer"), gpu: resident("GPU") };
}

/**
 * Playwright opens no session on a worker, so commands are passed through the browser's, one at a time.
 * @param {Session} session
 * @param {string} type
 * @returns {Promise<Session["send"]>}
 */
async function attach(session, type) {
  const { targetInfos } = await session.send("Target.getTargets");
  const target = targetInfos.find((info) => info.type === type);
  if (!target) throw new Error(`the browser has no ${type}`);
  const { sessionId } = await session.send("Target.attachToTarget", { targetId: target.targetId });
  return (method, params) =>
    new Promise((resolve, reject) => {
      session.on("Target.receivedMessageFromTarget", function receive(event) {
        const { id, result, error } = JSON.parse(event.message);
        if (event.sessionId !== sessionId || id === undefined) return;
        session.off("Target.receivedMessageFromTarget", receive);
        if (error) reject(new Error(`${method}: ${error.message}`));
        else resolve(result);
      });
      const message = JSON.stringify({ id: 1, method, params });
      session.send("Target.sendMessageToTarget", { sessionId, message }).catch(reject);
    });
}

/** @param {Session["send"]} send */
async function collectedHeap(send) {
  // The first collection runs the finalisers that release what the second one frees.
  await send("HeapProfiler.collectGarbage");
  await send("HeapProfiler.collectGarbage");
  return (await send("Runtime.getHeapUsage")).usedSize;
}

/**
 * @param {Session["send"]} send
 * @returns {Promise<number>}
 */
async function wasmBytes(send) {
  const prototype = await send("Runtime.evaluate", { expression: "WebAssembly.Memory.prototype" });
  const { objects } = await send("Runtime.queryObjects", {
    prototypeObjectId: prototype.result.objectId ?? "",
  });
  const { result } = await send("Runtime.callFunctionOn", {
    objectId: objects.objectId,
    functionDeclaration:
      "function () { return this.reduce((sum, { buffer }) => sum + buffer.byteLength, 0); }",
  });
  return result.value;
}

/** @param {number} pid */
function residentBytes(pid) {
  const status = `/proc/${pid}/status`;
  const kibibytes = existsSync(status)
    ? readFileSync(status, "utf8").match(/^VmRSS:\s*(\d+)/m)?.[1]
    : outputOf("ps", ["-o", "rss=", "-p", String(pid)]);
  return 1024 * Number(kibibytes);
}
