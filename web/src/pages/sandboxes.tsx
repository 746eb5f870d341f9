import { useEffect, useRef, useState } from "preact/hooks";
import { list, MOST_LISTED, type Listing } from "../api/client";
import type { Sandbox, Template } from "../api/types";
import { capitalized, metadataText, nameOf, shape } from "../format";
import { useLive } from "../hooks";
import { Button, Empty, Heading, Loaded, State, Tags, When } from "../parts/basics";
import { Table, type Column } from "../parts/table";
import { href } from "../route";
import { NewSandbox } from "./new_sandbox";

const STATES = ["running", "paused", "suspended", "stopped", "failed"];
const ROWS_AT_ONCE = 100;
const TAGS_SHOWN = 2;

const labelsOf = (sandbox: Sandbox) =>
  Object.entries(sandbox.metadata).map(([key, value]) => `${key}=${metadataText(value)}`);

function Labels({ sandbox }: { sandbox: Sandbox }) {
  const labels = labelsOf(sandbox);
  const rest = labels.splice(TAGS_SHOWN);
  return (
    <span class="labels">
      <Tags items={labels} />
      {rest.length > 0 && `+${rest.length}`}
    </span>
  );
}

const COLUMNS: Column<Sandbox>[] = [
  [
    "Name",
    (sandbox) => (
      <a class="name clip" href={href(["sandboxes", sandbox.id])}>
        {nameOf(sandbox)}
      </a>
    ),
  ],
  ["State", (sandbox) => <State is={sandbox.state} />],
  ["Template", (sandbox) => <span class="clip">{sandbox.template}</span>],
  ["Size", (sandbox) => sandbox.effective_resources && shape(sandbox.effective_resources)],
  ["Metadata", (sandbox) => <Labels sandbox={sandbox} />],
  ["Created", (sandbox) => <When time={sandbox.created_at} />],
];

function matches(sandbox: Sandbox, search: string) {
  const text = [sandbox.id, sandbox.name, ...labelsOf(sandbox)].join("\n").toLowerCase();
  return search
    .toLowerCase()
    .split(" ")
    .every((word) => text.includes(word));
}

export function Sandboxes({ query }: { query: URLSearchParams }) {
  const [search, state, template] = ["search", "state", "template"].map(
    (name) => query.get(name) ?? "",
  ) as [string, string, string];
  const setFilter = (change: Record<string, string>) =>
    location.replace(href(["sandboxes"], { search, state, template, ...change }));
  const [wanted, setWanted] = useState(ROWS_AT_ONCE);
  // The server matches whole values only, so a search reads all that it may.
  const most = search ? MOST_LISTED : wanted;
  const filter = { ...(state && { state }), ...(template && { template }) };
  const live = useLive(() => list<Sandbox>("/v1/sandboxes", filter, most), [state, template, most]);
  const templates = useLive(() => list<Template>("/v1/templates"), [], 60);
  const templateNames = new Set([
    template,
    ...(templates.value?.items ?? []).map(({ name }) => name),
  ]);
  templateNames.delete("");

  function body({ items, more }: Listing<Sandbox>) {
    const found = items.filter((sandbox) => matches(sandbox, search));
    const hasMore = found.length > wanted || (more && !search);
    if (items.length === 0 && !search && !state && !template) {
      return (
        <Empty title="No sandboxes yet" command="sandlot create --name first">
          A sandbox is a Linux VM of its own. Choose New sandbox above, or start one from a shell or
          an SDK and watch it appear here.
        </Empty>
      );
    }
    return (
      <>
        {found.length > 0 ? (
          <Table
            label="Sandboxes"
            rows={found.slice(0, wanted)}
            keyOf={({ id }) => id}
            columns={COLUMNS}
          />
        ) : (
          <Empty title="No sandbox matches">
            <a href={href(["sandboxes"])}>Clear the filters</a>
          </Empty>
        )}
        {search && more && <p class="muted">Only the newest {items.length} were searched.</p>}
        {hasMore && <Button onClick={() => setWanted(wanted + ROWS_AT_ONCE)}>Show more</Button>}
      </>
    );
  }

  return (
    <>
      <Heading title="Sandboxes">
        <NewSandbox />
      </Heading>
      <div class="row" role="search">
        <Search text={search} onInput={(text) => setFilter({ search: text })} />
        <select
          aria-label="State"
          value={state}
          onChange={(event) => setFilter({ state: event.currentTarget.value })}
        >
          <option value="">All states</option>
          {STATES.map((name) => (
            <option key={name} value={name}>
              {capitalized(name)}
            </option>
          ))}
        </select>
        <select
          aria-label="Made from"
          value={template}
          onChange={(event) => setFilter({ template: event.currentTarget.value })}
        >
          <option value="">All templates</option>
          {[...templateNames].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      <Loaded live={live}>{body}</Loaded>
    </>
  );
}

// The URL follows the typing a moment later, and must not overwrite it meanwhile.
function Search({ text, onInput }: { text: string; onInput: (text: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = text;
  }, [text]);
  return (
    <input
      ref={input}
      class="grow"
      type="search"
      aria-label="Search"
      placeholder="Search by name, id or metadata"
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}
