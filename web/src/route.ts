// The place in the dashboard is the URL's fragment, such as #/sandboxes/ID/files?path=/tmp.
import { useEffect, useState } from "preact/hooks";

export interface Route {
  segments: string[];
  query: URLSearchParams;
}

export function href(segments: string[], query: Record<string, string> = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${segments.map(encodeURIComponent).join("/")}${search && "?"}${search}`;
}

export const go = (...segments: string[]) => location.assign(href(segments));

function decode(segment: string) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function currentRoute(): Route {
  const [path = "", ...search] = location.hash.slice(1).split("?");
  return {
    segments: path.split("/").filter(Boolean).map(decode),
    query: new URLSearchParams(search.join("?")),
  };
}

export function useRoute() {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = () => setRoute(currentRoute());
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
