import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction } from "../hooks";
import { Button, Problem, type Children } from "./basics";

/** Reads a form's field by its name. */
export type Fields = (name: string) => string;

export function Form(props: Children & { onSubmit: (fields: Fields) => void; class?: string }) {
  function submit(event: Event) {
    event.preventDefault();
    const data = new FormData(event.currentTarget as HTMLFormElement);
    props.onSubmit((name) => (data.get(name) as string | null) ?? "");
  }
  return (
    <form class={props.class ?? "stack"} onSubmit={submit}>
      {props.children}
    </form>
  );
}

export const Field = ({ label, children }: Children & { label: string }) => (
  <label class="field">
    <span>{label}</span>
    {children}
  </label>
);

export function Dialog({
  title,
  onClose,
  children,
}: Children & { title: string; onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it before it is removed gives the focus back to what had it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

interface QuestionProps extends Children {
  title: string;
  verb: string;
  /** Whether it destroys something. */
  danger?: boolean;
  /** The dialog stays open, with the reason, if this fails. */
  onSubmit: (fields: Fields) => Promise<unknown>;
}

export function Question(props: QuestionProps & { onClose: () => void }) {
  const { busy, error, run } = useAction();
  const submit = (fields: Fields) =>
    run(props.verb, () => props.onSubmit(fields).then(props.onClose));
  return (
    <Dialog title={props.title} onClose={props.onClose}>
      <Form onSubmit={submit}>
        {props.children}
        <Problem error={error} />
        <div class="row end">
          <Button onClick={props.onClose}>Cancel</Button>
          <Button look={props.danger ? "danger" : "primary"} busy={!!busy}>
            {props.verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

/** A button that asks a question before it acts. */
export function Ask(
  props: QuestionProps & { text?: string; label?: string; look?: "primary" | "quiet" },
) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Button look={props.look} label={props.label} onClick={() => setOpen(true)}>
        {props.text ?? props.verb}
      </Button>
      {open && <Question {...props} onClose={() => setOpen(false)} />}
    </>
  );
}
