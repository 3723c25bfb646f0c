// The two devices that need no agent, and which of them is chosen.

import { useEffect, useState } from "preact/hooks";
import { quietly } from "../storage/attempt.js";
import { type Device, findCpu, findGpu } from "./find-device.js";

export type OwnId = "webgpu" | "wasm";

const KEY = "stormdrop.device.v1";

export function useOwnDevices() {
  const [webgpu, setWebGpu] = useState<Device>({ state: "looking" });
  const [wasm, setWasm] = useState<Device>({ state: "looking" });
  const [picked, setPicked] = useState(() => quietly(() => localStorage.getItem(KEY)));
  const devices = { webgpu, wasm };
  const chosenId = picked === "webgpu" || picked === "wasm" ? picked : bestOf(devices);

  function choose(id: OwnId) {
    setPicked(id);
    quietly(() => localStorage.setItem(KEY, id));
  }

  function checkAgain() {
    void findGpu().then(setWebGpu);
    void findCpu().then(setWasm);
  }
  useEffect(checkAgain, []);

  return { devices, chosenId, device: devices[chosenId], choose, checkAgain };
}

export type OwnDevices = ReturnType<typeof useOwnDevices>;

/** A GPU that has been withdrawn stays chosen, so that no run lands on another device by surprise. */
function bestOf({ webgpu, wasm }: Record<OwnId, Device>): OwnId {
  const lacksGpu =
    webgpu.state === "ready"
      ? webgpu.hardware.software
      : webgpu.state === "missing" && webgpu.obstacle !== "blocked";
  return lacksGpu && wasm.state !== "missing" ? "wasm" : "webgpu";
}
