import { get, isRefusal, list, path, request } from "../api/client";
import type { Build, Template } from "../api/types";
import { bytes, shape, shortId } from "../format";
import { useLive, useRights } from "../hooks";
import { Empty, Heading, Loaded, State, Tags, When } from "../parts/basics";
import { Ask } from "../parts/dialog";
import { Table, type Column } from "../parts/table";
import { go, href } from "../route";
import { BuildLog } from "./build_log";
import { NewBuild } from "./new_build";

const BUILDS_SHOWN = 20;

const digest = (hash: string | null) => <code>{hash?.replace("sha256:", "").slice(0, 12)}</code>;

const RELEASE_COLUMNS: Column<Template["variants"][number]>[] = [
  ["Digest", (release) => digest(release.content_hash)],
  ["Tags", ({ tags }) => <Tags items={tags} />],
  ["Size", ({ resources }) => shape(resources)],
  ["Image", (release) => bytes(release.artifact_size_bytes)],
  ["Built", (release) => <When time={release.built_at} />],
];

const BUILD_COLUMNS: Column<Build>[] = [
  [
    "Build",
    ({ id, template }) => (
      <a class="name" href={href(["templates", template, id])}>
        {shortId(id)}
      </a>
    ),
  ],
  ["State", ({ state }) => <State is={state} />],
  ["Digest", (build) => digest(build.content_hash)],
  ["Started", (build) => <When time={build.created_at} />],
];

// A template exists only once a build has succeeded.
function unlessMissing(error: unknown) {
  if (!isRefusal(error, 404)) throw error;
  return undefined;
}

export function TemplatePage({ name, buildId }: { name: string; buildId?: string }) {
  const route = path`/v1/templates/${name}`;
  const load = () =>
    Promise.all([
      get<Template>(route).catch(unlessMissing),
      list<Build>(`${route}/builds`, {}, BUILDS_SHOWN).catch(unlessMissing),
    ]);
  const live = useLive(load, [name], 3);
  const { changes } = useRights();
  const remove = () => request("DELETE", route).then(() => go("templates"));
  return (
    <Loaded live={live}>
      {([template, builds]) => {
        const shownId = buildId ?? builds?.items[0]?.id;
        return (
          <>
            <Heading title={name} about={template?.description ?? undefined}>
              {changes && template && !template.built_in && (
                <Ask title={`Delete ${name}?`} verb="Delete" danger onSubmit={remove}>
                  <p>Its releases go for good. Sandboxes that were made from it go on.</p>
                </Ask>
              )}
              {!template?.built_in && <NewBuild key="build" name={name} />}
            </Heading>
            {shownId && <BuildLog key={shownId} route={route + path`/builds/${shownId}`} />}
            {!shownId && !template?.variants.length && (
              <Empty title="It has not been built">
                {template?.built_in
                  ? "The first sandbox that uses it builds it."
                  : "Choose New build to give it a release."}
              </Empty>
            )}
            {!!template?.variants.length && (
              <>
                <h2>Releases</h2>
                <Table
                  label="Releases"
                  rows={template.variants}
                  keyOf={({ id }) => id}
                  columns={RELEASE_COLUMNS}
                />
              </>
            )}
            {!!builds?.items.length && (
              <>
                <h2>Builds</h2>
                <Table
                  label="Builds"
                  rows={builds.items}
                  more={builds.more}
                  keyOf={({ id }) => id}
                  columns={BUILD_COLUMNS}
                />
              </>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
