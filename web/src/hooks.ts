import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Caller } from "./api/types";

export const CallerContext = createContext<Caller | null>(null);

export function useRights() {
  const caller = useContext(CallerContext);
  const administers = caller?.user?.role === "organization_admin";
  return { changes: !!caller?.user, administers, operates: administers && !!caller?.org.managing };
}

const reloads = new EventTarget();

/** Has everything on the page load again, after a change. */
export const reloadAll = () => reloads.dispatchEvent(new Event("reload"));

export interface Live<Value> {
  /** The latest answer. It stays through a failure. */
  value?: Value;
  error?: Error;
}

/** Loads now, when `inputs` change, and every few seconds while the page is in view. */
export function useLive<Value>(load: () => Promise<Value>, inputs: unknown[], seconds = 2) {
  const [live, setLive] = useState<Live<Value>>({});
  useEffect(() => {
    let latest = 0;
    let timer: number | undefined;
    async function turn() {
      const mine = ++latest;
      const began = performance.now();
      clearTimeout(timer);
      const next = await load().then(
        (value) => ({ value, error: undefined }),
        (error: Error) => ({ error }),
      );
      if (mine !== latest) return;
      setLive((last) => ({ ...last, ...next }));
      // A slow server is asked less often.
      const pause = Math.max(seconds * 1000, 3 * (performance.now() - began));
      timer = setTimeout(reloadIfSeen, Math.min(pause, 60_000));
    }
    const reloadIfSeen = () => void (document.hidden || turn());
    void turn();
    reloads.addEventListener("reload", reloadIfSeen);
    document.addEventListener("visibilitychange", reloadIfSeen);
    return () => {
      latest = -Infinity;
      clearTimeout(timer);
      reloads.removeEventListener("reload", reloadIfSeen);
      document.removeEventListener("visibilitychange", reloadIfSeen);
    };
  }, inputs);
  return live;
}

/** Runs one change at a time. `busy` is the label of the one under way. */
export function useAction() {
  const [state, setState] = useState<{ busy?: string; error?: Error }>({});
  const running = useRef(false);
  function run(label: string, work: () => Promise<unknown>) {
    if (running.current) return;
    running.current = true;
    setState({ busy: label });
    void work()
      .then(
        () => setState({}),
        (error: Error) => setState({ error }),
      )
      .finally(() => {
        running.current = false;
        reloadAll();
      });
  }
  return { ...state, run };
}

export type Action = ReturnType<typeof useAction>;
