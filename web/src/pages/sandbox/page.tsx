import { get, isRefusal, path } from "../../api/client";
import type { Sandbox } from "../../api/types";
import { capitalized, nameOf } from "../../format";
import { useAction, useLive, useRights } from "../../hooks";
import { Empty, Heading, Loaded, Problem } from "../../parts/basics";
import { href } from "../../route";
import { Files } from "./files";
import { Lifecycle } from "./lifecycle";
import { Network } from "./network";
import { Overview } from "./overview";
import { Ports } from "./ports";
import { Processes } from "./processes";
import { Snapshots } from "./snapshots";
import { Terminal } from "./terminal";

const TABS = ["overview", "terminal", "files", "processes", "ports", "network", "snapshots"];
const NEED_A_USER = ["terminal", "ports"];
const NEED_THE_GUEST = ["terminal", "files", "processes"];

interface Props {
  id: string;
  tab?: string;
  query: URLSearchParams;
}

function panel(sandbox: Sandbox, tab: string, query: URLSearchParams) {
  const { id, state } = sandbox;
  if (state !== "running" && NEED_THE_GUEST.includes(tab)) {
    return <Empty title={`This sandbox is ${state}`}>This tab needs it to be running.</Empty>;
  }
  switch (tab) {
    case "terminal":
      return <Terminal id={id} />;
    case "files":
      return <Files key={query.get("path")} id={id} folder={query.get("path") ?? "~"} />;
    case "processes":
      return <Processes id={id} />;
    case "ports":
      return <Ports id={id} />;
    case "network":
      return <Network sandbox={sandbox} />;
    case "snapshots":
      return <Snapshots sandbox={sandbox} />;
    default:
      return <Overview sandbox={sandbox} />;
  }
}

export function SandboxPage({ id, tab = "overview", query }: Props) {
  const live = useLive(() => get<Sandbox>(path`/v1/sandboxes/${id}`), [id]);
  const action = useAction();
  const { changes } = useRights();
  if (isRefusal(live.error, 400, 404)) {
    return (
      <Empty title="There is no such sandbox">
        It may have been deleted. <a href={href(["sandboxes"])}>See all sandboxes</a>
      </Empty>
    );
  }
  return (
    <Loaded live={live}>
      {(sandbox) => (
        <>
          <Heading title={nameOf(sandbox)} badge={sandbox.state} about={sandbox.id}>
            {changes && <Lifecycle sandbox={sandbox} action={action} />}
          </Heading>
          <Problem error={action.error} />
          <nav class="tabs" aria-label="Views of this sandbox">
            {TABS.filter((name) => changes || !NEED_A_USER.includes(name)).map((name) => (
              <a
                key={name}
                href={href(["sandboxes", id, name])}
                aria-current={name === tab ? "page" : undefined}
              >
                {capitalized(name)}
              </a>
            ))}
          </nav>
          {panel(sandbox, tab, query)}
        </>
      )}
    </Loaded>
  );
}
