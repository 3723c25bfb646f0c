import { useRef, useState } from "preact/hooks";
import { count, ratio, time } from "../../format.js";
import { Figure } from "../../ui/Figure.js";
import { Live, type TuneHere } from "./Live.js";

const KERNELS = 40;

/** Times kernels that are drawn at random. */
export function LiveKernels() {
  const [times, setTimes] = useState<number[]>([]);
  const seed = useRef(0);
  async function measure(tuneHere: TuneHere) {
    setTimes([]);
    await tuneHere({
      strategy: "random",
      trials: KERNELS,
      seed: ++seed.current,
      onTrial: ({ seconds }) => seconds && setTimes((earlier) => [...earlier, seconds]),
    });
  }
  const [fastest, slowest] = [Math.min(...times), Math.max(...times)];
  return (
    <Live action={`Time ${KERNELS} kernels`} measure={measure}>
      {times.length > 0 && (
        <div class="figures">
          <Figure label="Your fastest" value={time(fastest)}>
            of {count(times.length, "kernel")} with the same result
          </Figure>
          <Figure label="Your slowest" value={time(slowest)}>
            {ratio(slowest / fastest)} as long
          </Figure>
        </div>
      )}
    </Live>
  );
}
