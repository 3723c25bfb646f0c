// A size as the workload language writes it: `17`, or a range of lengths such as `1..=512`.

import type { Size } from "stormdrop";

export type Sizes = Record<string, Size>;

export const sizeText = (size: Size) => [size].flat().join("..=");

export const sizesText = (sizes: Sizes) =>
  Object.entries(sizes)
    .map(([name, size]) => `${name}\u00a0=\u00a0${sizeText(size)}`)
    .join(", ");

export const isSameSize = (a: Size | undefined, b: Size) => a !== undefined && sizeText(a) === sizeText(b);

/** Gives nothing for any other text, or where a number does not fit 32 bits. */
export function readSize(text: string): Size | undefined {
  const [, first, last = first] = /^\s*(-?\d+)\s*(?:\.\.=\s*(\d+)\s*)?$/.exec(text) ?? [];
  const [least, most] = [Number(first), Number(last)];
  if (!(-(2 ** 31) <= least && least <= most && most < 2 ** 31)) return undefined;
  return least === most ? least : [least, most];
}

/** The sizes that make a decoder's cache hold so many tokens. */
export const sizesOfContext = (context: number): Sizes => ({ past: [0, context - 1] });

/** Nothing, unless they are a decoder's. */
export const contextOf = ({ past }: Sizes) =>
  Array.isArray(past) && past[0] === 0 ? past[1] + 1 : undefined;
