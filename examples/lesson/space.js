// The kernels of the lesson's recordings, which `scripts/lesson.js` measures.

/** @typedef {import("stormdrop").Schedule} Schedule */

export const matmul = { workload: "matmul", sizes: { M: 128, N: 128, K: 128 } };

export const axes = {
  sketch: ["direct", "staged", "split"],
  "registers.C.i": [1, 2, 4, 8, 16, 32],
  "registers.C.j": [1, 2, 4, 8, 16, 32],
  "invocations.C.i": [1, 4, 16],
  "invocations.C.j": [1, 4, 16],
  "unroll.C.k": [1, 4],
};

/** The plainest kernel. It is a recording's first row, and so the default of a search. */
export const first = {
  sketch: "direct",
  "registers.C.i": 1,
  "registers.C.j": 1,
  "invocations.C.i": 4,
  "invocations.C.j": 4,
  "unroll.C.k": 1,
};

/** @type {Record<string, Schedule>} */
const sketches = {
  direct: { "stage.A": "none", "stage.B": "none", "split.C": 1 },
  staged: { "stage.A": "workgroup", "stage.B": "workgroup", "depth.C": 4, "prefetch.C": false, "split.C": 1 },
  split: { "stage.A": "none", "stage.B": "none", "split.C": 4 },
};

const fixed = {
  "serial.C.i": 1,
  "serial.C.j": 1,
  "sharers.C": 1,
  "strided.C": false,
};

/**
 * A row of a recording names a sketch, and leaves out the decisions that follow from the others.
 * @param {Schedule} row
 * @returns {Schedule}
 */
export function scheduleOf({ sketch, ...tiles }) {
  // A tensor is read in vectors where all four of their elements are used.
  const readsFour = (/** @type {string} */ along) => sketch === "staged" || Number(tiles[along]) >= 4;
  const vectors = { "vec4.A": readsFour("unroll.C.k"), "vec4.B": readsFour("registers.C.j") };
  return { ...fixed, ...sketches[String(sketch)], ...tiles, ...vectors };
}
