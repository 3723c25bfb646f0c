// The benchmark's results as Markdown.

/**
 * @typedef {import("./page/race.js").Outcome} Outcome
 *
 * @typedef {object} Row
 * @property {string} workload
 * @property {Record<string, number>} sizes
 * @property {Omit<import("./tuning.js").Tuned, "scripts">} [tuning]
 * @property {Outcome[]} outcomes
 *
 * @typedef {object} Results
 * @property {{ name: string, software: boolean }} adapter
 * @property {string} processor
 * @property {Record<string, string>} versions
 * @property {number} seed
 * @property {Row[]} rows
 */

export const TUNED = "Stormdrop";
export const UNTUNED = "Untuned";
/** The tuned kernel, with its inputs and its output copied in every run. */
export const COPYING = "With copies";
/** A lead counts as no more than this in the capped mean. */
const CAP = 4;
const PEERS = ["onnxruntime-web", "TensorFlow.js", "jax-js"];
const CONTENDERS = [...PEERS, UNTUNED, TUNED, COPYING];

/** @param {Results} results */
export function markdown({ adapter, processor, versions, seed, rows }) {
  const kind = adapter.software
    ? "a **software adapter**, whose times say nothing about a GPU"
    : "real hardware";
  const software = Object.entries(versions).map((entry) => entry.join(" "));
  const paragraphs = [
    `Measured on ${adapter.name}, ${kind}, with ${processor}. ${software.join(", ")}. Seed ${seed}.`,
    "Times are medians in ms, ± half the interquartile range. The speed-up is over the fastest peer.",
    table(
      ["Workload", ...CONTENDERS, "Speed-up", "Trials", "Tuning, s", "A trial, s"],
      rows.map((row) => [
        row.workload,
        ...CONTENDERS.map((name) => timeCell(row, name)),
        ...tuningCells(row),
      ]),
      "--:",
    ),
    ...geometricMean(rows),
    "Each peer's fastest variant, with its dispatches a run:",
    table(
      ["Workload", "Sizes", ...PEERS],
      rows.map((row) => [
        row.workload,
        Object.entries(row.sizes)
          .map((size) => size.join("="))
          .join(" "),
        ...PEERS.map((name) => fastest(row, name)).map((best) =>
          best ? `${best.variant}: ${best.dispatches}` : "failed",
        ),
      ]),
      "---",
    ),
    ...failuresOf(rows),
  ];
  return `${paragraphs.join("\n\n")}\n`;
}

/** @param {Row[]} rows */
export function networksMarkdown(rows) {
  const cells = rows.map((row) => [
    row.workload,
    fastest(row, ...PEERS)?.variant ?? "–",
    ...["onnxruntime-web", TUNED].map((name) => timeCell(row, name)),
    ...tuningCells(row),
  ]);
  const header = [
    "Model",
    "Its fastest build",
    "onnxruntime-web",
    TUNED,
    "Speed-up",
    "Trials",
    "Tuning, s",
    "A trial, s",
  ];
  return [table(header, cells, "--:"), ...geometricMean(rows), ...failuresOf(rows)].join("\n\n");
}

/** @param {Row[]} rows */
function failuresOf(rows) {
  const failures = rows.flatMap(({ workload, outcomes }) =>
    outcomes
      .filter(({ failure }) => failure !== undefined)
      .map(
        ({ contender, variant, failure }) =>
          `- ${workload}, ${contender}, ${variant}: ${failure?.split("\n")[0]}`,
      ),
  );
  return failures.length > 0 ? ["Variants that failed:", failures.join("\n")] : ["No variant failed."];
}

/**
 * One line, for showing progress.
 * @param {Row} row
 */
export function summary(row) {
  return `${row.workload}: ${CONTENDERS.map((name) => `${name} ${timeCell(row, name)}`).join(", ")}`;
}

/** @param {Row[]} rows */
function geometricMean(rows) {
  return [TUNED, COPYING].flatMap((contender) => {
    const ratios = rows.flatMap((row) => speedUp(row, contender) ?? []);
    const [whole, capped] = [Infinity, CAP].map((cap) =>
      Math.exp(
        ratios.reduce((total, ratio) => total + Math.log(Math.min(ratio, cap)), 0) / ratios.length,
      ).toFixed(2),
    );
    const line = `${contender}: the geometric mean is **${whole}×**, or ${capped}× with each capped at ${CAP}, over ${ratios.length} of ${rows.length}.`;
    return ratios.length > 0 ? line : [];
  });
}

/**
 * @param {Row} row
 * @param {string} contender
 */
function timeCell(row, contender) {
  const best = fastest(row, contender);
  if (!best) return row.outcomes.some((outcome) => outcome.contender === contender) ? "failed" : "–";
  const spread = (quantile(best, 0.75) - quantile(best, 0.25)) / 2 / median(best);
  return `${Number((median(best) * 1000).toPrecision(3))} ±${Math.round(spread * 100)}%`;
}

/** @param {Row} row */
function tuningCells(row) {
  if (!row.tuning) return ["–", "–", "–", "–"];
  const { trials, seconds } = row.tuning;
  const ratio = speedUp(row);
  const each = trials > 0 ? (seconds / trials).toFixed(2) : "–";
  return [ratio ? `${ratio.toFixed(2)}×` : "–", String(trials), seconds.toFixed(0), each];
}

/** @param {Row} row */
function speedUp(row, contender = TUNED) {
  const [peer, ours] = [fastest(row, ...PEERS), fastest(row, contender)];
  return peer && ours && median(peer) / median(ours);
}

/**
 * @param {Row} row
 * @param {...string} contenders
 */
function fastest({ outcomes }, ...contenders) {
  return outcomes
    .filter(
      ({ contender, failure, seconds }) =>
        contenders.includes(contender) && failure === undefined && seconds.length > 0,
    )
    .sort((a, b) => median(a) - median(b))[0];
}

/** @param {Outcome} outcome */
function median(outcome) {
  return quantile(outcome, 0.5);
}

/**
 * @param {Outcome} outcome
 * @param {number} share
 */
function quantile({ seconds }, share) {
  const position = share * (seconds.length - 1);
  const [below = Number.NaN, above = below] = seconds.toSorted((a, b) => a - b).slice(Math.floor(position));
  return below + (above - below) * (position % 1);
}

/**
 * @param {string[]} header
 * @param {string[][]} rows
 * @param {string} alignment Of every column but the first.
 */
function table(header, rows, alignment) {
  const rule = header.map((_, column) => (column === 0 ? "---" : alignment));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
