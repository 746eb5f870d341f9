import { EventSourceParserStream } from "eventsource-parser/stream";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, isRefusal, request } from "../api/client";
import type { Build, BuildLogEntry } from "../api/types";
import { shortId } from "../format";
import { reloadAll, useLive, useRights } from "../hooks";
import { Problem, State } from "../parts/basics";
import { Ask } from "../parts/dialog";

const LINES_KEPT = 5000;
const CLOCK = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
// eslint-disable-next-line no-control-regex -- Tools colour their output with these.
const COLOURS = /\x1b\[[\d;?]*[A-Za-z]/g;

/** Reads a build's log to its end, and resumes it after a cut. */
async function follow(route: string, signal: AbortSignal, take: (entry: BuildLogEntry) => void) {
  let seen = 0;
  while (!signal.aborted) {
    try {
      const headers = { Accept: "text/event-stream", "Last-Event-ID": String(seen) };
      const { body } = await request("GET", `${route}/logs`, { headers, signal });
      const events = body!
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream())
        .getReader();
      for (let next = await events.read(); !next.done; next = await events.read()) {
        if (next.value.event === "ended") return;
        const entry = JSON.parse(next.value.data) as BuildLogEntry;
        seen = entry.sequence;
        take(entry);
      }
    } catch (error) {
      if (isRefusal(error, 400, 401, 403, 404)) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
}

function useLog(route: string) {
  const [log, setLog] = useState<{ entries: BuildLogEntry[]; error?: Error }>({ entries: [] });
  useEffect(() => {
    const stop = new AbortController();
    const entries: BuildLogEntry[] = [];
    let timer = 0;
    function show(error?: Error) {
      timer = 0;
      entries.splice(0, entries.length - LINES_KEPT);
      setLog({ entries: [...entries], error });
    }
    follow(route, stop.signal, (entry) => {
      entries.push(entry);
      timer ||= setTimeout(show, 100);
    }).then(reloadAll, show);
    return () => stop.abort();
  }, [route]);
  return log;
}

export function BuildLog({ route }: { route: string }) {
  const build = useLive(() => get<Build>(route), [route], 5).value;
  const { entries, error } = useLog(route);
  const { changes } = useRights();
  const pane = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) pane.current?.scrollTo(0, pane.current.scrollHeight);
  }, [entries]);
  const notePlace = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement) =>
    (atEnd.current = scrollHeight - scrollTop - clientHeight < 24);
  const dropped = (entries[0]?.sequence ?? 1) - 1;
  return (
    <>
      <div class="row">
        <h2>Build {build && shortId(build.id)}</h2>
        <span class="grow">{build && <State is={build.state} />}</span>
        {changes && build && !build.completed_at && (
          <Ask
            title="Stop this build?"
            verb="Stop the build"
            danger
            onSubmit={() => request("POST", `${route}:cancel`)}
          >
            <p>The steps that it has finished stay in the cache.</p>
          </Ask>
        )}
      </div>
      <Problem error={error ?? build?.error} />
      <div
        ref={pane}
        class="console log"
        role="log"
        aria-label="Build log"
        tabIndex={0}
        onScroll={(event) => notePlace(event.currentTarget)}
      >
        {dropped > 0 && <div class="debug">{dropped} earlier lines are left out.</div>}
        {entries.map(({ sequence, time, level, message }) => (
          <div key={sequence} class={level}>
            <time>{CLOCK.format(new Date(time))}</time>
            <span>{message.replace(COLOURS, "")}</span>
          </div>
        ))}
      </div>
    </>
  );
}
