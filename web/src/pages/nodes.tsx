import { isRefusal, list, path, request } from "../api/client";
import type { FleetNode } from "../api/types";
import { capitalized, mebibytes } from "../format";
import { useLive } from "../hooks";
import { Empty, Heading, Loaded, State } from "../parts/basics";
import { Ask } from "../parts/dialog";
import { Table, type Column } from "../parts/table";

const ROUTE = "/admin/api/v1/nodes";
const EFFECTS = {
  cordon: "It gets no new sandboxes. Those that it has go on.",
  uncordon: "It takes new sandboxes again.",
  drain: "Its sandboxes move to other nodes, and it gets no new ones.",
  undrain: "It keeps the sandboxes that it still has, and takes new ones again.",
};
const VERBS: Partial<Record<FleetNode["state"], (keyof typeof EFFECTS)[]>> = {
  ready: ["cordon", "drain"],
  cordoned: ["uncordon", "drain"],
  draining: ["undrain"],
  drained: ["undrain"],
};

const buttons = (node: FleetNode) =>
  VERBS[node.state]?.map((verb) => (
    <Ask
      key={verb}
      title={`${capitalized(verb)} ${node.name}?`}
      verb={capitalized(verb)}
      look="quiet"
      onSubmit={() => request("POST", ROUTE + path`/${node.id}:${verb}`)}
    >
      <p>{EFFECTS[verb]}</p>
    </Ask>
  ));

const COLUMNS: Column<FleetNode>[] = [
  [
    "Name",
    (node) => (
      <strong class="clip" title={node.id}>
        {node.name}
      </strong>
    ),
  ],
  ["State", (node) => <State is={node.state} />],
  ["Sandboxes", (node) => node.sandboxes],
  ["VMs", (node) => node.vms],
  ["CPUs", (node) => node.cpus],
  ["Free memory", (node) => `${mebibytes(node.free_memory_mib)} of ${mebibytes(node.memory_mib)}`],
  ["Isolation", (node) => `${node.vmm}, ${node.isolation}`],
  ["Version", (node) => node.version],
  ["Actions", buttons],
];

export function Nodes() {
  const live = useLive(() => list<FleetNode>(ROUTE), [], 5);
  return (
    <>
      <Heading title="Nodes" about="The machines that run a fleet's sandboxes." />
      {isRefusal(live.error, 400) ? (
        <Empty title="This is a standalone server" command="sandlot doctor">
          It runs every sandbox itself. Nodes appear here in a fleet, which needs PostgreSQL and S3.
          To see what this host can do:
        </Empty>
      ) : (
        <Loaded live={live}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty
                title="No node has joined"
                command="sandlot serve --role node --config sandlot.toml"
              >
                Start one with the fleet's configuration.
              </Empty>
            ) : (
              <Table label="Nodes" rows={items} keyOf={({ id }) => id} columns={COLUMNS} />
            )
          }
        </Loaded>
      )}
    </>
  );
}
