// jax-js on its WebGPU or wasm backend, with every workload under `jit`. On wasm it takes every core of an isolated page.

import { defaultDevice, getWebGPUDevice, init, jit, lax, nn, numpy as np } from "@jax-js/jax";
import { backend } from "../backend.js";
import { type Peer, pieceLength, type Variant } from "../contender.js";
import { batchOfOne, channelsLast, reshaped, type Tensor, tokensFirst, transposed } from "../tensor.js";

type Operands<Tensors> = { [Position in keyof Tensors]: np.Array };

function variant<const Tensors extends Tensor[]>(
  name: string,
  tensors: Tensors,
  compute: (...operands: Operands<Tensors>) => np.Array,
  order?: number[],
): Variant {
  async function open() {
    if (!(await init(backend)).includes(backend)) throw new Error(`the ${backend} backend did not start`);
    defaultDevice(backend);
    const operands = tensors.map(({ data, shape }) => np.array(data, { shape }));
    const compiled = jit((...traced: np.Array[]) => compute(...(traced as Operands<Tensors>)));
    let output: np.Array | undefined;
    return {
      device: backend === "webgpu" ? getWebGPUDevice() : undefined,
      async submit() {
        output?.dispose();
        output = compiled(...operands.map((operand) => operand.ref));
        // Arrays are lazy. Asking for the buffer submits the work and reads nothing.
        if (backend === "webgpu") output.ref.gpuBufferSync();
        else await output.blockUntilReady();
      },
      read: async () => new Float32Array((await output?.ref.data()) ?? []),
      close() {
        for (const each of [...operands, output, compiled]) each?.dispose();
      },
    };
  }
  return { name, order, open };
}

/** Its convolutions are NCHW only, but `jit` folds transposes into their indexing. */
function inBothLayouts<const Rest extends Tensor[]>(
  name: string,
  [X, ...rest]: [Tensor, ...Rest],
  layer: (image: np.Array, ...rest: Operands<Rest>) => np.Array,
): Variant[] {
  const withRest = (image: np.Array, operands: np.Array[]) => layer(image, ...(operands as Operands<Rest>));
  return [
    variant<[Tensor, ...Tensor[]]>(`${name}, NCHW`, [batchOfOne(X), ...rest], (x, ...more) =>
      withRest(x, more),
    ),
    variant<[Tensor, ...Tensor[]]>(
      `${name}, NHWC`,
      [batchOfOne(transposed(X, channelsLast)), ...rest],
      (x, ...more) => withRest(x.transpose([0, 3, 1, 2]), more).transpose([0, 2, 3, 1]),
      channelsLast,
    ),
  ];
}

export const jax: Peer = {
  attention: ({ Q, K, V }, { T, D }) => [
    variant(
      "dotProductAttention",
      [transposed(Q, tokensFirst), transposed(K, tokensFirst), transposed(V, tokensFirst)],
      (q, k, v) => nn.dotProductAttention(q, k, v, { isCausal: true }),
      tokensFirst,
    ),
    variant("matmul, softmax, matmul", [Q, transposed(K, [0, 2, 1]), V], (q, k, v) => {
      const scores = np.where(np.tri(T, T, 0, { dtype: np.bool }), np.matmul(q, k).mul(D ** -0.5), -1e30);
      return np.matmul(nn.softmax(scores), v);
    }),
  ],

  blur({ image, tap }, { H, W }) {
    const shifts = (source: np.Array, taps: np.Array, axis: 0 | 1) => {
      const padded = np.pad(source, { [axis]: [4, 4] });
      const terms = Array.from(tap.data, (_, n) => {
        const shifted = axis === 0 ? padded.ref.slice([n, n + H]) : padded.ref.slice([], [n, n + W]);
        return shifted.mul(taps.ref.slice(n));
      });
      padded.dispose();
      taps.dispose();
      return terms.reduce((total, term) => total.add(term));
    };
    return [
      variant(
        "two conv",
        [reshaped(image, 1, 1, H, W), reshaped(tap, 1, 1, 1, 9), reshaped(tap, 1, 1, 9, 1)],
        (x, across, down) => lax.conv(lax.conv(x, across, [1, 1], "SAME"), down, [1, 1], "SAME"),
      ),
      variant("sums of shifted slices", [image, tap], (x, taps) => shifts(shifts(x, taps.ref, 1), taps, 0)),
    ];
  },

  conv3x3: ({ X, K, bias }, { F }) =>
    inBothLayouts("conv, relu", [X, K, reshaped(bias, F, 1, 1)], (x, k, bias) =>
      nn.relu(lax.conv(x, k, [1, 1], "SAME").add(bias)),
    ),

  conv7x7_stem: ({ X, K }, { H, W }) =>
    inBothLayouts("conv", [X, K], (x, k) =>
      lax.convGeneralDilated(
        x,
        k,
        [2, 2],
        [
          [3, 2 - (H % 2)],
          [3, 2 - (W % 2)],
        ],
      ),
    ),

  dense_gelu({ X, W, bias }) {
    const gelu = (h: np.Array) => nn.gelu(h, { approximate: false });
    return [
      variant("matmul, gelu", [X, W, bias], (x, w, bias) => gelu(np.matmul(x, w).add(bias))),
      variant("matmul with Wᵀ stored, gelu", [X, transposed(W, [1, 0]), bias], (x, w, bias) =>
        gelu(np.matmul(x, w.transpose()).add(bias)),
      ),
    ];
  },

  depthwise: ({ X, K }, { C }) =>
    inBothLayouts("grouped conv, relu6", [X, reshaped(K, C, 1, 3, 3)], (x, k) =>
      nn.relu6(lax.convGeneralDilated(x, k, [1, 1], "SAME", { featureGroupCount: C })),
    ),

  gemv: ({ x, W }) => [
    variant("matvec", [W, x], (w, x) => np.matvec(w, x)),
    variant("vecmat", [x, transposed(W, [1, 0])], (x, w) => np.vecmat(x, w)),
  ],

  layer_norm: ({ X, gain, bias }) => [
    variant("standardize", [X, gain, bias], (x, gain, bias) =>
      nn.standardize(x, -1, { epsilon: 1e-5 }).mul(gain).add(bias),
    ),
  ],

  matmul: ({ A, B }) => [
    variant("matmul", [A, B], (a, b) => np.matmul(a, b)),
    variant("matmul with Bᵀ stored", [A, transposed(B, [1, 0])], (a, b) => np.matmul(a, b.transpose())),
  ],

  max_pool: ({ X }) =>
    inBothLayouts("reduceWindow", [X], (x) =>
      lax.reduceWindow(x, (window) => np.max(window), [3, 3], [2, 2]),
    ),

  row_sum({ X }, { R, N }) {
    const piece = pieceLength(N);
    return [
      variant("sum", [X], (x) => x.sum(1)),
      variant("two sums, contiguous", [reshaped(X, R, N / piece, piece)], (x) => x.sum(2).sum(1)),
      variant("two sums, strided", [reshaped(X, R, piece, N / piece)], (x) => x.sum(1).sum(1)),
    ];
  },

  softmax: ({ X }) => [variant("softmax", [X], (x) => nn.softmax(x))],
};
