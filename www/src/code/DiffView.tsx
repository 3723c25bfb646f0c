import { standardKeymap } from "@codemirror/commands";
import { unifiedMergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { languageOf } from "./languages.js";
import { useCodeView } from "./use-code-view.js";

/** Two long kernels that share little get a rougher diff after this. */
const PATIENCE_MS = 300;

/** `before` is read once, so another needs another key. */
export function DiffView({ before, after }: { before: string; after: string }) {
  const { parent } = useCodeView(after, () => [
    languageOf(after),
    keymap.of(standardKeymap),
    unifiedMergeView({
      original: before,
      mergeControls: false,
      gutter: false,
      diffConfig: { timeout: PATIENCE_MS },
    }),
    EditorState.readOnly.of(true),
    EditorView.contentAttributes.of({ "aria-label": "Difference", tabindex: "0" }),
  ]);
  return <div class="code source diff" ref={parent} />;
}
