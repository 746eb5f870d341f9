import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";

import { Sandbox, Transcript } from "./sandbox.js";

const CLI = `${import.meta.dirname}/node_modules/.bin/e2b`;
const env = { ...process.env, NO_UPDATE_NOTIFIER: "1" };

function launch(program, words) {
  const child = spawn(program, words, { env });
  const [stdout, stderr] = [new Transcript(), new Transcript()];
  child.stdout.on("data", stdout.add);
  child.stderr.on("data", stderr.add);
  return { stdin: child.stdin, stdout, stderr, closed: once(child, "close") };
}

/** The output of `e2b sandbox WORDS`. */
async function cli(words, { input = "", status = 0 } = {}) {
  const child = launch(process.execPath, [CLI, "sandbox", ...words]);
  child.stdin.end(input);
  assert.equal((await child.closed)[0], status, child.stdout.text + child.stderr.text);
  return child.stdout.text;
}

async function listed(state) {
  const sandboxes = JSON.parse(await cli(["list", "--state", state, "--format", "json"]));
  return sandboxes.map((each) => each.sandboxId);
}

const [id] = (await cli(["create", "--detach", "--timeout", "600"])).match(/\b[0-9a-f]{32}\b/);
after(() => Sandbox.kill(id));

test("exec passes stdin, options and the exit code", async () => {
  const script = "echo $(whoami) $PWD $NOTE $(cat); exit 3";
  const words = ["exec", "-u", "root", "-c", "/tmp", "-e", "NOTE=hi", id, "sh", "-c", script];
  assert.equal(await cli(words, { input: "piped", status: 3 }), "root /tmp hi piped\n");
});

test("connect opens a shell", async () => {
  // `script` gives the command line the terminal that it needs.
  const command = `stty rows 30 cols 100; "$NODE" "$CLI" sandbox connect ${id}`;
  const variables = [`NODE=${process.execPath}`, `CLI=${CLI}`];
  const child = launch("env", [...variables, "script", "-qec", command, "/dev/null"]);
  await child.stdout.until("$ ");
  child.stdin.write("stty size; exit\r");
  assert.equal((await child.closed)[0], 0, child.stdout.text);
  assert.match(child.stdout.text, /30 100/);
});

test("info, metrics and logs describe the sandbox", async () => {
  const [info, metrics, logs] = await Promise.all(
    ["info", "metrics", "logs"].map((command) => cli([command, id, "--format", "json"])),
  );
  assert.equal(JSON.parse(info).sandboxId, id);
  assert.ok(JSON.parse(metrics.trim().split("\n")[0]).memTotal > 0);
  assert.match(logs, /create succeeded/);
});

test("pause, resume and kill show in the list", async () => {
  await cli(["pause", id]);
  assert.ok((await listed("paused")).includes(id));
  await cli(["resume", id]);
  assert.ok((await listed("running")).includes(id));
  await cli(["kill", id]);
  await assert.rejects(Sandbox.getInfo(id), /not found/);
});
