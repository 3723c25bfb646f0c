// Blurs a picture on the visitor's GPU or CPU, whichever is faster, with a kernel that was tuned for it.

import { fastest, load, type TuneOptions } from "stormdrop";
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
  const device = await adapter?.requestDevice();

  const chessboard = Float32Array.from(
    { length: SIDE * SIDE },
    (_, at) => (((at % SIDE) ^ (at / SIDE)) >> 5) & 1,
  );
  draw("sharp", chessboard);
  const options: TuneOptions = {
    workload,
    trials: TRIALS,
    onTrial: ({ number }) => say(`Tuning for this device: trial ${number} of ${TRIALS}`),
  };
  const forCpu = await tuned(options);
  const forGpu = device && { device, ...(await tuned(options, device)) };

  const [weights, inputs] = [{ tap: new Float32Array(TAPS).fill(1 / TAPS) }, { image: chessboard }];
  const onGpu = forGpu ? [() => load(forGpu.winner, forGpu.device, weights)] : [];
  const kernel = await fastest([() => load(forCpu.winner, {}, weights), ...onGpu], inputs);
  const { blurred } = await kernel.run(inputs);
  draw("blurred", blurred ?? []);
  const age = forCpu.wasCached ? "the kernel from an earlier visit" : "a newly tuned kernel";
  say(`Blurred on the ${"encode" in kernel ? "GPU" : "CPU"}, with ${age}.`);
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
