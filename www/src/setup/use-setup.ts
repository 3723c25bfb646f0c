// The draft, the examples that can replace it, and its analysis as the user types.

import { useEffect, useState } from "preact/hooks";
import { type Example, examples as fetchExamples, inspect, type Schedule } from "stormdrop";
import { isSlow } from "../device/facts.js";
import type { Device } from "../device/find-device.js";
import { messageOf } from "../format.js";
import type { Route } from "../route.js";
import type { Run } from "../run/run.js";
import { isSameSize } from "../size.js";
import { useStored } from "../storage/use-stored.js";
import { type Analysis, analyse, type Files } from "./analyse.js";
import { blankDraft, type Draft } from "./draft.js";
import { readLink } from "./link.js";
import { noFiles } from "./OwnData.js";
import { openFiles, type Recording } from "./open-files.js";
import { SOFTWARE_TRIALS, shrink } from "./shrink.js";
import { useDraft } from "./use-draft.js";

const FIRST_EXAMPLE = "matmul";
const USUAL_TRIALS = 300;
const TYPING_PAUSE_MS = 200;

export const methods = ["Search", "By hand"] as const;

export function useSetup(device: Device, route: Route) {
  const software = device.state === "ready" && isSlow(device.hardware);
  const { draft, setDraft, change, keep, show, forget, ...editing } = useDraft();
  const [files, setFiles, hasFiles] = useStored<Files>("template files", {});
  const [ownData, setOwnData] = useStored("workload data", noFiles);
  const [recording, setRecording, hasRecording] = useStored<Recording | undefined>("recording", undefined);
  /** Why a file or a link could not be opened. */
  const [unreadable, setUnreadable] = useState<string>();
  const [method, setMethod] = useStored<(typeof methods)[number]>("method", "Search");
  const [schedule, setSchedule] = useStored<Schedule | undefined>("schedule", undefined);
  const [examples, setExamples] = useState<Example[]>();
  const [analysis, setAnalysis] = useState<Analysis>({});
  /** The text for which smaller sizes are being worked out. */
  const [shrinking, setShrinking] = useState<string>();

  const isExample = (text: string) => examples?.some((example) => example.text === text);

  async function shrinkSizes(text: string) {
    setShrinking(text);
    // A text with a mistake keeps its sizes, and the analysis reports the mistake.
    const overrides = await shrink(text).catch(() => []);
    setDraft((old) => (old?.text === text ? { ...old, overrides } : old));
    setShrinking((latest) => (latest === text ? undefined : latest));
  }

  function replace(changes: Partial<Draft> & Pick<Draft, "text">, schedule?: Schedule) {
    show(changes);
    setSchedule(schedule);
    setRecording(undefined);
  }

  function open(text: string, textId?: string) {
    replace({ text, textId, overrides: [] });
    setOwnData(noFiles);
    setUnreadable(undefined);
    if (software) void shrinkSizes(text);
  }

  async function take(picked: File[]) {
    const { source, recording, files: named, refusals } = await openFiles(picked, draft?.text ?? "");
    if (source) open(source.text, keep(source.text, source.name));
    if (recording) setRecording(recording);
    if (Object.keys(named).length > 0) setFiles({ ...files, ...named });
    setUnreadable(refusals.join("\n"));
  }

  function deleteText() {
    if (!editing.own || !confirm(`Delete "${editing.own.label}" from this browser?`)) return;
    forget(editing.own);
    open(examples?.find(({ name }) => name === FIRST_EXAMPLE)?.text ?? "");
  }

  async function editByHand({ options, summary }: Run, schedule: Schedule) {
    const [text, named] = [String(options.workload), (options.files ?? {}) as Files];
    const written = (await inspect({ workload: text, files: named })).sizes;
    const sizes = Object.entries(summary.sizes).map(([name, value]) => ({
      name,
      value,
      replaces: written[name] ?? value,
    }));
    replace(
      { text, overrides: sizes.filter(({ value, replaces }) => !isSameSize(value, replaces)) },
      schedule,
    );
    setFiles({ ...files, ...named });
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

  // Any other text, as from a link or a run, joins the user's own.
  useEffect(() => {
    if (draft?.text && examples && !editing.own && !isExample(draft.text))
      change({ textId: keep(draft.text) });
  }, [draft?.text, editing.own, examples]);

  useEffect(() => {
    if (!draft || !hasFiles || shrinking === draft.text) return undefined;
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
  }, [draft?.text, draft?.overrides, files, hasFiles, shrinking]);

  return {
    draft: draft ?? blankDraft,
    /** The text and sizes are in place, though they may have a mistake. */
    settled: draft !== undefined && hasRecording && shrinking !== draft.text,
    files,
    ownData,
    setOwnData,
    ...editing,
    deleteText,
    trials: draft?.trials ?? (software && !recording ? SOFTWARE_TRIALS : USUAL_TRIALS),
    recording,
    closeRecording: () => setRecording(undefined),
    unreadable,
    openFiles: (picked: File[]) => take(picked).catch((error) => setUnreadable(messageOf(error))),
    method,
    setMethod,
    schedule,
    setSchedule,
    editByHand,
    software,
    examples: examples ?? [],
    analysis,
    change,
    open,
    shrinkSizes,
  };
}

export type Setup = ReturnType<typeof useSetup>;
