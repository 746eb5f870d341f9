import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { capitalized, fromNow } from "../format";
import type { Live } from "../hooks";

export interface Children {
  children?: ComponentChildren;
}

interface ButtonProps extends Children {
  onClick?: () => void;
  look?: "primary" | "danger" | "quiet";
  /** For a screen reader, where the text alone does not say what it acts on. */
  label?: string;
  /** It then ignores clicks but, unlike a disabled button, keeps the focus. */
  busy?: boolean;
}

/** Without `onClick`, it submits its form. */
export const Button = ({ onClick, look, label, busy, children }: ButtonProps) => (
  <button
    type={onClick ? "button" : "submit"}
    class={look}
    aria-label={label}
    aria-disabled={busy}
    onClick={busy ? undefined : onClick}
  >
    {children}
  </button>
);

const TONES = {
  good: ["running", "ready", "succeeded", "allow", "active", "public"],
  bad: ["failed", "lost", "deny", "revoked"],
  resting: ["paused", "suspended", "cordoned", "drained", "private"],
  moving: ["building", "waiting", "creating", "starting", "pausing", "resuming", "suspending"],
};
TONES.moving.push("restoring", "migrating", "stopping", "deleting", "draining", "filling");

export function State({ is }: { is: string }) {
  const [tone = ""] = Object.entries(TONES).find(([, states]) => states.includes(is)) ?? [];
  return <span class={`state ${tone}`}>{is}</span>;
}

export const When = ({ time }: { time: string }) => (
  <time dateTime={time} title={new Date(time).toLocaleString()}>
    {fromNow(time)}
  </time>
);

export const Tags = ({ items }: { items: string[] }) => (
  <span class="tags">
    {items.map((item) => (
      <span key={item} class="tag clip" title={item}>
        {item}
      </span>
    ))}
  </span>
);

/** A message of the server's, in which backticks surround commands. */
export const Message = ({ text }: { text: string }) => (
  <>
    {capitalized(text)
      .split("`")
      .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
  </>
);

export function Problem({ error }: { error?: Error | string | null }) {
  if (!error) return null;
  return (
    <p class="problem" role="alert">
      <Message text={typeof error === "string" ? error : error.message} />
    </p>
  );
}

export function Loaded<Value>(props: {
  live: Live<Value>;
  children: (value: Value) => ComponentChildren;
}) {
  const { value, error } = props.live;
  return (
    <>
      <Problem error={error} />
      {value !== undefined ? props.children(value) : !error && <p class="loading">Loading…</p>}
    </>
  );
}

export function Copyable({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <div class="copyable">
      <code>{text}</code>
      {isSecureContext && (
        <Button look="quiet" onClick={copy}>
          {copied ? "Copied" : "Copy"}
        </Button>
      )}
    </div>
  );
}

/** What a page shows in place of an empty list. `command` does the same from a shell. */
export const Empty = (props: Children & { title: string; command?: string }) => (
  <section class="card empty">
    <h2>{props.title}</h2>
    <p>{props.children}</p>
    {props.command && <Copyable text={props.command} />}
  </section>
);

export function Heading(props: Children & { title: string; badge?: string; about?: string }) {
  useEffect(() => {
    document.title = `${props.title} · Sandlot`;
  }, [props.title]);
  return (
    <header class="heading">
      <div>
        <div class="title">
          <h1 class="clip">{props.title}</h1>
          {props.badge && <State is={props.badge} />}
        </div>
        {props.about && <p class="muted">{props.about}</p>}
      </div>
      <div class="row">{props.children}</div>
    </header>
  );
}
