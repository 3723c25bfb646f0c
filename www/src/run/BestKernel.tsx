import { SourceView } from "../code/SourceView.js";
import { languages } from "../device/facts.js";
import { count } from "../format.js";
import type { Run } from "./run.js";

export function BestKernel({ run: { result, leader, hardware } }: { run: Run }) {
  const language = languages[hardware?.target ?? "webgpu"];
  const kernel = result ? { ...result.best, source: result.files[language.file] ?? "" } : leader;
  if (!kernel) return null;
  const { sketch, parameters, source } = kernel;
  const hasSource = hardware?.target !== "recording";
  return (
    <section class="card" aria-label="Best kernel">
      <div class="heading">
        <h2>
          {result ? "Best kernel" : "Best kernel so far"}{" "}
          {result?.best.verdict === "passed" && <span class="tag good">output checked</span>}
          {result?.best.verdict === "unchecked" && hasSource && <span class="tag caution">unchecked</span>}
        </h2>
        <span class="hint" hidden={!hasSource}>
          {count(source.trimEnd().split("\n").length, "line")} of {language.name}
        </span>
      </div>
      <div class="kernel">
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
        <div class="decisions" tabIndex={0}>
          <table>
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
        </div>
        {hasSource && <SourceView source={source} label="Kernel source" />}
      </div>
    </section>
  );
}
