// Writes the API's types, so that tsc holds the dashboard to the OpenAPI document.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import openapiTypes, { astToString } from "openapi-typescript";

function merge(whole, part) {
  if (Array.isArray(whole)) return [...new Set([...whole, ...part])];
  if (typeof whole !== "object") return part;
  for (const [key, value] of Object.entries(part)) whole[key] = merge(whole[key], value);
  return whole;
}

const folder = new URL("../api/openapi/", import.meta.url);
const document = readdirSync(folder)
  .filter((name) => name.endsWith(".json"))
  .map((name) => JSON.parse(readFileSync(new URL(name, folder))))
  .reduce(merge);
const types = await openapiTypes(document, { emptyObjectsUnknown: true });
writeFileSync(new URL("schema.d.ts", import.meta.url), astToString(types));
