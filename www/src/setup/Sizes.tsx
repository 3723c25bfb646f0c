import { work } from "../format.js";
import { SizeField } from "../ui/SizeField.js";
import { stillApplying } from "./analyse.js";
import type { Override } from "./draft.js";
import { suitsSoftware } from "./shrink.js";
import type { Setup } from "./use-setup.js";

export function Sizes({ setup }: { setup: Setup }) {
  const { draft, analysis, software, change, shrinkSizes } = setup;
  const { written, actual } = analysis;
  if (!written || written.kind === "recording") return null;

  const overrides = stillApplying(draft.overrides, written);
  const sizes = Object.entries(written.sizes);
  const shown = (name: string) => overrides.find((size) => size.name === name)?.value ?? actual?.sizes[name];
  const override = (size: Override) =>
    change({ overrides: [...overrides.filter(({ name }) => name !== size.name), size] });

  return (
    <section aria-label="Sizes">
      <div class="heading">
        <h2>Sizes</h2>
        {actual?.kind === "workload" && <span class="hint">{work(actual.operations)} a run</span>}
      </div>
      <div class="sizes">
        {sizes.map(([name, value]) => (
          <SizeField
            key={name}
            label={name}
            value={shown(name) ?? value}
            onChange={(chosen) => override({ name, value: chosen, replaces: value })}
          />
        ))}
      </div>
      {sizes.length === 0 && (
        <p class="hint">Name sizes in the text, as in size N = 256, to set them here.</p>
      )}
      {overrides.length > 0 && (
        <p class="hint">
          These replace the text's sizes{written.kind === "workload" && ` (${work(written.operations)})`}.{" "}
          <button type="button" class="link" onClick={() => change({ overrides: [] })}>
            Restore full sizes
          </button>
        </p>
      )}
      {software && actual && !suitsSoftware(actual) && (
        <p class="hint">
          This much work is slow to tune in software.{" "}
          {sizes.length > 0 && (
            <button type="button" class="link" onClick={() => shrinkSizes(draft.text)}>
              Use smaller sizes
            </button>
          )}
        </p>
      )}
    </section>
  );
}
