import { perform } from "../api/client";
import { useRights } from "../hooks";
import { chosenSize, SizeChoice, TemplateChoice } from "../parts/choices";
import { Ask, Field, type Fields } from "../parts/dialog";
import { go } from "../route";

async function create(fields: Fields) {
  const operation = await perform("POST", "/v1/sandboxes", {
    template: fields("template").trim(),
    name: fields("name").trim() || undefined,
    resources: chosenSize(fields),
  });
  go("sandboxes", operation.target_id);
}

export function NewSandbox({ template, inRow }: { template?: string; inRow?: boolean }) {
  if (!useRights().changes) return null;
  const look = inRow ? "quiet" : "primary";
  return (
    <Ask title="New sandbox" text="New sandbox" verb="Create" look={look} onSubmit={create}>
      <Field label="Name">
        <input name="name" placeholder="Optional" autocomplete="off" />
      </Field>
      <TemplateChoice initial={template} />
      <SizeChoice />
    </Ask>
  );
}
