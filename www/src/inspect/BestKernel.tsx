import { SourceView } from "../code/SourceView.js";
import { languages } from "../device/facts.js";
import { count } from "../format.js";
import { hasSource, type Run } from "../run/run.js";
import { Scroller } from "../ui/Scroller.js";
import type { OnEdit } from "./Inspector.js";

export function BestKernel({ run, onEdit }: { run: Run; onEdit: OnEdit }) {
  const { result, leader, hardware, options } = run;
  const language = languages[hardware?.target ?? "webgpu"];
  const kernel = result ? { ...result.best, source: result.files[language.file] ?? "" } : leader;
  if (!kernel) return <p class="hint">No kernel has worked yet.</p>;
  const { sketch, parameters, source } = kernel;
  const verdict = hasSource(run) && result?.best.verdict;
  return (
    <section class="stack" aria-label="Best kernel">
      <div class="heading">
        <h2>
          {options.schedule && result
            ? "Your kernel"
            : `Best kernel${result || run.imported ? "" : " so far"}`}{" "}
          {verdict === "passed" && <span class="tag good">output checked</span>}
          {verdict === "unchecked" && <span class="tag caution">unchecked</span>}
        </h2>
        {hasSource(run) && (
          <div class="actions">
            <span class="hint">
              {count(source.trimEnd().split("\n").length, "line")} of {language.name}
            </span>
            <button type="button" onClick={() => onEdit(run, parameters)}>
              Edit by hand
            </button>
          </div>
        )}
      </div>
      <div class="kernel">
        <Scroller label="Its decisions">
          <table class="decisions">
            <caption>
              <strong>Decisions</strong>
              <span class="hint">{sketch}</span>
            </caption>
            <tbody>
              {Object.entries(parameters).map(([name, value]) => (
                <tr key={name}>
                  <th scope="row">{name}</th>
                  <td>{String(value)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </Scroller>
        {hasSource(run) && <SourceView source={source} label="Kernel source" />}
      </div>
    </section>
  );
}
