import type { components, operations } from "../../schema";

type Schemas = components["schemas"];

export type Accepted = Schemas["Accepted"];
export type ApiKey = Schemas["ApiKey"];
export type Build = Schemas["Build"];
export type BuildLogEntry = Schemas["BuildLogEntry"];
export type Caller = operations["getCaller"]["responses"][200]["content"]["application/json"];
export type ClientFrame = Schemas["ClientFrame"];
export type Exposure = Schemas["Exposure"];
export type FileEntry = Schemas["FileEntry"];
export type FleetNode = Schemas["Node"];
export type IssuedApiKey = Schemas["IssuedApiKey"];
export type NetworkLogEntry = Schemas["NetworkLogEntry"];
export type Operation = Schemas["Operation"];
export type Process = Schemas["Process"];
export type Sandbox = Schemas["Sandbox"];
export type Session = Schemas["Session"];
export type Shape = Schemas["Shape"];
export type Snapshot = Schemas["Snapshot"];
export type Stats = Schemas["Stats"];
export type StreamEvent = Schemas["StreamEvent"];
export type Template = Schemas["Template"];
export type WarmPool = Schemas["WarmPool"];

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}
