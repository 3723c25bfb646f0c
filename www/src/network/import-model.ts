// What the engine makes of a model, at the user's sizes and usual ones for the rest.

import { inspect, ModelError, type Summary } from "stormdrop";
import { messageOf } from "../format.js";
import { type Sizes, sizesOfContext } from "../size.js";
import { loaded } from "../ui/files.js";
import type { Source } from "./model-files.js";

/** It has either a summary or an error. */
export interface Imported {
  sizes: Sizes;
  summary?: Summary;
  error?: string;
  missingFiles: string[];
}

/** Most models of images take the first, and those that halve it six times the second. */
const IMAGE_SIDES = [224, 256];
const TEXT_LENGTH = 128;
/** A model's table of positions may be too short for the first. */
const CONTEXTS = [2048, 1024, 512, 64];

export async function importModel(source: Source, given: Sizes): Promise<Imported> {
  const files = await loaded(source);
  const attempt = (sizes: Sizes) => inspect({ ...files, sizes }).catch((error: Error) => error);
  let sizes = given;
  let outcome = await attempt(sizes);
  const shapes = outcome instanceof ModelError ? outcome.shapes : [];
  const isDecoder = outcome instanceof ModelError && outcome.isDecoder;
  const guesses = isDecoder
    ? CONTEXTS.map(sizesOfContext)
    : IMAGE_SIDES.map((side) => usualSizes(shapes, side));
  for (const guess of guesses) {
    const tried = { ...guess, ...given };
    if (!(outcome instanceof Error) || Object.keys(tried).every((name) => tried[name] === sizes[name])) break;
    [sizes, outcome] = [tried, await attempt(tried)];
  }
  if (!(outcome instanceof Error))
    return { sizes: outcome.sizes, summary: outcome, missingFiles: outcome.missingFiles };
  const isGuess = Object.keys(sizes).length > Object.keys(given).length;
  return {
    sizes,
    error: `${source.name}: ${messageOf(outcome)}${isGuess ? "\nThe page guessed its dimensions, so check those below." : ""}`,
    missingFiles: outcome instanceof ModelError ? outcome.missingFiles : [],
  };
}

function usualSizes(shapes: ModelError["shapes"], side: number): Sizes {
  function usual(name: string, axis: number, rank: number) {
    if (/batch/i.test(name)) return 1;
    if (/seq|len|token/i.test(name)) return TEXT_LENGTH;
    if (/height|width/i.test(name)) return side;
    if (/chan/i.test(name)) return 3;
    if (axis === 0) return 1;
    return rank >= 4 ? side : TEXT_LENGTH;
  }
  const sizes = new Map<string, number>();
  for (const shape of shapes)
    for (const [axis, name] of shape.entries())
      if (name && !sizes.has(name)) sizes.set(name, usual(name, axis, shape.length));
  return Object.fromEntries(sizes);
}
