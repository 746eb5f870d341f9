import { useState } from "preact/hooks";
import { list, path } from "../../api/client";
import type { NetworkLogEntry, Sandbox } from "../../api/types";
import { bytes } from "../../format";
import { useLive } from "../../hooks";
import { Empty, Loaded, Problem, State } from "../../parts/basics";
import { Table, type Column } from "../../parts/table";

const destinationOf = ({ name, address, port }: NetworkLogEntry) =>
  [name ?? address, port].filter(Boolean).join(":");

const COLUMNS: Column<NetworkLogEntry>[] = [
  ["Time", ({ time }) => new Date(time).toLocaleTimeString()],
  ["Verdict", ({ action }) => <State is={action} />],
  ["Protocol", ({ protocol }) => protocol.toUpperCase()],
  [
    "Destination",
    (entry) => (
      <>
        <code class="clip" title={entry.address ?? undefined}>
          {destinationOf(entry)}
        </code>
        {entry.error && (
          <span class="clip muted" title={entry.error}>
            {entry.error}
          </span>
        )}
      </>
    ),
  ],
  [
    "Rule",
    ({ rule }) => (
      <span class="clip" title={rule}>
        {rule}
      </span>
    ),
  ],
  ["Sent", (entry) => bytes(entry.bytes_sent)],
  ["Received", (entry) => bytes(entry.bytes_received)],
];

export function Network({ sandbox }: { sandbox: Sandbox }) {
  const { id, network_policy: policy } = sandbox;
  const live = useLive(() => list<NetworkLogEntry>(path`/v1/sandboxes/${id}/network-log`), [id]);
  const [onlyDenied, setOnlyDenied] = useState(false);
  const fault = sandbox.conditions.find(
    (each) => each.condition_type === "network_ready" && each.reason === "policy_not_applied",
  );
  const rows = live.value?.items.filter(({ action }) => !onlyDenied || action === "deny") ?? [];
  return (
    <>
      <Problem error={fault?.message} />
      <div class="row">
        <p class="grow muted">
          The latest connections and lookups, with the rule that decided each.
        </p>
        <label class="check">
          <input type="checkbox" checked={onlyDenied} onChange={() => setOnlyDenied(!onlyDenied)} />
          Only denied
        </label>
      </div>
      {policy && (
        <details class="card">
          <summary>Policy</summary>
          <pre>{JSON.stringify(policy, null, 2)}</pre>
        </details>
      )}
      <Loaded live={live}>
        {() =>
          rows.length === 0 ? (
            <Empty title={onlyDenied ? "Nothing was denied" : "No traffic yet"}>
              Whatever the sandbox tries to reach appears here.
            </Empty>
          ) : (
            <Table
              label="Egress log"
              rows={rows.toReversed()}
              keyOf={({ sequence }) => sequence}
              columns={COLUMNS}
            />
          )
        }
      </Loaded>
    </>
  );
}
