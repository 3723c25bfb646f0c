// What the user has typed and chosen, kept across reloads.

import type { Strategy } from "stormdrop";

/** An override lapses when the text stops giving the size the value that it `replaces`. */
export interface Override {
  name: string;
  value: number;
  replaces: number;
}

export interface Draft {
  text: string;
  /** The last text that the user edited, which picking an example must not destroy. */
  ownText?: string;
  overrides: Override[];
  /** Absent until the user sets it, so that it can follow the device. */
  trials?: number;
  strategy: Strategy;
  seed: number;
  /** Whether a run takes the earlier ones as its prior. */
  learns: boolean;
  winograd: boolean;
}

export const strategyNames: Record<Strategy, string> = {
  stormdrop: "Storm and raindrop in turns",
  dpansor: "Storm, then raindrop",
  ansor: "Storm only",
  droplet: "Raindrop only",
  annealing: "Simulated annealing",
  genetic: "Genetic algorithm",
  random: "Random",
  grid: "Every point in order",
};

export const blankDraft: Draft = {
  text: "",
  overrides: [],
  strategy: "stormdrop",
  seed: 1,
  learns: true,
  winograd: false,
};

/** Each format has a key of its own, so no release misreads or overwrites another's. */
const KEY = "stormdrop.draft.v1";

export function loadDraft(): Draft | undefined {
  try {
    const stored: Draft = JSON.parse(localStorage.getItem(KEY) ?? "");
    return isSound(stored)
      ? { ...stored, learns: stored.learns !== false, winograd: stored.winograd === true }
      : undefined;
  } catch {
    return undefined;
  }
}

/** Returns whether the browser stored it. */
export function saveDraft(draft: Draft): boolean {
  try {
    localStorage.setItem(KEY, JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}

function isSound({ text, ownText = "", overrides, trials = 0, strategy, seed }: Draft): boolean {
  return (
    [text, ownText].every((value) => typeof value === "string") &&
    [trials, seed, ...overrides.map(({ value }) => value)].every(Number.isInteger) &&
    Object.hasOwn(strategyNames, strategy)
  );
}
