// The draft, the examples that can replace it, and its analysis as the user types.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { type Example, examples as fetchExamples } from "stormdrop";
import { isSlow } from "../device/facts.js";
import type { Device } from "../device/find-device.js";
import { type Analysis, analyse, type Files } from "./analyse.js";
import { blankDraft, type Draft, loadDraft, saveDraft } from "./draft.js";
import { shrink } from "./shrink.js";

const FIRST_EXAMPLE = "matmul";
const TYPING_PAUSE_MS = 200;

export function useSetup(device: Device) {
  const software = device.state === "ready" && isSlow(device.hardware);
  const [draft, setDraft] = useState(loadDraft);
  const [files, setFiles] = useState<Files>({});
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

  function open(text: string) {
    change({ text, overrides: [] });
    if (software) void shrinkSizes(text);
  }

  useEffect(() => {
    fetchExamples().then(setExamples, (error) => setAnalysis({ error }));
  }, []);

  // A first visit waits for the device, on which the starting sizes depend.
  useEffect(() => {
    const first = examples?.find(({ name }) => name === FIRST_EXAMPLE);
    if (!draft && first && device.state !== "looking") open(first.text);
  }, [examples, device]);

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
    addFiles: (more: Files) => setFiles((old) => ({ ...old, ...more })),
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
