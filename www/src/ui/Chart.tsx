import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Size {
  width: number;
  height: number;
}

interface Props {
  title: string;
  hint?: string;
  /** What it shows, for those who cannot see it. */
  label: string;
  /** The items of its legend. */
  children?: ComponentChildren;
  draw(size: Size): Element;
  /** It is drawn again when one of these changes. */
  inputs: unknown[];
}

export function Chart({ title, hint, label, children, draw, inputs }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [size, setSize] = useState<Size>();

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setSize(entry?.contentRect));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (!size?.width) return;
    const drawing = draw({ width: size.width, height: size.height });
    drawing.setAttribute("aria-hidden", "true");
    frame.current?.replaceChildren(drawing);
  }, [size, ...inputs]);

  return (
    <figure class="chart">
      <figcaption>
        <span>
          <strong>{title}</strong> <span class="hint">{hint}</span>
        </span>
        {children && (
          <ul class="legend" aria-label="Legend">
            {children}
          </ul>
        )}
      </figcaption>
      <div class="plot" ref={frame} role="img" aria-label={label} />
    </figure>
  );
}
