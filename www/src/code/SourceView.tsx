import { standardKeymap } from "@codemirror/commands";
import { EditorState } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { languageOf } from "./languages.js";
import { useCodeView } from "./use-code-view.js";

/** A kernel, read-only. Only the lines in sight are drawn, so a kernel of thousands of lines costs little. */
export function SourceView({ source, label }: { source: string; label: string }) {
  const { parent } = useCodeView(source, () => [
    languageOf(source),
    keymap.of(standardKeymap),
    EditorState.readOnly.of(true),
    EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
  ]);
  return <div class="code source" ref={parent} />;
}
