// Who was copied from whom.
import type { Sandbox, Snapshot } from "../../api/types";

export interface Relative {
  id: string;
  /** With neither, it is a sandbox that has been deleted. */
  sandbox?: Sandbox;
  snapshot?: Snapshot;
  parent?: Relative;
  children: Relative[];
}

/** The oldest known ancestor of sandbox `id`, with all its descendants. */
export function familyOf(id: string, sandboxes: Sandbox[], snapshots: Snapshot[]) {
  const all = new Map<string, Relative>();
  function relative(id: string) {
    const found = all.get(id) ?? { id, children: [] };
    all.set(id, found);
    return found;
  }
  function adopt(parentId: string, childId: string) {
    const [parent, child] = [relative(parentId), relative(childId)];
    child.parent = parent;
    parent.children.push(child);
  }
  for (const snapshot of snapshots) {
    relative(snapshot.id).snapshot = snapshot;
    adopt(snapshot.sandbox_id, snapshot.id);
  }
  for (const sandbox of sandboxes) {
    relative(sandbox.id).sandbox = sandbox;
    if (!sandbox.origin) continue;
    const { snapshot_id: snapshotId, sandbox_id: sandboxId } = sandbox.origin;
    adopt(snapshotId && all.has(snapshotId) ? snapshotId : sandboxId, sandbox.id);
  }
  // After its prefix, an id begins with its time of making.
  const age = ({ id }: Relative) => id.slice(id.indexOf("_"));
  for (const { children } of all.values()) children.sort((a, b) => (age(a) < age(b) ? -1 : 1));
  let root = relative(id);
  while (root.parent) root = root.parent;
  return root;
}
