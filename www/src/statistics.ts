export const sum = (values: readonly number[]) => values.reduce((all, value) => all + value, 0);

export const mean = (values: readonly number[]) => sum(values) / values.length;

/** Of an even number the engine takes the lower middle one, since disturbances only add time. */
export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? Number.NaN;
}

/** Of the mean. */
export function standardError(values: readonly number[]): number {
  const centre = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1) / values.length);
}

/** Spearman's. It is undefined where one side has no order. */
export function rankCorrelation(pairs: readonly (readonly [number, number])[]): number | undefined {
  const [xs, ys] = [centredRanks(pairs.map(([x]) => x)), centredRanks(pairs.map(([, y]) => y))];
  const dot = (a: number[], b: number[]) => sum(a.map((value, at) => value * (b[at] ?? 0)));
  const scale = Math.sqrt(dot(xs, xs) * dot(ys, ys));
  return scale > 0 ? dot(xs, ys) / scale : undefined;
}

/** Equal values share the mean of their ranks. */
function centredRanks(values: number[]): number[] {
  const spans = new Map<number, [first: number, last: number]>();
  for (const [at, value] of values.toSorted((a, b) => a - b).entries())
    spans.set(value, [spans.get(value)?.[0] ?? at, at]);
  return values.map((value) => mean(spans.get(value) ?? []) - (values.length - 1) / 2);
}
