import { Notice } from "../ui/Notice.js";
import { factsOf, isSlow } from "./facts.js";
import type { Device, Obstacle } from "./find-device.js";

const explanations: Record<Obstacle, [cause: string, remedy: string]> = {
  insecure: [
    "WebGPU needs a secure address.",
    "Open this page over https, or as http://localhost. To reach another machine's page, forward its port with ssh -L.",
  ],
  unsupported: [
    "This browser has no WebGPU.",
    "Open this page in a recent Chrome, Edge, Firefox or Safari, or turn WebGPU on in this browser's settings.",
  ],
  "no-adapter": [
    "This browser has WebGPU, but offers no adapter.",
    "Turn on graphics acceleration in its settings, update the graphics driver, and restart it. In Chrome, chrome://gpu names the cause; on Linux it may need chrome://flags/#enable-unsafe-webgpu.",
  ],
  blocked: [
    "The browser has withdrawn the GPU from this page.",
    "Browsers do that after the device is lost more than once. Reload, or restart the browser if that is not enough, then press Resume: finished trials are saved.",
  ],
  failed: ["The device could not be opened.", "Reload the page to try again."],
  agent: [
    "The agent's device is not there.",
    "Start the agent again, or choose another device. If its token has changed, paste its new address.",
  ],
};

export function DeviceBadge({ device }: { device: Device }) {
  const [tone, name, detail] = summarise(device);
  return (
    <section class="device" aria-label="Device">
      <span class={`lamp ${tone}`} />
      <p>
        <strong>{name}</strong>
        <small>{detail}</small>
      </p>
    </section>
  );
}

function summarise(device: Device): [tone: string, name: string, detail: string] {
  if (device.state === "looking") return ["idle", "Looking for a device…", "One moment"];
  if (device.state === "missing")
    return [
      "error",
      "No device",
      device.obstacle === "agent"
        ? "The agent's is not there"
        : device.obstacle === "failed"
          ? "It could not be opened"
          : "WebGPU is unavailable",
    ];
  const { hardware } = device;
  return [isSlow(hardware) ? "caution" : "good", hardware.name, factsOf(hardware)];
}

export function DeviceNotice({ device }: { device: Device }) {
  if (device.state === "missing") {
    const [cause, remedy] = explanations[device.obstacle];
    return (
      <Notice tone="error" title={cause}>
        {remedy}{" "}
        {device.obstacle !== "agent" && (
          <>
            You can still choose This CPU, <a href="#learn">take the lesson</a>, replay recordings, and tune
            through <a href="#agents">an agent</a>.
          </>
        )}
        {device.detail && <samp>{device.detail}</samp>}
      </Notice>
    );
  }
  if (device.state === "looking") return null;
  if (device.hardware.target === "wasm" && !crossOriginIsolated && navigator.hardwareConcurrency > 1) {
    return (
      <Notice tone="caution" title="Kernels get one thread here.">
        A browser allows more only on a page that is cross-origin isolated, as that of npx stormdrop is.
      </Notice>
    );
  }
  if (!isSlow(device.hardware)) return null;
  if (device.hardware.emulated) {
    return (
      <Notice tone="caution" title="This device is emulated.">
        Its kernels are checked, but their times and winners say nothing about the real one.
      </Notice>
    );
  }
  return (
    <Notice tone="caution" title="This is a software adapter.">
      WebGPU runs on the CPU here, so these times and winners say nothing about a GPU.
    </Notice>
  );
}
