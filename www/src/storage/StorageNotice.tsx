import { useEffect, useState } from "preact/hooks";
import { Notice } from "../ui/Notice.js";
import { failures } from "./attempt.js";

export function StorageNotice() {
  const [cause, setCause] = useState<string>();
  useEffect(() => {
    const show = () => setCause(failures.latest);
    failures.addEventListener("failure", show);
    show();
    return () => failures.removeEventListener("failure", show);
  }, []);
  if (cause === undefined) return null;
  return (
    <Notice tone="caution" title="The browser's storage is full or turned off.">
      Runs go on, but last only until this page closes, so download what you want to keep.
      <samp>{cause}</samp>
    </Notice>
  );
}
