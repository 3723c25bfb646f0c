import { useMemo, useRef } from "preact/hooks";
import { Scroller } from "../../ui/Scroller.js";

const NUMBER = /(\b\d+\b)/;
/** A line without its numbers. */
const formOf = (line: string) =>
  line
    .trim()
    .split(NUMBER)
    .filter((_, at) => at % 2 === 0)
    .join();

/** A loop nest, marked where it differs from the one before: the numbers that changed, and new lines. */
export function Loops({ text }: { text: string }) {
  const previous = useRef(text);
  const lines = useMemo(() => {
    const unmatched = previous.current.split("\n");
    previous.current = text;
    function marked(line: string) {
      const at = unmatched.findIndex((old) => formOf(old) === formOf(line));
      if (at < 0) return <mark>{line}</mark>;
      const old = unmatched.splice(at, 1).join().trim().split(NUMBER);
      return line
        .split(NUMBER)
        .map((part, at) => (at % 2 === 0 || part === old[at] ? part : <mark key={at}>{part}</mark>));
    }
    return text.split("\n").map((line, at) => (
      <code key={at} style={{ "--depth": line.search(/\S|$/) }}>
        {marked(line.trim())}
      </code>
    ));
  }, [text]);
  return (
    <div class="code loops">
      <Scroller label="Loop nest">{lines}</Scroller>
    </div>
  );
}
