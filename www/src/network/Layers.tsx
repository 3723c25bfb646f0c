import { count, percent, ratio, time, whole } from "../format.js";
import { sum } from "../statistics.js";
import { Scroller } from "../ui/Scroller.js";
import type { Task } from "./tasks.js";

interface Props {
  tasks: Task[];
  /** The hash of the task that has its turn. */
  active?: string;
}

/** A row for each task, in the network's order. Until times are known, shares are of the operations. */
export function Layers({ tasks, active }: Props) {
  const isTimed = tasks.some(({ times }) => times);
  const rows = tasks.map((task) => {
    const work = isTimed ? 0 : task.operations * task.layers.length;
    return { task, ...(task.times ?? { before: work, after: work }) };
  });
  const all = sum(rows.map(({ after }) => after)) || 1;
  const longest = Math.max(...rows.flatMap(({ before, after }) => [before, after]), Number.MIN_VALUE);
  if (rows.length === 0) return null;

  return (
    <div class="table layers">
      <Scroller label="Layers">
        <table>
          <thead>
            <tr>
              <th scope="col">Layers</th>
              <th scope="col" colSpan={2}>
                Share of the {isTimed ? "time" : "work"}
              </th>
              {isTimed &&
                ["Before", "After", "Gain", "Trials"].map((name) => (
                  <th key={name} scope="col">
                    {name}
                  </th>
                ))}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ task, before, after }, at) => (
              <tr key={at} aria-current={task.hash === active || undefined}>
                <th scope="row">
                  <details>
                    <summary>
                      {task.operators.replaceAll("com.microsoft.", "")}{" "}
                      <span class="hint">{task.signature.split("-> Y").at(-1)}</span>{" "}
                      {task.layers.length > 1 && (
                        <span class="tag">{count(task.layers.length, "layer")}</span>
                      )}
                    </summary>
                    <p class="hint">{task.layers.join(", ")}</p>
                    <samp>{task.text}</samp>
                  </details>
                </th>
                <td class="bars">
                  <span class="before" style={{ width: percent(before / longest) }} />
                  <span class="after" style={{ width: percent(after / longest) }} />
                </td>
                <td>{after > 0 || !isTimed ? percent(after / all) : "–"}</td>
                {isTimed && (
                  <>
                    <td>{task.times ? time(before) : "–"}</td>
                    <td>{task.times ? time(after) : "–"}</td>
                    <td>{task.times ? ratio(before / after) : "–"}</td>
                    <td>{whole(task.trials ?? 0)}</td>
                  </>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {isTimed && (
        <p class="hint">
          The grey bar is the time before. A row's times are for all its layers, each timed by itself. Shares
          are among the rows that have been measured.
        </p>
      )}
    </div>
  );
}
