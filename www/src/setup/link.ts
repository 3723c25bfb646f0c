// A run's settings as a link. It never holds an agent's address, and opening it only fills in the form.

import { type Example, inspect, type Strategy } from "stormdrop";
import { readSize, sizeText } from "../size.js";
import { type Draft, strategyNames } from "./draft.js";

const VERSION = 1;

export function linkTo(
  { text, overrides, strategy, seed, winograd }: Draft,
  trials: number,
  examples: Example[],
): string {
  const example = examples.find((example) => example.text === text);
  const query = new URLSearchParams([
    ["v", String(VERSION)],
    example ? ["example", example.name] : ["text", text],
    ...overrides.map(({ name, value }) => [`size.${name}`, sizeText(value)]),
    ["strategy", strategy],
    ["trials", String(trials)],
    ["seed", String(seed)],
    ...(winograd ? [["winograd", "1"]] : []),
  ]);
  return `${location.origin}${location.pathname}#tune?${query}`;
}

/** Rejects with the cause where the link is damaged. */
export async function readLink(
  link: string,
  examples: Example[],
): Promise<Partial<Draft> & Pick<Draft, "text">> {
  const query = new URLSearchParams(link);
  function whole(name: string, least: number) {
    const given = query.get(name);
    if (given === null) return undefined;
    if (/^-?\d{1,10}$/.test(given) && least <= +given && +given < 2 ** 31) return +given;
    throw new Error(`its ${name}, "${given}", is not a whole number in range`);
  }
  if ((whole("v", 1) ?? VERSION) > VERSION) throw new Error("it was made by a later Stormdrop");

  const name = query.get("example");
  const text = query.get("text") ?? examples.find((example) => example.name === name)?.text;
  if (text === undefined) throw new Error(name ? `there is no example "${name}"` : "it names no workload");
  const strategy = query.get("strategy") ?? "stormdrop";
  if (!Object.hasOwn(strategyNames, strategy)) throw new Error(`there is no strategy "${strategy}"`);

  const sized = [...query.keys()].filter((key) => key.startsWith("size."));
  const written = sized.length > 0 ? (await inspect({ workload: text })).sizes : {};
  const overrides = sized.map((key) => {
    const name = key.slice("size.".length);
    if (!Object.hasOwn(written, name)) throw new Error(`its workload has no size "${name}"`);
    const value = readSize(query.get(key) ?? "");
    if (value === undefined)
      throw new Error(
        `its ${key}, "${query.get(key)}", is not a whole number in range, or two as in 1..=512`,
      );
    return { name, value, replaces: written[name] ?? 0 };
  });
  return {
    text,
    overrides,
    strategy: strategy as Strategy,
    trials: whole("trials", 1),
    seed: whole("seed", 0) ?? 1,
    winograd: query.get("winograd") === "1",
  };
}
