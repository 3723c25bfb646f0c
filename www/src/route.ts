// The view on show, which the address keeps: #view/page?query.

import { useEffect, useState } from "preact/hooks";

export const views = {
  learn: "Learn",
  tune: "Tune",
  networks: "Networks",
  agents: "Agents",
  history: "History",
};

export interface Route {
  view: keyof typeof views;
  page: string;
  query: string;
}

function current(): Route {
  const [, view = "", page = "", query = ""] = /^#(\w*)\/?(\w*)\??(.*)/s.exec(location.hash) ?? [];
  return { view: Object.hasOwn(views, view) ? (view as Route["view"]) : "tune", page, query };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => setRoute(current());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  useEffect(() => {
    document.title = `${views[route.view]} · Stormdrop`;
  }, [route.view]);
  return route;
}
