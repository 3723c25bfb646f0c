// onnxruntime-web, in both of its WebGPU builds, or on wasm.

import type * as Ort from "onnxruntime-web";
import { backend, threads } from "../backend.js";
import { download, upload } from "../buffers.js";
import { type Peer, pieceLength, type Runner, type Variant } from "../contender.js";
import type { Network } from "../network.js";
import {
  batchOfOne,
  causalMask,
  channelsLast,
  reshaped,
  type Tensor,
  tabulate,
  tokensFirst,
  transposed,
} from "../tensor.js";
import { int32s, int64s, modelOf, type Operand, type Operation, op } from "./onnx.js";

const scripts = { native: "ort.webgpu.min.mjs", JSEP: "ort.min.mjs", wasm: "ort.wasm.min.mjs" };
type Build = keyof typeof scripts;

interface Options {
  /** For an operator that only one build has. */
  only?: Build;
  layout?: "NCHW" | "NHWC";
  /** False for an operator that refuses graph capture. */
  capture?: boolean;
  mayUseCpu?: boolean;
  order?: number[];
}

type Feeds = Iterable<[string, { shape: number[]; data: Float32Array<ArrayBuffer> | BigInt64Array }]>;

function variants(name: string, root: Operation, options: Options = {}): Variant[] {
  const builds: Build[] = backend === "wasm" ? ["wasm"] : options.only ? [options.only] : ["native", "JSEP"];
  return builds.map((build) => ({
    name: `${name} (${build})`,
    order: options.order,
    async open() {
      const { bytes, inputs } = await modelOf(root);
      return open(build, bytes, inputs, options);
    },
  }));
}

/** Integers are read on the CPU, which graph capture forbids. */
export function wholeModel({ file, inputs }: Network): Variant[] {
  const capture = Object.values(inputs).every(({ type }) => type === "float32");
  const feeds: Feeds = Object.entries(inputs).map(([name, { type, shape, values }]) => [
    name,
    { shape, data: type === "int64" ? BigInt64Array.from(values, BigInt) : Float32Array.from(values) },
  ]);
  if (backend === "wasm") return [{ name: "wasm", open: () => open("wasm", file, feeds, {}) }];
  const layouts = capture ? (["NHWC", "NCHW"] as const) : (["NHWC"] as const);
  return layouts.flatMap((layout) =>
    (["native", "JSEP"] as const).map((build) => ({
      name: `${layout} (${build})`,
      open: () => open(build, file, feeds, { layout, capture, mayUseCpu: true }),
    })),
  );
}

async function open(
  build: Build,
  model: Uint8Array,
  inputs: Feeds,
  { layout = "NHWC", capture = true, mayUseCpu = false }: Options,
): Promise<Runner> {
  const ort: typeof Ort = await import(`/onnxruntime/${scripts[build]}`);
  if (build === "wasm") return openOnWasm(ort, model, inputs);
  const session = await ort.InferenceSession.create(model, {
    executionProviders: [{ name: "webgpu", preferredLayout: layout, validationMode: "wgpuOnly" }],
    graphOptimizationLevel: "all",
    enableGraphCapture: capture,
    preferredOutputLocation: "gpu-buffer",
    extra: { session: { disable_cpu_ep_fallback: mayUseCpu ? "0" : "1" } },
  });
  const device = await ort.env.webgpu.device;
  const feeds = Object.fromEntries(
    [...inputs].map(([name, { data, shape }]) => [
      name,
      data instanceof BigInt64Array
        ? new ort.Tensor("int64", data, shape)
        : ort.Tensor.fromGpuBuffer(upload(device, data), { dataType: "float32", dims: shape }),
    ]),
  );
  let output: Ort.Tensor | undefined;
  return {
    device,
    async submit() {
      output?.dispose();
      output = Object.values(await session.run(feeds))[0];
    },
    async read() {
      if (!output) throw new Error("the session gave no output");
      return download(device, output.gpuBuffer, output.size * 4);
    },
    async close() {
      output?.dispose();
      await session.release();
      for (const feed of Object.values(feeds)) if (feed.location === "gpu-buffer") feed.gpuBuffer.destroy();
    },
  };
}

/** It copies the inputs into its memory and the output out of it, and offers no other way. */
async function openOnWasm(ort: typeof Ort, model: Uint8Array, inputs: Feeds): Promise<Runner> {
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(model, {
    executionProviders: ["wasm"],
    graphOptimizationLevel: "all",
  });
  const feeds = Object.fromEntries(
    [...inputs].map(([name, { data, shape }]) => [name, new ort.Tensor(data as Float32Array, shape)]),
  );
  let output: Ort.Tensor | undefined;
  return {
    async submit() {
      output = Object.values(await session.run(feeds))[0];
    },
    read: async () => output?.data as Float32Array,
    close: () => session.release(),
  };
}

/** ONNX has only NCHW operators. The optimiser cancels these transposes against those of its NHWC kernels. */
function onChannelsLast(image: Tensor, layer: (image: Operand) => Operation): Operation {
  const output = layer(op("Transpose", [image], { perm: [0, 3, 1, 2] }));
  return op("Transpose", [output], { perm: [0, 2, 3, 1] });
}

function inBothLayouts(name: string, X: Tensor, layer: (image: Operand) => Operation): Variant[] {
  const root = onChannelsLast(batchOfOne(transposed(X, channelsLast)), layer);
  return [
    ...variants(`${name}, NHWC`, root, { order: channelsLast }),
    ...variants(`${name}, NCHW`, layer(batchOfOne(X)), { layout: "NCHW" }),
  ];
}

/** The JSEP build does not fill in the attributes' defaults. */
function conv(operands: [Operand, Tensor, Tensor?], attributes: Operation["attributes"] = {}): Operation {
  const window = operands[1].shape.slice(2);
  const ones = window.map(() => 1);
  const pads = [...window, ...window].map((extent) => extent >> 1);
  return op("Conv", operands, { kernel_shape: window, dilations: ones, strides: ones, pads, ...attributes });
}

function scalar(value: number): Tensor {
  return tabulate([], () => value);
}

export const onnxruntime: Peer = {
  attention({ Q, K, V }, { H, T, D }) {
    const [query, key, value] = [Q, K, V].map((each) => reshaped(transposed(each, tokensFirst), 1, T, H * D));
    const mask = causalMask([1, H], T);
    const scaled = op("Mul", [Q, scalar(D ** -0.5)]);
    const scores = op("Add", [op("MatMul", [scaled, transposed(K, [0, 2, 1])]), causalMask([], T)]);
    const multiHead = (bias: Operand, unidirectional: number) =>
      op("com.microsoft.MultiHeadAttention", [query, key, value, undefined, undefined, bias], {
        num_heads: H,
        unidirectional,
      });
    const grouped = op(
      "com.microsoft.GroupQueryAttention",
      [query, key, value, undefined, undefined, int32s(T - 1), int32s(T)],
      { num_heads: H, kv_num_heads: H },
    );
    return [
      ...variants("MatMul, Softmax, MatMul", op("MatMul", [op("Softmax", [scores]), V])),
      ...variants("causal MultiHeadAttention", multiHead(undefined, 1), {
        order: tokensFirst,
        only: "native",
      }),
      ...variants("masked MultiHeadAttention", multiHead(mask, 0), { order: tokensFirst }),
      ...variants("GroupQueryAttention", grouped, { order: tokensFirst, capture: false }),
    ];
  },

  blur({ image, tap }, { H, W }) {
    // A Conv of one channel is over ten times slower than a depthwise one, with rows or columns as channels.
    const taps = (channels: number) => tabulate([channels, 1, 9], ([, , n]) => tap.data[n] ?? 0);
    const across = conv([batchOfOne(image), taps(H)], { group: H });
    const down = conv([op("Transpose", [across], { perm: [0, 2, 1] }), taps(W)], { group: W });
    return variants("two depthwise Conv", down, { layout: "NCHW", order: [1, 0] });
  },

  conv3x3: ({ X, K, bias }) => inBothLayouts("Conv with Relu", X, (x) => op("Relu", [conv([x, K, bias])])),

  conv7x7_stem: ({ X, K }, { H, W }) =>
    inBothLayouts("Conv", X, (x) =>
      conv([x, K], { pads: [3, 3, 2 - (H % 2), 2 - (W % 2)], strides: [2, 2] }),
    ),

  dense_gelu({ X, W, bias }, { T, D, F }) {
    const filter = reshaped(transposed(W, [1, 0]), F, D, 1, 1);
    const pointwise = onChannelsLast(reshaped(X, 1, 1, T, D), (x) => conv([x, filter, bias]));
    return [
      ...variants("1×1 Conv, Gelu", op("Gelu", [pointwise])),
      ...variants("MatMul, BiasGelu", op("com.microsoft.BiasGelu", [op("MatMul", [X, W]), bias]), {
        only: "native",
      }),
      ...variants("Gemm, Gelu", op("Gelu", [op("Gemm", [X, W, bias])])),
    ];
  },

  depthwise: ({ X, K }, { C }) =>
    inBothLayouts("Conv with Clip", X, (x) => {
      return op("Clip", [conv([x, reshaped(K, C, 1, 3, 3)], { group: C }), scalar(0), scalar(6)]);
    }),

  gemv: ({ x, W }) => [
    ...variants("Mul, ReduceSum", op("ReduceSum", [op("Mul", [W, x]), int64s(1)])),
    ...variants("MatMul with Wᵀ stored", op("MatMul", [batchOfOne(x), transposed(W, [1, 0])])),
    ...variants("Gemm", op("Gemm", [batchOfOne(x), W], { transB: 1 })),
  ],

  layer_norm: ({ X, gain, bias }) =>
    variants("LayerNormalization", op("LayerNormalization", [X, gain, bias], { epsilon: { float: 1e-5 } })),

  matmul: ({ A, B }) => [
    ...variants("MatMul", op("MatMul", [A, B])),
    ...variants("Gemm", op("Gemm", [A, B])),
  ],

  max_pool: ({ X }) =>
    inBothLayouts("MaxPool", X, (x) => op("MaxPool", [x], { kernel_shape: [3, 3], strides: [2, 2] })),

  row_sum({ X }, { R, N }) {
    const piece = pieceLength(N);
    const sums = (operand: Operand, axis: number) =>
      op("ReduceSum", [operand, int64s(axis)], { keepdims: 0 });
    return [
      ...variants("ReduceSum", sums(X, 1)),
      ...variants("two ReduceSum", sums(sums(reshaped(X, R, N / piece, piece), 2), 1)),
    ];
  },

  softmax: ({ X }) => variants("Softmax", op("Softmax", [X])),
};
