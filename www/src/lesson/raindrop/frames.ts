// A descent's moments, as the frames that a class steps through.

import type { Moment, Place } from "stormdrop/internal";
import { differences, keyOf } from "../recording.js";

export type Test = Extract<Moment, { type: "test" }>;

export interface Frame {
  stage: "start" | "look" | "measure" | "test" | "move" | "trapped";
  centre: Place;
  /** The earlier centres. */
  trail: Place[];
  /** Those of the centre that it has measured, or is about to. */
  neighbours: Place[];
  /** How many of them are new in this round. */
  fresh: number;
  /** Of each trial so far, by its place's key. */
  samples: Map<string, number[]>;
  /** The latest, until the raindrop looks around again. */
  test?: Test;
}

export function framesOf(moments: Moment[]): Frame[] {
  const frames: Frame[] = [];
  const tried: Place[] = [];
  let now: Frame = { stage: "start", centre: [], trail: [], neighbours: [], fresh: 0, samples: new Map() };
  const show = (changes: Partial<Frame>) => {
    now = { ...now, ...changes };
    frames.push(now);
  };
  const triedAround = (centre: Place) => tried.filter((place) => isAdjacent(place, centre));

  for (const [at, moment] of moments.entries()) {
    switch (moment.type) {
      case "trial":
        tried.push(moment.at);
        now = { ...now, samples: new Map(now.samples).set(keyOf(moment.at), moment.samples) };
        if (at === 0) show({ centre: moment.at });
        else if (moments[at + 1]?.type !== "trial") show({ stage: "measure" });
        break;
      case "neighbours":
        show({
          stage: "look",
          neighbours: [...now.neighbours, ...moment.next],
          fresh: moment.next.length,
          test: undefined,
        });
        break;
      case "test":
        show({ stage: "test", test: moment });
        if (moment.passed) {
          const centre = moment.challenger;
          show({ stage: "move", centre, trail: [...now.trail, now.centre], neighbours: triedAround(centre) });
        }
        break;
      case "trapped":
        show({ stage: "trapped", test: now.stage === "test" ? now.test : undefined });
        break;
    }
  }
  return frames;
}

function isAdjacent(a: Place, b: Place): boolean {
  const [axis = 0, ...others] = differences(a, b);
  return others.length === 0 && Math.abs((a[axis] ?? 0) - (b[axis] ?? 0)) === 1;
}
