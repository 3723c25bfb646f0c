// The chosen model, with the user's sizes and data for it.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Size } from "stormdrop";
import { messageOf } from "../format.js";
import { noFiles } from "../setup/OwnData.js";
import { type Sizes, sizesOfContext } from "../size.js";
import { useStored } from "../storage/use-stored.js";
import { filesIn } from "../ui/files.js";
import { type Imported, importModel } from "./import-model.js";
import { isModel, openModel, type Source } from "./model-files.js";

const FIRST: Source = { name: "squeezenet1_1", workload: "squeezenet1_1", files: {} };
const TYPING_PAUSE_MS = 200;

/** Nothing is imported until it is wanted. `onDrop` is told of a model that is dropped anywhere on the page. */
export function useModel(isWanted: boolean, onDrop: () => void) {
  const [source, setSource, hasSource] = useStored("model", FIRST);
  const [given, setGiven, hasSizes] = useStored<Sizes>("model sizes", {});
  const [ownData, setOwnData] = useStored("model data", noFiles);
  const [imported, setImported] = useState<Imported & { source: Source; given: Sizes }>();
  /** Why the last files could not be opened. */
  const [unreadable, setUnreadable] = useState<string>();
  const [isOpening, setOpening] = useState(false);

  const isCurrent = imported?.source === source && imported.given === given;
  useEffect(() => {
    if (!isWanted || !hasSource || !hasSizes || isCurrent) return undefined;
    let isAwaited = true;
    const timer = setTimeout(async () => {
      const fresh = await importModel(source, given).catch((error) => ({
        sizes: given,
        missingFiles: [],
        error: messageOf(error),
      }));
      if (isAwaited) setImported({ ...fresh, source, given });
    }, TYPING_PAUSE_MS);
    return () => {
      isAwaited = false;
      clearTimeout(timer);
    };
  }, [source, given, isWanted, hasSource, hasSizes]);

  function choose(chosen: Source) {
    if (chosen.workload !== source.workload) {
      setGiven({});
      setOwnData(noFiles);
    }
    setSource(chosen);
    setUnreadable(undefined);
  }

  async function open(picked: File[] | Promise<File[]>) {
    setOpening(true);
    try {
      choose(await openModel(await picked, source));
    } catch (error) {
      setUnreadable(messageOf(error));
    }
    setOpening(false);
  }

  const latest = useRef({ open, isWanted });
  latest.current = { open, isWanted };
  useEffect(() => {
    const listening = new AbortController();
    const allow = (event: DragEvent) => event.dataTransfer?.types.includes("Files") && event.preventDefault();
    function drop(event: DragEvent) {
      // Or the browser would leave the page for the file.
      allow(event);
      const { files = [], items = [] } = event.dataTransfer ?? {};
      const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
      const hasFolder = entries.some(({ isDirectory }) => isDirectory);
      if (files.length === 0 || !(latest.current.isWanted || hasFolder || [...files].some(isModel))) return;
      event.stopPropagation();
      void latest.current.open(
        hasFolder ? Promise.all(entries.map(filesIn)).then((all) => all.flat()) : [...files],
      );
      onDrop();
    }
    addEventListener("dragover", allow, { signal: listening.signal });
    addEventListener("drop", drop, { signal: listening.signal, capture: true });
    return () => listening.abort();
  }, []);

  const settled = isCurrent && !isOpening ? imported : undefined;
  // The fields stay while new sizes are being tried.
  const sizes = imported?.source.workload === source.workload ? { ...imported.sizes, ...given } : given;
  return {
    source,
    sizes,
    summary: settled?.summary,
    error: settled?.error,
    missingFiles: settled?.missingFiles ?? [],
    unreadable,
    ownData,
    setOwnData,
    choose,
    open,
    setContext: (context: number) => setGiven(sizesOfContext(context)),
    resize: (name: string, size: Size) => setGiven({ ...sizes, [name]: size }),
  };
}

export type Model = ReturnType<typeof useModel>;
