import { useState } from "preact/hooks";
import { call, get } from "../api/client";
import { keepCredential } from "../api/credential";
import { useAction } from "../hooks";
import { Button, Copyable, Problem } from "../parts/basics";
import { Field, Form, type Fields } from "../parts/dialog";

async function withPassword(fields: Fields) {
  const body = { email: fields("email"), password: fields("password"), org: fields("org") || null };
  const login = await call<{ token: string }>("POST", "/auth/v1/sessions", { body, secret: null });
  keepCredential(login.token);
}

async function withKey(fields: Fields) {
  const secret = fields("key").trim();
  if (!/^\w+$/.test(secret)) throw new Error("that is not an API key; `sandlot env` prints one");
  await get("/auth/v1/me", { secret });
  keepCredential(secret);
}

export function Login({ problem }: { problem?: string }) {
  const [byKey, setByKey] = useState(false);
  const { busy, error, run } = useAction();
  const submit = (fields: Fields) => run("Log in", () => (byKey ? withKey : withPassword)(fields));
  return (
    <main class="centered">
      <div class="brand">
        <img src="icon.svg" alt="" />
        <h1>Log in to Sandlot</h1>
      </div>
      <Form class="card stack padded" onSubmit={submit}>
        <Problem error={error ?? problem} />
        {byKey ? (
          <Field label="API key" key="key">
            <input name="key" type="password" autocomplete="off" required />
          </Field>
        ) : (
          <>
            <Field label="Email">
              <input name="email" inputMode="email" autocomplete="username" required />
            </Field>
            <Field label="Password">
              <input name="password" type="password" autocomplete="current-password" required />
            </Field>
            <Field label="Organization">
              <input name="org" placeholder="Only if you are in several" />
            </Field>
          </>
        )}
        <Button look="primary" busy={!!busy}>
          Log in
        </Button>
        <Button look="quiet" onClick={() => setByKey(!byKey)}>
          {byKey ? "Use a password instead" : "Use an API key instead"}
        </Button>
      </Form>
      <p class="muted">Or let the command line log you in:</p>
      <Copyable text="sandlot ui" />
    </main>
  );
}
