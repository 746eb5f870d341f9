import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { call, get, isRefusal } from "./api/client";
import { changes, credential, forgetCredential, keepCredential } from "./api/credential";
import type { Caller } from "./api/types";
import { Frame } from "./frame";
import { CallerContext, useLive } from "./hooks";
import { Login } from "./pages/login";
import { Button, Loaded } from "./parts/basics";
import "@xterm/xterm/css/xterm.css";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/parts.css";
import "./styles/pages.css";

const CODE_PREFIX = "#code=";

/** Any page can send the browser to a link, which must not put it in a stranger's account unasked. */
async function mayReplaceLogin(secret: string) {
  const nameOf = ({ user, org }: Caller) => `${user?.email} in ${org.name}`;
  const present = credential() && (await get<Caller>("/auth/v1/me").catch(() => null));
  if (!present) return true;
  const next = await get<Caller>("/auth/v1/me", { secret });
  const isSame = next.org.id === present.org.id && next.user?.id === present.user?.id;
  return isSame || confirm(`This link logs you in as ${nameOf(next)}. Leave your present login?`);
}

/** Logs in with the link of `sandlot ui`, and takes its code out of the address bar. */
async function redeemLink() {
  if (!location.hash.startsWith(CODE_PREFIX)) return;
  const body = { code: location.hash.slice(CODE_PREFIX.length) };
  history.replaceState(null, "", "#/");
  const route = "/auth/v1/login-codes:redeem";
  const { token } = await call<{ token: string }>("POST", route, { body, secret: null });
  if (await mayReplaceLogin(token)) keepCredential(token);
}

function LoggedIn() {
  const caller = useLive(() => get<Caller>("/auth/v1/me"), [], 30);
  if (!caller.value) {
    return (
      <main class="centered">
        <Loaded live={caller}>{() => null}</Loaded>
        {isRefusal(caller.error, 403) && (
          <Button onClick={() => forgetCredential()}>Log in as somebody else</Button>
        )}
      </main>
    );
  }
  return (
    <CallerContext.Provider value={caller.value}>
      <Frame caller={caller.value} />
    </CallerContext.Provider>
  );
}

function App(props: { problem?: string }) {
  const [{ secret, problem }, setState] = useState({ secret: credential(), ...props });
  useEffect(() => {
    changes.addEventListener("change", (event) => {
      setState({ secret: credential(), problem: (event as CustomEvent<string>).detail });
    });
  }, []);
  return secret ? <LoggedIn key={secret} /> : <Login problem={problem} />;
}

// Such a link may be pasted into a tab that shows the dashboard already.
addEventListener("hashchange", () => location.hash.startsWith(CODE_PREFIX) && location.reload());

const problem = await redeemLink().then(
  () => undefined,
  (error: Error) => error.message,
);
render(<App problem={problem} />, document.body.appendChild(document.createElement("div")));
