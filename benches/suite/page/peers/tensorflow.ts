// TensorFlow.js on its WebGPU or wasm backend.

import "@tensorflow/tfjs-backend-webgpu";
import { getThreadsCount, setThreadsCount, setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import * as tf from "@tensorflow/tfjs-core";
import { backend as chosen, threads } from "../backend.js";
import type { Peer, Runner, Variant } from "../contender.js";
import { batchOfOne, causalMask, channelsLast, reshaped, type Tensor, transposed } from "../tensor.js";

setWasmPaths("/tensorflow/");
setThreadsCount(threads);

const defaultFlags = {
  WEBGPU_CPU_FORWARD: false,
  WEBGPU_CONV_SEPARATE_IM2COL_SHADER: false,
  WEBGPU_MATMUL_PROGRAM_TYPE: -1,
};

/** The values of WEBGPU_MATMUL_PROGRAM_TYPE. */
const matMulPrograms = { reduce: 0, "split-K": 1, "small-output": 2, packed: 3 };

interface Options {
  flags?: Partial<typeof defaultFlags>;
  order?: number[];
}

/** The library's types track ranks, which these shapes do not. Most operators here want rank 4. */
type Operands<Tensors> = { [Position in keyof Tensors]: tf.Tensor4D };

function variant<const Tensors extends Tensor[]>(
  name: string,
  tensors: Tensors,
  compute: (...operands: Operands<Tensors>) => tf.Tensor,
  { flags, order }: Options = {},
): Variant {
  async function open(): Promise<Runner> {
    // On wasm it takes at most half of the cores that it is told of.
    Object.defineProperty(navigator, "hardwareConcurrency", { value: 2 * threads, configurable: true });
    const hasStarted = await tf.setBackend(chosen);
    Reflect.deleteProperty(navigator, "hardwareConcurrency");
    if (!hasStarted) throw new Error(`the ${chosen} backend did not start`);
    tf.enableProdMode();
    const operands = tensors.map(({ data, shape }) => tf.tensor(data, shape));
    let output: tf.Tensor | undefined;
    const runner = {
      submit() {
        output?.dispose();
        output = tf.tidy(() => compute(...(operands as Operands<Tensors>)));
      },
      read: async () => new Float32Array((await output?.data()) ?? []),
      close: () => tf.dispose([operands, output]),
    };
    if (chosen === "wasm" && getThreadsCount() !== threads)
      throw new Error(`it has ${getThreadsCount()} threads`);
    if (chosen === "wasm") return runner;

    const backend = tf.backend() as WebGPUBackend;
    for (const operand of operands) backend.uploadToGPU(operand.dataId);
    return {
      ...runner,
      device: backend.device,
      submit() {
        for (const [flag, value] of Object.entries({ ...defaultFlags, ...flags })) tf.env().set(flag, value);
        runner.submit();
        // The backend holds its commands back until it has many, or until something is read.
        backend.ensureCommandEncoderReady();
        backend.endComputePassEncoder();
        backend.submitQueue();
      },
    };
  }
  return { name, order, open };
}

/** The backend has two kernels for a convolution, and all want NHWC. */
function convolutions<const Rest extends Tensor[]>(
  name: string,
  [X, K, ...rest]: [Tensor, Tensor, ...Rest],
  compute: (...operands: Operands<[Tensor, Tensor, ...Rest]>) => tf.Tensor,
): Variant[] {
  const image = batchOfOne(transposed(X, channelsLast));
  const filter = transposed(K, [2, 3, 1, 0]);
  const kernels = {
    tiled: {},
    im2col: { WEBGPU_CONV_SEPARATE_IM2COL_SHADER: true },
  };
  return Object.entries(kernels).map(([kernel, flags]) =>
    variant<[Tensor, Tensor, ...Rest]>(`${name}, NHWC, ${kernel}`, [image, filter, ...rest], compute, {
      flags,
      order: channelsLast,
    }),
  );
}

export const tensorflow: Peer = {
  attention: ({ Q, K, V }, { T, D }) => [
    variant(
      "fused.matMul, softmax, matMul",
      [Q, transposed(K, [0, 2, 1]), V, causalMask([], T)],
      (q, k, v, bias) => tf.matMul(tf.softmax(tf.fused.matMul({ a: tf.mul(q, D ** -0.5), b: k, bias })), v),
    ),
    variant(
      "matMul, add, softmax, matMul",
      [Q, transposed(K, [0, 2, 1]), V, causalMask([], T)],
      (q, k, v, mask) => tf.matMul(tf.softmax(tf.add(tf.matMul(tf.mul(q, D ** -0.5), k), mask)), v),
    ),
  ],

  blur: ({ image, tap }, { H, W }) => [
    variant(
      "two depthwiseConv2d",
      [reshaped(image, 1, H, W, 1), reshaped(tap, 1, 9, 1, 1), reshaped(tap, 9, 1, 1, 1)],
      (x, across, down) => tf.depthwiseConv2d(tf.depthwiseConv2d(x, across, 1, "same"), down, 1, "same"),
    ),
  ],

  conv3x3: ({ X, K, bias }) =>
    convolutions("fused.conv2d", [X, K, bias], (x, filter, bias) =>
      tf.fused.conv2d({ x, filter, bias, strides: 1, pad: "same", activation: "relu" }),
    ),

  conv7x7_stem: ({ X, K }, { H, W }) =>
    convolutions("conv2d", [X, K], (x, filter) =>
      tf.conv2d(x, filter, 2, [
        [0, 0],
        [3, 2 - (H % 2)],
        [3, 2 - (W % 2)],
        [0, 0],
      ]),
    ),

  dense_gelu: ({ X, W, bias }) => [
    variant("fused.matMul, erf", [X, W, bias], (a, b, bias) => {
      const h = tf.fused.matMul({ a, b, bias });
      return tf.mul(tf.mul(h, 0.5), tf.add(tf.erf(tf.mul(h, Math.SQRT1_2)), 1));
    }),
  ],

  depthwise({ X, K }, { C }) {
    const filter = reshaped(transposed(K, channelsLast), 3, 3, C, 1);
    return [
      variant(
        "fused.depthwiseConv2d, NHWC",
        [batchOfOne(transposed(X, channelsLast)), filter],
        (x, filter) => tf.fused.depthwiseConv2d({ x, filter, strides: 1, pad: "same", activation: "relu6" }),
        { order: channelsLast },
      ),
    ];
  },

  gemv({ x, W }) {
    const columns = transposed(W, [1, 0]);
    return [
      variant("mul, sum", [W, x], (w, x) => tf.sum(tf.mul(w, x), 1)),
      ...Object.entries(matMulPrograms).map(([program, type]) =>
        variant(`matMul with Wᵀ stored, ${program}`, [batchOfOne(x), columns], (a, b) => tf.matMul(a, b), {
          flags: { WEBGPU_MATMUL_PROGRAM_TYPE: type },
        }),
      ),
    ];
  },

  layer_norm: ({ X, gain, bias }) => [
    variant("mean, batchNorm", [X, batchOfOne(gain), batchOfOne(bias)], (x, gain, bias) => {
      const mean = tf.mean(x, 1, true);
      return tf.batchNorm(x, mean, tf.mean(tf.squaredDifference(x, mean), 1, true), bias, gain, 1e-5);
    }),
    variant("mean, rsqrt", [X, gain, bias], (x, gain, bias) => {
      const centred = tf.sub(x, tf.mean(x, 1, true));
      const scale = tf.rsqrt(tf.add(tf.mean(tf.square(centred), 1, true), 1e-5));
      return tf.add(tf.mul(tf.mul(centred, scale), gain), bias);
    }),
  ],

  matmul: ({ A, B }) => [variant("matMul", [A, B], (a, b) => tf.matMul(a, b))],

  max_pool: ({ X }, { C, H, W }) => [
    variant("maxPool, NHWC", [batchOfOne(transposed(X, channelsLast))], (x) => tf.maxPool(x, 3, 2, "valid"), {
      order: channelsLast,
    }),
    variant("maxPool, channels as batch", [reshaped(X, C, H, W, 1)], (x) => tf.maxPool(x, 3, 2, "valid")),
  ],

  row_sum: ({ X }) => [variant("sum", [X], (x) => tf.sum(x, 1))],

  softmax: ({ X }) => [variant("softmax", [X], (x) => tf.softmax(x))],
};
