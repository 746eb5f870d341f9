import { list, MOST_LISTED, path, perform, request } from "../../api/client";
import type { Sandbox, Snapshot } from "../../api/types";
import { bytes, nameOf, shortId } from "../../format";
import { useLive, useRights } from "../../hooks";
import { Empty, Loaded, State, When } from "../../parts/basics";
import { Ask, Field, type Fields } from "../../parts/dialog";
import { Icon } from "../../parts/icon";
import { href } from "../../route";
import { NewSandbox } from "../new_sandbox";
import { familyOf, type Relative } from "./family";

function SnapshotRow({ snapshot, current }: { snapshot: Snapshot; current: Sandbox }) {
  const name = snapshot.label ?? shortId(snapshot.id);
  const rollBack = () =>
    perform("POST", path`/v1/sandboxes/${current.id}:rollback`, {
      snapshot_name: snapshot.id,
      auto_restart: true,
    });
  const remove = () => request("DELETE", path`/v1/snapshots/${snapshot.id}`);
  return (
    <div class="relative">
      <Icon name="snapshot" />
      <span class="clip">{name}</span>
      <span class="muted grow">
        {snapshot.snapshot_type} · {bytes(snapshot.size_bytes)} ·{" "}
        <When time={snapshot.created_at} />
      </span>
      {useRights().changes && (
        <span>
          <NewSandbox template={snapshot.id} inRow />
          <Ask
            title={`Roll back to ${name}?`}
            verb="Roll back"
            look="quiet"
            danger
            onSubmit={rollBack}
          >
            <p>The present files and memory of {nameOf(current)} are replaced by the snapshot's.</p>
          </Ask>
          <Ask
            title={`Delete ${name}?`}
            verb="Delete"
            label={`Delete ${name}`}
            look="quiet"
            danger
            onSubmit={remove}
          >
            <p>Sandboxes that were started from it go on.</p>
          </Ask>
        </span>
      )}
    </div>
  );
}

const SandboxRow = ({ id, sandbox, isCurrent }: Relative & { isCurrent: boolean }) => (
  <div class="relative" aria-current={isCurrent}>
    <Icon name="sandboxes" />
    {sandbox ? (
      <a class="name clip" href={href(["sandboxes", id, "snapshots"])}>
        {nameOf(sandbox)}
      </a>
    ) : (
      <span class="muted">{shortId(id)}</span>
    )}
    <State is={sandbox?.state ?? "deleted"} />
    {sandbox && (
      <span class="muted">
        {sandbox.origin?.type === "fork" ? "forked" : "created"} <When time={sandbox.created_at} />
      </span>
    )}
  </div>
);

const Branches = ({ relatives, current }: { relatives: Relative[]; current: Sandbox }) => (
  <ul>
    {relatives.map((relative) => (
      <li key={relative.id}>
        {relative.snapshot ? (
          <SnapshotRow snapshot={relative.snapshot} current={current} />
        ) : (
          <SandboxRow {...relative} isCurrent={relative.id === current.id} />
        )}
        {relative.children.length > 0 && (
          <Branches relatives={relative.children} current={current} />
        )}
      </li>
    ))}
  </ul>
);

async function loadFamily(sandbox: Sandbox) {
  const [sandboxes, snapshots] = await Promise.all([
    list<Sandbox>("/v1/sandboxes"),
    list<Snapshot>("/v1/snapshots"),
  ]);
  if (!sandboxes.items.some(({ id }) => id === sandbox.id)) sandboxes.items.push(sandbox);
  const root = familyOf(sandbox.id, sandboxes.items, snapshots.items);
  return { root, partial: sandboxes.more || snapshots.more };
}

export function Snapshots({ sandbox }: { sandbox: Sandbox }) {
  const live = useLive(() => loadFamily(sandbox), [sandbox.id], 5);
  const hasMemory = sandbox.state !== "stopped" && sandbox.state !== "failed";
  const take = (fields: Fields) =>
    perform("POST", path`/v1/sandboxes/${sandbox.id}/snapshots`, {
      label: fields("label").trim() || undefined,
      snapshot_type: hasMemory ? "full" : "disk",
    });
  return (
    <>
      <div class="row">
        <p class="grow muted">Where this sandbox came from, and what has come from it.</p>
        {useRights().changes && (
          <Ask
            title="Take a snapshot"
            text="Take a snapshot"
            verb="Save"
            look="primary"
            onSubmit={take}
          >
            <Field label="Name">
              <input name="label" placeholder="Optional" autocomplete="off" />
            </Field>
            <p class="muted">
              It holds the files{hasMemory && " and the memory"}, until you delete it.
            </p>
          </Ask>
        )}
      </div>
      <Loaded live={live}>
        {({ root, partial }) => (
          <>
            {root.children.length === 0 ? (
              <Empty title="No snapshots or forks yet" command={`sandlot fork -n 3 ${sandbox.id}`}>
                A snapshot saves this moment to return to. A fork is a running copy.
              </Empty>
            ) : (
              <section class="card padded tree" aria-label="Snapshots and forks">
                <Branches relatives={[root]} current={sandbox} />
              </section>
            )}
            {partial && (
              <p class="muted">
                Only {MOST_LISTED} sandboxes and snapshots were read, so branches may be missing or
                shown as deleted.
              </p>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
