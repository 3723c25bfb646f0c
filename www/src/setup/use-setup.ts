// The draft, the examples that can replace it, and its analysis as the user types.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Example, examples as fetchExamples, inspect, type Schedule } from "stormdrop";
import { isSlow } from "../device/facts.js";
import type { Device } from "../device/find-device.js";
import { messageOf } from "../format.js";
import type { Route } from "../route.js";
import type { Run } from "../run/run.js";
import { type Analysis, analyse, type Files } from "./analyse.js";
import { blankDraft, type Draft, loadDraft, saveDraft } from "./draft.js";
import { readLink } from "./link.js";
import { noFiles } from "./OwnData.js";
import { openFiles, type Recording } from "./open-files.js";
import { SOFTWARE_TRIALS, shrink } from "./shrink.js";

const FIRST_EXAMPLE = "matmul";
const USUAL_TRIALS = 300;
const TYPING_PAUSE_MS = 200;

export const methods = ["Search", "By hand"] as const;

export function useSetup(device: Device, route: Route) {
  const software = device.state === "ready" && isSlow(device.hardware);
  const [draft, setDraft] = useState(loadDraft);
  const [files, setFiles] = useState<Files>({});
  const [own, setOwn] = useState(noFiles);
  const [recording, setRecording] = useState<Recording>();
  /** Why a file or a link could not be opened. */
  const [unreadable, setUnreadable] = useState<string>();
  const [method, setMethod] = useState<(typeof methods)[number]>("Search");
  const [schedule, setSchedule] = useState<Schedule>();
  const [saved, setSaved] = useState(true);
  const [examples, setExamples] = useState<Example[]>();
  const [analysis, setAnalysis] = useState<Analysis>({});
  /** The text for which smaller sizes are being worked out. */
  const [shrinking, setShrinking] = useState<string>();

  const change = (changes: Partial<Draft>) => setDraft((old) => ({ ...(old ?? blankDraft), ...changes }));

  async function shrinkSizes(text: string) {
    setShrinking(text);
    // A text with a mistake keeps its sizes, and the analysis reports the mistake.
    const overrides = await shrink(text).catch(() => []);
    setDraft((old) => (old?.text === text ? { ...old, overrides } : old));
    setShrinking((latest) => (latest === text ? undefined : latest));
  }

  function replace(changes: Partial<Draft>, schedule?: Schedule) {
    change(changes);
    setSchedule(schedule);
    setRecording(undefined);
  }

  function open(text: string) {
    replace({ text, overrides: [] });
    setOwn(noFiles);
    setUnreadable(undefined);
    if (software) void shrinkSizes(text);
  }

  async function take(picked: File[]) {
    const opened = await openFiles(picked);
    if (opened.text !== undefined) open(opened.text);
    setUnreadable(undefined);
    setRecording(opened.recording);
    setFiles((old) => ({ ...old, ...opened.files }));
  }

  async function editByHand({ options, summary }: Run, schedule: Schedule) {
    const [text, named] = [String(options.workload), (options.files ?? {}) as Files];
    const written = (await inspect({ workload: text, files: named })).sizes;
    const sizes = Object.entries(summary.sizes).map(([name, value]) => ({
      name,
      value,
      replaces: written[name] ?? value,
    }));
    replace({ text, overrides: sizes.filter(({ value, replaces }) => value !== replaces) }, schedule);
    setFiles((old) => ({ ...old, ...named }));
    setMethod("By hand");
  }

  useEffect(() => {
    fetchExamples().then(setExamples, (error) => setAnalysis({ error }));
  }, []);

  const link = route.view === "tune" ? route.query : "";
  useEffect(() => {
    if (!link || !examples) return;
    setUnreadable(undefined);
    readLink(link, examples)
      .then(replace, (error) => setUnreadable(`This link cannot be opened: ${messageOf(error)}`))
      // A reload should not undo later edits.
      .then(() => location.replace("#tune"));
  }, [link, examples]);

  // A first visit waits for the device, on which the starting sizes depend.
  useEffect(() => {
    const first = examples?.find(({ name }) => name === FIRST_EXAMPLE);
    if (!draft && !link && first && device.state !== "looking") {
      change({ text: first.text });
      if (software) void shrinkSizes(first.text);
    }
  }, [examples, device, link]);

  useLayoutEffect(() => {
    if (draft) setSaved(saveDraft(draft));
  }, [draft]);

  useEffect(() => {
    if (!draft || shrinking === draft.text) return undefined;
    let current = true;
    const timer = setTimeout(async () => {
      const fresh = await analyse(draft, files);
      // While the text is broken the size fields stay as they were, so that the form does not jump.
      if (current) setAnalysis((old) => ({ ...fresh, written: fresh.written ?? old.written }));
    }, TYPING_PAUSE_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [draft?.text, draft?.overrides, files, shrinking]);

  return {
    draft: draft ?? blankDraft,
    /** The text and sizes are in place, though they may have a mistake. */
    settled: draft !== undefined && shrinking !== draft.text,
    files,
    own,
    setOwn,
    trials: draft?.trials ?? (software && !recording ? SOFTWARE_TRIALS : USUAL_TRIALS),
    recording,
    closeRecording: () => setRecording(undefined),
    unreadable,
    openFiles: (picked: File[]) =>
      take(picked).catch((error) => setUnreadable(`${picked[0]?.name}: ${messageOf(error)}`)),
    method,
    setMethod,
    schedule,
    setSchedule,
    editByHand,
    saved,
    software,
    examples: examples ?? [],
    analysis,
    change,
    open,
    shrinkSizes,
  };
}

export type Setup = ReturnType<typeof useSetup>;
