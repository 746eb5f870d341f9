import { useRef } from "preact/hooks";
import { path, perform } from "../../api/client";
import type { Sandbox } from "../../api/types";
import { capitalized, nameOf } from "../../format";
import type { Action } from "../../hooks";
import { Button } from "../../parts/basics";
import { Ask } from "../../parts/dialog";
import { go } from "../../route";

const VERBS: Partial<Record<Sandbox["state"], string[]>> = {
  running: ["pause", "suspend", "fork"],
  paused: ["wake", "suspend", "fork"],
  suspended: ["wake", "fork"],
  stopped: ["start"],
  failed: ["start"],
};

export function Lifecycle({ sandbox, action }: { sandbox: Sandbox; action: Action }) {
  const route = path`/v1/sandboxes/${sandbox.id}`;
  // Between two states the buttons stay as they were, and keep the focus.
  const settled = useRef<string[]>([]);
  const verbs = (settled.current = VERBS[sandbox.state] ?? settled.current);

  async function act(verb: string) {
    const { result } = await perform("POST", `${route}:${verb}`);
    const child = result?.type === "fork" ? result.results[0] : undefined;
    if (child?.error) throw new Error(child.error.message);
    if (child?.sandbox_id) go("sandboxes", child.sandbox_id);
  }

  async function remove() {
    await perform("DELETE", route);
    go("sandboxes");
  }

  // The buttons have no keys, so the focus stays as Pause turns into Wake.
  return (
    <>
      {verbs.map((verb) => (
        <Button busy={action.busy === verb} onClick={() => action.run(verb, () => act(verb))}>
          {capitalized(verb)}
        </Button>
      ))}
      {!verbs.includes("start") && (
        <Ask
          key="stop"
          title={`Stop ${nameOf(sandbox)}?`}
          verb="Stop"
          danger
          onSubmit={() => act("stop")}
        >
          <p>Its processes end and its memory is lost. Its files stay.</p>
        </Ask>
      )}
      <Ask key="delete" title={`Delete ${nameOf(sandbox)}?`} verb="Delete" danger onSubmit={remove}>
        <p>Its files and processes go for good. Its forks, and snapshots taken by hand, stay.</p>
      </Ask>
    </>
  );
}
