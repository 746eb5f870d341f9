import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { test } from "node:test";
import { promisify } from "node:util";

import { Template } from "e2b";

import { Sandbox } from "./sandbox.js";

const CLI = `${import.meta.dirname}/node_modules/.bin/e2b`;

async function cli(...words) {
  return (await promisify(execFile)(process.execPath, [CLI, "template", ...words])).stdout;
}

test("a template is built, tagged, run, listed and deleted", async () => {
  const name = `node-${randomUUID()}`;
  const context = await mkdtemp(`${homedir()}/context-`);
  await writeFile(`${context}/note.txt`, "copied é");
  const definition = Template({ fileContextPath: context })
    .fromBaseImage()
    .copy("note.txt", "/srv/")
    .runCmd("cat /srv/note.txt | tee ~/built");

  const lines = [];
  const onBuildLogs = (entry) => lines.push(entry.message);
  const info = await Template.build(definition, name, { cpuCount: 1, memoryMB: 512, onBuildLogs });
  assert.ok(lines.includes("copied é"), lines.join("\n"));
  assert.equal((await Template.assignTags(name, "prod")).buildId, info.buildId);

  const sandbox = await Sandbox.create(`${name}:prod`);
  assert.equal(await sandbox.files.read("built"), "copied é");
  await sandbox.kill();

  assert.match(await cli("list", "--format", "json"), new RegExp(name));
  await cli("delete", name, "--yes");
  assert.equal(await Template.exists(name), false);
});
