// What surrounds every page, and the choice of the page.
import { useEffect, useRef } from "preact/hooks";
import { request } from "./api/client";
import { credential, forgetCredential, isLogin } from "./api/credential";
import type { Caller } from "./api/types";
import { capitalized } from "./format";
import { useRights } from "./hooks";
import { Keys } from "./pages/keys";
import { Nodes } from "./pages/nodes";
import { Pools } from "./pages/pools";
import { SandboxPage } from "./pages/sandbox/page";
import { Sandboxes } from "./pages/sandboxes";
import { TemplatePage } from "./pages/template";
import { Templates } from "./pages/templates";
import { Button, Empty } from "./parts/basics";
import { Icon } from "./parts/icon";
import { ThemeChoice } from "./parts/theme";
import { href, useRoute, type Route } from "./route";

function pageFor({ segments: [section = "sandboxes", id, tab], query }: Route, caller: Caller) {
  switch (section) {
    case "sandboxes":
      return id ? <SandboxPage id={id} tab={tab} query={query} /> : <Sandboxes query={query} />;
    case "templates":
      return id ? <TemplatePage name={id} buildId={tab} /> : <Templates />;
    case "pools":
      return <Pools />;
    case "nodes":
      return <Nodes />;
    case "keys":
      return <Keys caller={caller} />;
    default:
      return <Empty title="There is no such page">Choose one from the menu.</Empty>;
  }
}

async function logOut() {
  try {
    if (isLogin(credential() ?? "")) await request("DELETE", "/auth/v1/session");
    forgetCredential();
  } catch (error) {
    forgetCredential(`the server did not end your login: ${(error as Error).message}`);
  }
}

export function Frame({ caller }: { caller: Caller }) {
  const route = useRoute();
  const { administers, operates } = useRights();
  const [section = "sandboxes", id] = route.segments;
  const main = useRef<HTMLElement>(null);
  // A keyboard or a screen reader carries on at the top of the new page.
  useEffect(() => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [section, id]);

  const link = (name: "sandboxes" | "templates" | "pools" | "nodes" | "keys") => (
    <a href={href([name])} aria-current={name === section ? "page" : undefined}>
      <Icon name={name} />
      {capitalized(name)}
    </a>
  );
  return (
    <div class="frame">
      <aside>
        <div class="brand">
          <img src="icon.svg" alt="" />
          Sandlot
        </div>
        <nav aria-label="Sections">
          {link("sandboxes")}
          {link("templates")}
          {operates && link("pools")}
          {operates && link("nodes")}
          {administers && link("keys")}
        </nav>
        <footer>
          <div class="account">
            <div class="clip">{caller.user?.email ?? "A key that only reads"}</div>
            <div class="clip muted">{caller.org.name}</div>
          </div>
          <div class="row">
            <ThemeChoice />
            <Button onClick={() => void logOut()}>Log out</Button>
          </div>
        </footer>
      </aside>
      <main ref={main} tabIndex={-1}>
        <div class="stack" key={`${section}/${id}`}>
          {pageFor(route, caller)}
        </div>
      </main>
    </div>
  );
}
