import { useRef } from "preact/hooks";

export function FilePicker({ title, onPick }: { title: string; onPick(files: File[]): void }) {
  const input = useRef<HTMLInputElement>(null);
  function pick({ currentTarget }: { currentTarget: HTMLInputElement }) {
    onPick([...(currentTarget.files ?? [])]);
    // So that the same file can be picked again once it has been edited.
    currentTarget.value = "";
  }
  return (
    <>
      <button type="button" title={title} onClick={() => input.current?.click()}>
        Open…
      </button>
      <input ref={input} type="file" multiple hidden onChange={pick} />
    </>
  );
}
