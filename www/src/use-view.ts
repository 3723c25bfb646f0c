// The view on show, which the address keeps.

import { useEffect, useState } from "preact/hooks";

export const views = { kernels: "Kernels", networks: "Networks" };

const current = (): keyof typeof views => (location.hash === "#networks" ? "networks" : "kernels");

export function useView() {
  const [view, setView] = useState(current);
  useEffect(() => {
    const follow = () => setView(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return view;
}
