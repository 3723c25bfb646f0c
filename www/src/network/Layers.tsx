import type { Summary, TaskReport } from "stormdrop";
import { count, percent, ratio, time, whole } from "../format.js";
import { sum } from "../statistics.js";
import { Scroller } from "../ui/Scroller.js";

interface Props {
  planned: Summary["tasks"];
  /** Empty before a tuning. */
  reports: TaskReport[];
  /** The number of the task that has its turn. */
  active: number | undefined;
}

/** A row for each task, in the network's order. Until times are known, shares are of the operations. */
export function Layers({ planned, reports, active }: Props) {
  const isTimed = reports.some(({ measured }) => measured);
  const rows = (isTimed ? reports : planned).map((task, at) => {
    const report = isTimed ? reports[at] : undefined;
    const layers = task.layers.length;
    const [before, after] = [report?.defaultSeconds ?? task.operations, report?.seconds ?? task.operations];
    return {
      task,
      report,
      number: at + 1,
      text: planned[at]?.text,
      before: layers * before,
      after: layers * after,
    };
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
            {rows.map(({ task, report, number, text, before, after }) => (
              <tr key={number} aria-current={number === active || undefined}>
                <th scope="row">
                  <details>
                    <summary>
                      {task.operators} <span class="hint">{task.signature.split("-> Y").at(-1)}</span>{" "}
                      {task.layers.length > 1 && (
                        <span class="tag">{count(task.layers.length, "layer")}</span>
                      )}
                    </summary>
                    <p class="hint">{task.layers.join(", ")}</p>
                    <samp>{text}</samp>
                  </details>
                </th>
                <td class="bars">
                  <span class="before" style={{ width: percent(before / longest) }} />
                  <span class="after" style={{ width: percent(after / longest) }} />
                </td>
                <td>{percent(after / all)}</td>
                {report && (
                  <>
                    <td
                      class={report.measured ? "" : "hint"}
                    >{`${report.measured ? "" : "≈\u00a0"}${time(before)}`}</td>
                    <td>{report.measured ? time(after) : "–"}</td>
                    <td>{report.measured ? ratio(before / after) : "–"}</td>
                    <td>{whole(report.trials)}</td>
                  </>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {isTimed && (
        <p class="hint">
          The grey bar is the time before. A row's times are for all its layers, each timed by itself; ≈ marks
          an estimate.
        </p>
      )}
    </div>
  );
}
