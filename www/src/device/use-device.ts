import { useEffect, useState } from "preact/hooks";
import { type Device, findDevice } from "./find-device.js";

export function useDevice() {
  const [device, setDevice] = useState<Device>({ state: "looking" });
  const checkAgain = () => void findDevice().then(setDevice);
  useEffect(checkAgain, []);
  return { device, checkAgain };
}
