import { useState } from "preact/hooks";
import { get, path, request } from "../../api/client";
import type { Exposure } from "../../api/types";
import { useAction, useLive } from "../../hooks";
import { Button, Empty, Loaded, Problem, State } from "../../parts/basics";
import { Ask, Field } from "../../parts/dialog";
import { Table } from "../../parts/table";

/** A browser cannot send a private port's token, and a guest's page must never have our origin. */
function previewUrl({ preview_url: url, visibility }: Exposure) {
  return url && visibility === "public" && new URL(url).origin !== location.origin ? url : null;
}

function Preview({ url }: { url: string }) {
  const [round, setRound] = useState(0);
  return (
    <section class="card preview">
      <div class="row">
        <code class="grow clip">{url}</code>
        <Button look="quiet" onClick={() => setRound(round + 1)}>
          Reload
        </Button>
      </div>
      <iframe
        key={round}
        title="Preview"
        src={url}
        sandbox="allow-scripts allow-forms allow-same-origin"
      />
    </section>
  );
}

export function Ports({ id }: { id: string }) {
  const route = path`/v1/sandboxes/${id}/ports`;
  const live = useLive(() => get<{ exposures: Exposure[] }>(route), [id], 5);
  const [shown, setShown] = useState<number>();
  const action = useAction();
  const opened = live.value?.exposures.filter((each) => each.desired_state === "open") ?? [];
  const url = opened.filter(({ port }) => port === shown).map(previewUrl)[0];

  async function open(port: number) {
    await request("POST", `${route}/${port}/open`, { body: { visibility: "public" } });
    setShown(port);
  }

  function address(exposure: Exposure) {
    const url = previewUrl(exposure);
    if (!url) return <span class="muted">It needs a token, which a browser cannot send</span>;
    return (
      <a class="clip wide" href={url} target="_blank" rel="noopener noreferrer">
        {url}
      </a>
    );
  }

  const buttons = (exposure: Exposure) => (
    <>
      {previewUrl(exposure) && (
        <Button look="quiet" onClick={() => setShown(exposure.port)}>
          Preview
        </Button>
      )}
      <Button
        look="quiet"
        onClick={() =>
          action.run("close", () => request("POST", `${route}/${exposure.port}/close`))
        }
      >
        Close
      </Button>
    </>
  );

  return (
    <>
      <div class="row">
        <p class="grow muted">
          An open port has a URL of its own, even if its server binds only to localhost.
        </p>
        <Ask
          title="Open a port"
          text="Open a port"
          verb="Open"
          look="primary"
          onSubmit={(fields) => open(Number(fields("port")))}
        >
          <Field label="Port">
            <input name="port" type="number" min={1} max={65535} placeholder="3000" required />
          </Field>
          <p class="muted">
            It will be public: anyone who has its URL can reach it until you close it.
          </p>
        </Ask>
      </div>
      <Problem error={action.error} />
      <Loaded live={live}>
        {() =>
          opened.length === 0 ? (
            <Empty title="No port has been opened" command="python3 -m http.server 3000">
              Start a server in the terminal, then open its port to see its pages here.
            </Empty>
          ) : (
            <Table
              label="Ports"
              rows={opened}
              keyOf={({ port }) => port}
              columns={[
                ["Port", ({ port }) => <strong>{port}</strong>],
                ["Visibility", ({ visibility }) => <State is={visibility} />],
                ["URL", address],
                ["Actions", buttons],
              ]}
            />
          )
        }
      </Loaded>
      {url && <Preview url={url} />}
    </>
  );
}
