import { credential, forgetCredential, isLogin } from "./credential";
import type { Accepted, Operation, Page } from "./types";

// The page is at /ui/, perhaps beneath a proxy's prefix.
export const SERVER = new URL("..", location.href).href.slice(0, -1);
export const MOST_LISTED = 5000;
const WAIT = { Prefer: "wait=25" };
const LOGIN_ENDED = "your login has ended; log in again, or run `sandlot ui`";

export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const isRefusal = (error: unknown, ...statuses: number[]) =>
  error instanceof Refusal && statuses.includes(error.status);

export interface Options {
  query?: Record<string, string>;
  body?: object;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** In place of the kept credential. */
  secret?: string | null;
}

/** A template tag that makes each value one segment of a path. */
export const path = (parts: TemplateStringsArray, ...values: (string | number)[]) =>
  String.raw(parts, ...values.map(encodeURIComponent));

// crypto.randomUUID is missing on a page that is served over plain HTTP.
export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

async function refusalOf(response: Response) {
  const body = (await response.json().catch(() => ({}))) as { message?: string; error?: string };
  const { status } = response;
  return new Refusal(status, body.message ?? body.error ?? `the server answered ${status}`);
}

export async function request(method: string, route: string, options: Options = {}) {
  const { body, secret = credential(), signal } = options;
  const headers = new Headers(options.headers);
  if (secret) headers.set("Authorization", `Bearer ${secret}`);
  if (body) {
    headers.set("Content-Type", `application/${body instanceof Blob ? "octet-stream" : "json"}`);
  }
  if (method !== "GET" && !headers.has("Idempotency-Key")) headers.set("Idempotency-Key", newKey());
  const query = options.query ? `?${new URLSearchParams(options.query)}` : "";
  const response = await fetch(SERVER + route + query, {
    method,
    headers,
    signal,
    cache: "no-store",
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Refusal(0, "the server cannot be reached; see that it is running");
  });
  if (response.ok) return response;
  const refusal = await refusalOf(response);
  if (refusal.status === 401 && secret && secret === credential()) {
    forgetCredential(isLogin(secret) ? LOGIN_ENDED : refusal.message);
  }
  throw refusal;
}

export async function call<Answer>(method: string, route: string, options?: Options) {
  return (await (await request(method, route, options)).json()) as Answer;
}

export const get = <Answer>(route: string, options?: Options) =>
  call<Answer>("GET", route, options);

export interface Listing<Item> {
  items: Item[];
  /** Whether the server has more than were read. */
  more: boolean;
}

export async function list<Item>(
  route: string,
  query: Record<string, string> = {},
  most = MOST_LISTED,
): Promise<Listing<Item>> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const limit = String(Math.min(most - items.length, 1000));
    const page: Page<Item> = await get(route, {
      query: { ...query, limit, ...(cursor ? { cursor } : {}) },
    });
    items.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor && items.length < most);
  return { items, more: cursor !== null };
}

/** Starts an operation, and returns it once it has succeeded. */
export async function perform(method: string, route: string, body?: object) {
  const accepted = await call<Accepted>(method, route, { body, headers: WAIT });
  let operation = accepted.operation;
  while (!operation?.completed_at) {
    operation = await get<Operation>(path`/v1/operations/${accepted.operation_id}`, {
      headers: WAIT,
    });
  }
  if (operation.state === "succeeded") return operation;
  throw new Error(operation.terminal_error?.message ?? `the operation is ${operation.state}`);
}
