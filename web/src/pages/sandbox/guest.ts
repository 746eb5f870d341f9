import { get, path } from "../../api/client";
import type { Sandbox } from "../../api/types";

/** Goes before a repeated request to the guest, which would wake a sandbox that wakes on access. */
export async function requireRunning(id: string) {
  const { state } = await get<Sandbox>(path`/v1/sandboxes/${id}`);
  if (state !== "running") throw new Error(`the sandbox is ${state}`);
}
