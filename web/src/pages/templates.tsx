import { list } from "../api/client";
import type { Template } from "../api/types";
import { useLive } from "../hooks";
import { Empty, Heading, Loaded, Tags, When } from "../parts/basics";
import { Table, type Column } from "../parts/table";
import { href } from "../route";
import { NewBuild } from "./new_build";
import { NewSandbox } from "./new_sandbox";

const COLUMNS: Column<Template>[] = [
  [
    "Name",
    ({ name, description }) => (
      <>
        <a class="name clip" href={href(["templates", name])}>
          {name}
        </a>
        <span class="muted clip wide">{description}</span>
      </>
    ),
  ],
  ["Tags", ({ variants }) => <Tags items={variants.flatMap(({ tags }) => tags)} />],
  ["Updated", (template) => (template.built_in ? "Built in" : <When time={template.updated_at} />)],
  ["Actions", ({ name }) => <NewSandbox template={name} inRow />],
];

export function Templates() {
  const live = useLive(() => list<Template>("/v1/templates"), [], 5);
  return (
    <>
      <Heading title="Templates" about="What sandboxes start from.">
        <NewBuild />
      </Heading>
      <Loaded live={live}>
        {({ items, more }) => (
          <>
            <Table
              label="Templates"
              rows={items}
              more={more}
              keyOf={({ name }) => name}
              columns={COLUMNS}
            />
            {items.every((template) => template.built_in) && (
              <Empty title="Make one of your own" command="sandlot template build mine .">
                Build a Dockerfile once, and every sandbox starts with your tools installed.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
