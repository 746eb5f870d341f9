import { list, path, request } from "../api/client";
import type { WarmPool } from "../api/types";
import { mebibytes } from "../format";
import { useLive } from "../hooks";
import { Empty, Heading, Loaded, State } from "../parts/basics";
import { chosenSize, SizeChoice, TemplateChoice } from "../parts/choices";
import { Ask, Field, type Fields } from "../parts/dialog";
import { Table, type Column } from "../parts/table";

const ROUTE = "/admin/api/v1/warm-pools";

function stateOf(pool: WarmPool) {
  if (!pool.enabled || pool.max_ready_slots === 0) return "off";
  if (pool.problem) return "failed";
  return pool.ready_slots < pool.target_ready_slots ? "filling" : "ready";
}

function sizeOf({ vcpu, memory_mib: memory }: WarmPool) {
  const given = [vcpu && `${vcpu} vCPU`, memory && mebibytes(memory)].filter(Boolean);
  return given.join(" · ") || "The template's";
}

const disable = (pool: WarmPool) => request("DELETE", ROUTE + path`/${pool.id}`);

const COLUMNS: Column<WarmPool>[] = [
  [
    "Template",
    (pool) => (
      <>
        <strong class="clip">{pool.template_name}</strong>
        {pool.problem && <span class="muted wrap">{pool.problem}</span>}
      </>
    ),
  ],
  ["State", (pool) => <State is={stateOf(pool)} />],
  ["Ready", (pool) => `${pool.ready_slots} of ${pool.target_ready_slots}`],
  ["Size", sizeOf],
  ["Taken", (pool) => pool.claimed_slots],
  ["Missed", (pool) => pool.misses],
  ["Set by", (pool) => pool.source],
  [
    "Actions",
    (pool) =>
      stateOf(pool) !== "off" && (
        <Ask
          title={`Disable the pool of ${pool.template_name}?`}
          verb="Disable"
          look="quiet"
          danger
          onSubmit={() => disable(pool)}
        >
          <p>Its waiting VMs end. Sandboxes still start, from the template's snapshot.</p>
        </Ask>
      ),
  ],
];

const set = (fields: Fields) =>
  request("PUT", ROUTE, {
    body: {
      template_name: fields("template").trim(),
      target_ready_slots: Number(fields("ready")),
      ...chosenSize(fields),
    },
  });

export function Pools() {
  const live = useLive(() => list<WarmPool>(ROUTE), []);
  return (
    <>
      <Heading title="Pools" about="VMs that are running before anybody asks for one.">
        <Ask title="Set a pool" text="Set a pool" verb="Save" look="primary" onSubmit={set}>
          <TemplateChoice />
          <Field label="VMs to keep ready">
            <input name="ready" type="number" min={0} defaultValue="2" required />
          </Field>
          <SizeChoice />
        </Ask>
      </Heading>
      <Loaded live={live}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty title="No pools" command="sandlot admin pool set base --ready 2">
              With a pool, a new sandbox does not wait for its VM to be restored.
            </Empty>
          ) : (
            <Table label="Pools" rows={items} keyOf={({ id }) => id} columns={COLUMNS} />
          )
        }
      </Loaded>
    </>
  );
}
