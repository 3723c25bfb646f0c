// How a run is spoken of.

import { count } from "../format.js";
import { strategyNames } from "../setup/draft.js";
import { sizesText } from "../size.js";
import { isByHand, isNetwork, type Job, type Run } from "./run.js";

export const sizesOf = ({ summary }: Job) => sizesText(summary.sizes);

export function methodOf(job: Job): string {
  if (isNetwork(job)) return "Whole network";
  if (isByHand(job)) return "By hand";
  return job.options.strategy ? strategyNames[job.options.strategy] : "Imported";
}

export function settingsOf(run: Run): string {
  const { options, hardware, teachers = [] } = run;
  const device = hardware && hardware.name + (hardware.emulated ? ", emulated" : "");
  const seed = options.strategy && `seed\u00a0${options.seed}`;
  const prior = teachers.length > 0 && `learnt from ${count(teachers.length, "earlier run")}`;
  return [sizesOf(run), device, methodOf(run), seed, prior].filter(Boolean).join(" · ");
}

/** A kernel that was made by hand is the result, however fast the default is. */
export const winnerLabel = (job: Job) => (isByHand(job) ? "Your kernel" : "Best kernel");
