// What the user has typed and chosen, kept across reloads.

import type { Size, Strategy } from "stormdrop";
import { loadTexts, newText, saveText } from "./own-texts.js";

/** An override lapses when the text stops giving the size the value that it `replaces`. */
export interface Override {
  name: string;
  value: Size;
  replaces: Size;
}

export interface Draft {
  text: string;
  /** Of the user's own text that this is. */
  textId?: string;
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
    const { ownText, ...stored }: Draft & { ownText?: string } = JSON.parse(localStorage.getItem(KEY) ?? "");
    if (!isSound(stored)) return undefined;
    // Version 1 of the storage has the user's one text in the draft, where it stays until it is saved by itself.
    const isMoved = typeof ownText !== "string" || saveText(newText(ownText, loadTexts()));
    return {
      ...stored,
      ...(!isMoved && { ownText }),
      learns: stored.learns !== false,
      winograd: stored.winograd === true,
    };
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

function isSound({ text, overrides, trials = 0, strategy, seed }: Draft): boolean {
  return (
    typeof text === "string" &&
    [trials, seed, ...overrides.flatMap(({ value }) => value)].every(Number.isInteger) &&
    Object.hasOwn(strategyNames, strategy)
  );
}
