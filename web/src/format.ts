import type { Shape } from "./api/types";

export function bytes(count: number) {
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 4);
  const value = count / 1024 ** power;
  return `${Number(value.toFixed(value < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const mebibytes = (count: number) => bytes(count * 2 ** 20);

export const shape = (size: Shape) => `${size.vcpu} vCPU · ${mebibytes(size.memory_mib)}`;

/** Ids begin with their time of making, so it is the end that tells them apart. */
export const shortId = (id: string) => `${id.slice(0, id.indexOf("_") + 1)}…${id.slice(-8)}`;

export const nameOf = (sandbox: { id: string; name?: string | null }) =>
  sandbox.name || shortId(sandbox.id);

export const metadataText = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value);

export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

const relative = new Intl.RelativeTimeFormat("en");
const UNITS = [
  ["year", 365 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function fromNow(time: string) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
}
