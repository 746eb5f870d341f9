import { useId } from "preact/hooks";
import { list } from "../api/client";
import type { Template } from "../api/types";
import { useLive } from "../hooks";
import { Field, type Fields } from "./dialog";

/** It suggests names, but takes any reference, such as a tag or a snapshot's name. */
export function TemplateChoice({ initial = "base" }: { initial?: string }) {
  const id = useId();
  const templates = useLive(() => list<Template>("/v1/templates"), [], 60);
  return (
    <>
      <Field label="Template">
        <input name="template" list={id} defaultValue={initial} required autocomplete="off" />
      </Field>
      <datalist id={id}>
        {templates.value?.items.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>
  );
}

export const SizeChoice = () => (
  <div class="pair">
    <Field label="vCPUs">
      <input name="vcpu" type="number" min={1} placeholder="The template's" />
    </Field>
    <Field label="Memory (MiB)">
      <input name="memory" type="number" min={1} placeholder="The template's" />
    </Field>
  </div>
);

const numberOrNothing = (text: string) => (text ? Number(text) : undefined);

export const chosenSize = (fields: Fields) => ({
  vcpu: numberOrNothing(fields("vcpu")),
  memory_mib: numberOrNothing(fields("memory")),
});
