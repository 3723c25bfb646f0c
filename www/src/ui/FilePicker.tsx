import { useRef } from "preact/hooks";

interface Props {
  label?: string;
  title: string;
  onPick(files: File[]): void;
}

export function FilePicker({ label = "Open…", title, onPick }: Props) {
  const input = useRef<HTMLInputElement>(null);
  function pick({ currentTarget }: { currentTarget: HTMLInputElement }) {
    onPick([...(currentTarget.files ?? [])]);
    // So that the same file can be picked again once it has been edited.
    currentTarget.value = "";
  }
  return (
    <>
      <button type="button" title={title} onClick={() => input.current?.click()}>
        {label}
      </button>
      <input ref={input} type="file" multiple hidden onChange={pick} />
    </>
  );
}
