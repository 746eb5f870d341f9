import { call, path } from "../api/client";
import type { Build } from "../api/types";
import { useRights } from "../hooks";
import { Ask, Field, type Fields } from "../parts/dialog";
import { go } from "../route";

async function start(fields: Fields) {
  const route = path`/v1/templates/${fields("name").trim()}/builds`;
  const build = await call<Build>("POST", route, { body: { dockerfile: fields("dockerfile") } });
  go("templates", build.template, build.id);
}

export function NewBuild({ name }: { name?: string }) {
  if (!useRights().changes) return null;
  return (
    <Ask
      title="Build a template"
      text={name ? "New build" : "New template"}
      verb="Build"
      look="primary"
      onSubmit={start}
    >
      <Field label="Name">
        <input name="name" defaultValue={name} required autocomplete="off" />
      </Field>
      <Field label="Dockerfile">
        <textarea
          name="dockerfile"
          rows={8}
          spellcheck={false}
          required
          defaultValue={"FROM base\nRUN echo hello\n"}
        />
      </Field>
      <p class="muted">
        To <code>COPY</code> files in, use <code>sandlot template build</code>.
      </p>
    </Ask>
  );
}
