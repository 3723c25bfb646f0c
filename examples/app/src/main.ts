// Blurs a picture on the app's own GPUDevice, with a kernel that was tuned for it.

import { load } from "stormdrop";
import { tuned } from "./tuned.js";

const [SIDE, TAPS, TRIALS] = [256, 9, 16];

const workload = `
size N = ${SIDE}, T = ${TAPS}
input image[N, N]
weight tap[T]
across[y < N, x < N] = sum[s < T]((image[y, x + s - T / 2] ?? 0) * tap[s])
output blurred[y < N, x < N] = sum[r < T]((across[y + r - T / 2, x] ?? 0) * tap[r])`;

async function blur() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("This browser offers no WebGPU adapter.");
  const device = await adapter.requestDevice();

  const chessboard = Float32Array.from(
    { length: SIDE * SIDE },
    (_, at) => (((at % SIDE) ^ (at / SIDE)) >> 5) & 1,
  );
  draw("sharp", chessboard);
  const { winner, wasCached } = await tuned(device, {
    workload,
    trials: TRIALS,
    onTrial: ({ number }) => say(`Tuning for this device: trial ${number} of ${TRIALS}`),
  });

  const kernel = await load(winner, device, { tap: new Float32Array(TAPS).fill(1 / TAPS) });
  const { blurred } = await kernel.run({ image: chessboard });
  draw("blurred", blurred ?? []);
  say(wasCached ? "Blurred with the kernel from an earlier visit." : "Blurred with a newly tuned kernel.");
}

function draw(id: string, greys: ArrayLike<number>) {
  const pixels = new ImageData(SIDE, SIDE);
  pixels.data.set(Array.from(greys).flatMap((grey) => [255 * grey, 255 * grey, 255 * grey, 255]));
  document.querySelector<HTMLCanvasElement>(`#${id}`)?.getContext("2d")?.putImageData(pixels, 0, 0);
}

function say(text: string) {
  document.querySelector("[role=status]")?.replaceChildren(text);
}

blur().catch((error) => say(String(error)));
