import { call, isRefusal, path, request } from "../../api/client";
import type { FileEntry } from "../../api/types";
import { href } from "../../route";
import { requireRunning } from "./guest";

export const isFolder = (entry: FileEntry) => entry.file_type === "directory";
const foldersFirst = (one: FileEntry, other: FileEntry) =>
  Number(isFolder(other)) - Number(isFolder(one)) || one.name.localeCompare(other.name);

function save(name: string, content: Blob) {
  const link = document.createElement("a");
  // With its own type, a guest's page could be opened on the dashboard's origin.
  link.href = URL.createObjectURL(content.slice(0, content.size, "application/octet-stream"));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export class GuestFiles {
  constructor(private readonly id: string) {}

  link = (folder: string) => href(["sandboxes", this.id, "files"], { path: folder });

  verb<Answer>(name: string, body: object) {
    return call<Answer>("POST", path`/v1/sandboxes/${this.id}/files:${name}`, { body });
  }

  async list(folder: string) {
    await requireRunning(this.id);
    const [{ entry }, { entries, truncated }] = await Promise.all([
      this.verb<{ entry: FileEntry }>("stat", { path: folder }),
      this.verb<{ entries: FileEntry[]; truncated: boolean }>("list", { path: folder }),
    ]);
    return { here: entry.path, entries: entries.sort(foldersFirst), truncated };
  }

  async upload(folder: string, files: File[]) {
    for (const file of files) {
      const query = { path: `${folder}/${file.name}` };
      await request("PUT", path`/v1/sandboxes/${this.id}/files`, { query, body: file });
    }
  }

  async download(entry: FileEntry) {
    const [route, name] = isFolder(entry)
      ? ["archive", `${entry.name}.tar`]
      : ["files", entry.name];
    const query = { path: entry.path };
    const response = await request("GET", path`/v1/sandboxes/${this.id}/${route}`, { query });
    save(name, await response.blob());
  }

  /** Goes to the folder that a symlink points at, or downloads the file. */
  async follow(entry: FileEntry) {
    try {
      await this.verb("list", { path: entry.path });
      location.assign(this.link(entry.path));
    } catch (error) {
      if (!isRefusal(error, 400)) throw error;
      await this.download(entry);
    }
  }
}
