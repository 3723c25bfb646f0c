// The chosen model, and what the engine makes of it at the chosen sizes.

import { useEffect, useState } from "preact/hooks";
import { inspect, ModelError, type Summary } from "stormdrop";
import { messageOf } from "../format.js";
import { bytesOf } from "../ui/files.js";

export interface Source {
  name: string;
  /** A built-in name, or the bytes of an ONNX file. */
  workload: string | Uint8Array;
  /** Its external data. */
  files: Record<string, Uint8Array>;
}

type Sizes = Record<string, number>;

const FIRST: Source = { name: "squeezenet1_1", workload: "squeezenet1_1", files: {} };
const isModel = (name: string) => /\.onnx$/i.test(name);
const TYPING_PAUSE_MS = 200;
/** The size that a dimension has until the user sets it: a text is seldom one token long. */
const usualSize = (name: string) => (/seq|len|token/i.test(name) ? 128 : 1);

/** Nothing is imported until it is wanted. `onDrop` is told of a model that is dropped anywhere on the page. */
export function useModel(isWanted: boolean, onDrop: () => void) {
  const [{ source, sizes }, setChoice] = useState<{ source: Source; sizes: Sizes }>({
    source: FIRST,
    sizes: {},
  });
  const [analysis, setAnalysis] = useState<{ summary?: Summary; error?: string }>({});

  useEffect(() => {
    if (!isWanted) return undefined;
    let current = true;
    async function analyse() {
      try {
        const summary = await inspect({ workload: source.workload, files: source.files, sizes });
        if (current) setAnalysis({ summary });
      } catch (error) {
        const unfixed =
          error instanceof ModelError ? error.dimensions.filter((name) => !Object.hasOwn(sizes, name)) : [];
        if (!current) return;
        if (unfixed.length === 0) return setAnalysis({ error: `${source.name}: ${messageOf(error)}` });
        setChoice({
          source,
          sizes: { ...sizes, ...Object.fromEntries(unfixed.map((name) => [name, usualSize(name)])) },
        });
      }
    }
    setAnalysis({});
    const timer = setTimeout(analyse, TYPING_PAUSE_MS);
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [source, sizes, isWanted]);

  const choose = (source: Source) => setChoice({ source, sizes: {} });

  async function read(picked: File[]) {
    const model = picked.find(({ name }) => isModel(name));
    if (!model) throw new Error("none of these files is an .onnx model");
    const others = picked
      .filter((file) => file !== model)
      .map(async (file) => [file.name, await bytesOf(file)]);
    const files = Object.fromEntries(await Promise.all(others));
    choose({ name: model.name.replace(/\.onnx$/i, ""), workload: await bytesOf(model), files });
  }

  const open = (picked: File[]) =>
    void read(picked).catch((error) => setAnalysis({ error: messageOf(error) }));

  useEffect(() => {
    const listening = new AbortController();
    const allow = (event: DragEvent) => event.dataTransfer?.types.includes("Files") && event.preventDefault();
    function drop(event: DragEvent) {
      const dropped = [...(event.dataTransfer?.files ?? [])];
      if (!dropped.some(({ name }) => isModel(name))) return;
      event.preventDefault();
      event.stopPropagation();
      open(dropped);
      onDrop();
    }
    addEventListener("dragover", allow, { signal: listening.signal });
    addEventListener("drop", drop, { signal: listening.signal, capture: true });
    return () => listening.abort();
  }, []);

  return {
    source,
    sizes: { ...analysis.summary?.sizes, ...sizes },
    ...analysis,
    choose,
    open,
    resize: (name: string, size: number) => setChoice({ source, sizes: { ...sizes, [name]: size } }),
  };
}

export type Model = ReturnType<typeof useModel>;
