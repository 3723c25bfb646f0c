import { useEffect, useState } from "preact/hooks";
import { Slider } from "../ui/Slider.js";

const FRAME_MS = 1100;

/** The position among the frames of a search, which returns to the first for a new search. */
export function usePlayer<T>(frames: readonly T[] | undefined) {
  const [position, setPosition] = useState({ frames, at: 0 });
  const at = position.frames === frames ? position.at : 0;
  return {
    frame: frames?.[at],
    at,
    length: frames?.length ?? 0,
    go: (at: number) => setPosition({ frames, at }),
  };
}

export function Player({
  label,
  player: { at, length, go },
}: {
  label: string;
  player: ReturnType<typeof usePlayer>;
}) {
  const [wantsPlay, setWantsPlay] = useState(false);
  const isLast = at >= length - 1;
  useEffect(() => {
    if (isLast) setWantsPlay(false);
    const timer = wantsPlay && !isLast ? setTimeout(() => go(at + 1), FRAME_MS) : undefined;
    return () => clearTimeout(timer);
  }, [wantsPlay, at, length]);

  // These stay enabled at the ends, where a disabled button would drop the keyboard's focus.
  return (
    <>
      <div class="player">
        <button type="button" aria-disabled={at === 0} onClick={() => go(Math.max(0, at - 1))}>
          Back
        </button>
        <button type="button" class="primary" aria-disabled={isLast} onClick={() => isLast || go(at + 1)}>
          Step
        </button>
        <button type="button" aria-disabled={isLast} onClick={() => setWantsPlay(!wantsPlay && !isLast)}>
          {wantsPlay ? "Pause" : "Play"}
        </button>
      </div>
      <Slider
        label={label}
        values={Array.from({ length }, (_, at) => at)}
        value={at}
        show={(at) => `${at + 1} of ${Math.max(1, length)}`}
        onChange={go}
      />
    </>
  );
}
