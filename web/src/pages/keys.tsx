import { useState } from "preact/hooks";
import { call, list, path, request } from "../api/client";
import type { ApiKey, Caller, IssuedApiKey } from "../api/types";
import { useLive } from "../hooks";
import { Button, Copyable, Empty, Heading, Loaded, State, Tags, When } from "../parts/basics";
import { Ask, Dialog, Field, type Fields } from "../parts/dialog";
import { Table } from "../parts/table";

const APIS = { native: "Native", ecw: "E2B" };

function stateOf(key: ApiKey) {
  if (key.revoked_at) return "revoked";
  return key.expires_at && Date.parse(key.expires_at) < Date.now() ? "expired" : "active";
}

function rightsOf(key: ApiKey) {
  if (key.scopes) return <Tags items={key.scopes} />;
  return key.user_id ? "All of its user's" : "Read only";
}

const NewKey = ({ onSubmit }: { onSubmit: (fields: Fields) => Promise<void> }) => (
  <Ask title="New key" text="New key" verb="Create" look="primary" onSubmit={onSubmit}>
    <Field label="Name">
      <input name="name" required autocomplete="off" />
    </Field>
    <Field label="Rights">
      <select name="scopes">
        <option value="sandboxes:write templates:read">Use sandboxes</option>
        <option value="sandboxes:write templates:write secrets:write">
          Use sandboxes, templates and secrets
        </option>
        <option value="sandboxes:read templates:read">Read sandboxes and templates</option>
        <option value="">All that I may do</option>
      </select>
    </Field>
    <div class="pair">
      <Field label="API">
        <select name="surface">
          {Object.entries(APIS).map(([surface, name]) => (
            <option key={surface} value={surface}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <Field label="Expires">
        <select name="expires">
          <option value="90d">In 90 days</option>
          <option value="365d">In a year</option>
          <option value="">Never</option>
        </select>
      </Field>
    </div>
  </Ask>
);

export function Keys({ caller }: { caller: Caller }) {
  const route = path`/admin/api/v1/orgs/${caller.org.id}/api-keys`;
  const live = useLive(() => list<ApiKey>(route), [route], 10);
  const [secret, setSecret] = useState("");

  async function create(fields: Fields) {
    const body = {
      name: fields("name"),
      user_id: caller.user?.id,
      allowed_surfaces: [fields("surface")],
      scopes: fields("scopes") ? fields("scopes").split(" ") : undefined,
      expires_in: fields("expires") || undefined,
    };
    setSecret((await call<IssuedApiKey>("POST", route, { body })).secret);
  }

  const revoke = (key: ApiKey) =>
    stateOf(key) === "active" && (
      <Ask
        title={`Revoke ${key.name}?`}
        verb="Revoke"
        look="quiet"
        danger
        onSubmit={() => request("DELETE", route + path`/${key.id}`)}
      >
        <p>It stops working at once, and so does any dashboard that was opened with it.</p>
      </Ask>
    );

  return (
    <>
      <Heading title="Keys" about="What programs use to call the API.">
        <NewKey onSubmit={create} />
      </Heading>
      <Loaded live={live}>
        {({ items, more }) =>
          items.length === 0 ? (
            <Empty title="No keys yet">Choose New key, and give it to your agent's SDK.</Empty>
          ) : (
            <Table
              label="Keys"
              rows={items}
              more={more}
              keyOf={({ id }) => id}
              columns={[
                [
                  "Name",
                  (key) => (
                    <strong class="clip" title={key.id}>
                      {key.name}
                    </strong>
                  ),
                ],
                ["State", (key) => <State is={stateOf(key)} />],
                ["API", (key) => key.allowed_surfaces.map((surface) => APIS[surface]).join(", ")],
                ["Rights", rightsOf],
                ["Created", (key) => <When time={key.created_at} />],
                ["Expires", (key) => (key.expires_at ? <When time={key.expires_at} /> : "Never")],
                ["Actions", revoke],
              ]}
            />
          )
        }
      </Loaded>
      {secret && (
        <Dialog title="Copy your key" onClose={() => setSecret("")}>
          <div class="stack">
            <p>It is shown only this once.</p>
            <Copyable text={secret} />
            <div class="row end">
              <Button onClick={() => setSecret("")}>Done</Button>
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}
