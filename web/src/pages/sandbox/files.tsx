import { useRef, useState } from "preact/hooks";
import type { FileEntry } from "../../api/types";
import { bytes } from "../../format";
import { useAction, useLive, useRights, type Action } from "../../hooks";
import { Button, Empty, Loaded, Problem, When } from "../../parts/basics";
import { Ask, Field, Question, type Fields } from "../../parts/dialog";
import { Icon } from "../../parts/icon";
import { Table } from "../../parts/table";
import { GuestFiles, isFolder } from "./guest_files";

const ROWS_AT_ONCE = 200;

function Crumbs({ here, files }: { here: string; files: GuestFiles }) {
  const names = here.split("/").filter(Boolean);
  return (
    <nav class="crumbs grow" aria-label="Folder">
      <a href={files.link("/")} aria-label="Root folder">
        /
      </a>
      {names.map((name, index) => (
        <a key={index} class="clip" href={files.link(`/${names.slice(0, index + 1).join("/")}`)}>
          {name}
        </a>
      ))}
    </nav>
  );
}

function Upload(props: { existing: FileEntry[]; send: (files: File[]) => void; busy: boolean }) {
  const picker = useRef<HTMLInputElement>(null);
  const [chosen, setChosen] = useState<File[]>([]);
  const clashes = (files: File[]) =>
    files.map(({ name }) => name).filter((name) => props.existing.some((old) => old.name === name));
  function choose(input: HTMLInputElement) {
    const files = [...(input.files ?? [])];
    input.value = "";
    if (clashes(files).length > 0) setChosen(files);
    else props.send(files);
  }
  return (
    <>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={(event) => choose(event.currentTarget)}
      />
      <Button look="primary" busy={props.busy} onClick={() => picker.current?.click()}>
        Upload
      </Button>
      {chosen.length > 0 && (
        <Question
          title="Replace what is there?"
          verb="Replace"
          danger
          onSubmit={() => Promise.resolve(props.send(chosen))}
          onClose={() => setChosen([])}
        >
          <p>This folder already has {clashes(chosen).join(", ")}.</p>
        </Question>
      )}
    </>
  );
}

function Entries(props: {
  entries: FileEntry[];
  more: boolean;
  files: GuestFiles;
  action: Action;
}) {
  const { files, action } = props;
  const { changes } = useRights();
  const name = (entry: FileEntry) => (
    <span class="entry">
      <Icon name={isFolder(entry) ? "folder" : "file"} />
      {isFolder(entry) ? (
        <a class="name clip" href={files.link(entry.path)}>
          {entry.name}
        </a>
      ) : (
        <span class="clip">{entry.name}</span>
      )}
      {entry.symlink_target && <span class="muted clip">→ {entry.symlink_target}</span>}
    </span>
  );
  function buttons(entry: FileEntry) {
    const isLink = entry.file_type === "symlink";
    const verb = isLink ? "Open" : "Download";
    const work = () => (isLink ? files.follow(entry) : files.download(entry));
    const remove = () => files.verb("remove", { path: entry.path, recursive: true });
    return (
      <>
        {entry.file_type !== "other" && (
          <Button
            look="quiet"
            label={`${verb} ${entry.name}`}
            onClick={() => action.run(`Fetching ${entry.name}…`, work)}
          >
            {verb}
          </Button>
        )}
        {changes && (
          <Ask
            title={`Delete ${entry.name}?`}
            verb="Delete"
            label={`Delete ${entry.name}`}
            look="quiet"
            danger
            onSubmit={remove}
          >
            <p>{isFolder(entry) ? "The folder and all that is in it go" : "It goes"} for good.</p>
          </Ask>
        )}
      </>
    );
  }
  return (
    <Table
      label="Files"
      rows={props.entries}
      more={props.more}
      keyOf={(entry) => entry.path}
      columns={[
        ["Name", name],
        ["Size", (entry) => entry.file_type === "file" && bytes(entry.size_bytes)],
        ["Mode", (entry) => <code>{(entry.mode & 0o7777).toString(8)}</code>],
        ["Modified", (entry) => <When time={entry.modified_at} />],
        ["Actions", buttons],
      ]}
    />
  );
}

export function Files({ id, folder }: { id: string; folder: string }) {
  const files = new GuestFiles(id);
  const live = useLive(() => files.list(folder), [id, folder], 5);
  const [wanted, setWanted] = useState(ROWS_AT_ONCE);
  const action = useAction();
  const { changes } = useRights();
  const here = live.value?.here ?? folder;
  const makeFolder = (fields: Fields) =>
    files.verb("mkdir", { path: `${here}/${fields("name")}`, parents: true });
  const send = (chosen: File[]) => action.run("Uploading…", () => files.upload(here, chosen));
  return (
    <>
      <div class="row">
        <Crumbs here={here === "~" ? "" : here} files={files} />
        <span class="muted clip" role="status">
          {action.busy}
        </span>
        {changes && live.value && (
          <>
            <Ask title="New folder" text="New folder" verb="Create" onSubmit={makeFolder}>
              <Field label="Name">
                <input name="name" required autocomplete="off" />
              </Field>
            </Ask>
            <Upload existing={live.value.entries} send={send} busy={!!action.busy} />
          </>
        )}
      </div>
      <Problem error={action.error} />
      <Loaded live={live}>
        {({ entries, truncated }) =>
          entries.length === 0 ? (
            <Empty title="This folder is empty">Choose Upload to put files in it.</Empty>
          ) : (
            <>
              <Entries
                entries={entries.slice(0, wanted)}
                more={truncated || entries.length > wanted}
                files={files}
                action={action}
              />
              {entries.length > wanted && (
                <Button onClick={() => setWanted(2 * wanted)}>Show more</Button>
              )}
            </>
          )
        }
      </Loaded>
    </>
  );
}
