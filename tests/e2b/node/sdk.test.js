import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";

import * as e2b from "e2b";

import { Sandbox, Transcript } from "./sandbox.js";

const sandbox = await Sandbox.create({ metadata: { "a b": "c&d" }, envs: { GREETING: "hello" } });
const { commands, files, pty } = sandbox;
after(() => sandbox.kill());

test("a sandbox is listed, described and given more time", async () => {
  const listed = await Sandbox.list({ query: { metadata: { "a b": "c&d" } } }).nextItems();
  assert.ok(listed.some((each) => each.sandboxId === sandbox.sandboxId));
  await sandbox.setTimeout(3_600_000);
  assert.ok((await sandbox.getInfo()).endAt - Date.now() > 3_000_000);
  assert.equal(await sandbox.isRunning(), true);
});

test("commands have output, exit codes and deadlines", async () => {
  const result = await commands.run("echo $GREETING é; whoami >&2", { user: "root" });
  assert.deepEqual([result.stdout, result.stderr], ["hello é\n", "root\n"]);
  await assert.rejects(commands.run("exit 3"), { exitCode: 3, message: "exit status 3" });
  await assert.rejects(commands.run("sleep 300", { timeoutMs: 1000 }), e2b.TimeoutError);
  await assert.rejects(commands.run("true", { user: "stranger" }), e2b.AuthenticationError);
  await assert.rejects(commands.connect(999999), e2b.NotFoundError);
  assert.equal(await commands.kill(999999), false);
});

test("streamed input reaches a command while the stream is open", async () => {
  const output = new Transcript();
  const cat = await commands.run("cat", { background: true, stdin: true, onStdout: output.add });
  const input = commands.streamInput(cat.pid);
  await input.send("one ");
  await output.until("one ");
  await input.close();
  await cat.sendStdin("two");
  await commands.closeStdin(cat.pid);
  assert.equal((await cat.wait()).stdout, "one two");
});

test("output waits for a client that was away", async () => {
  const handle = await commands.run("read go; echo away", { background: true, stdin: true });
  await handle.disconnect();
  assert.ok((await commands.list()).some((each) => each.pid === handle.pid));
  await commands.sendStdin(handle.pid, "\n");
  const again = await commands.connect(handle.pid);
  assert.equal((await again.wait()).stdout, "away\n");
});

test("a terminal is resized and killed", async () => {
  const screen = new Transcript();
  const terminal = await pty.create({ cols: 80, rows: 24, onData: screen.add });
  await pty.resize(terminal.pid, { cols: 132, rows: 50 });
  await pty.sendInput(terminal.pid, Buffer.from("stty size\n"));
  await screen.until("50 132");
  assert.equal(await pty.kill(terminal.pid), true);
  await assert.rejects(terminal.wait(), { exitCode: -1 });
});

for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
  test(`files round-trip with ${JSON.stringify(options)}`, async () => {
    const names = ["a b", 'say "hi"', "two\nlines", "naïve 文件", "a\\b", "50%+1&x=y#"];
    const entries = names.map((name) => ({ path: `/tmp/odd/${name}`, data: name }));
    const written = await files.write(entries, options);
    assert.deepEqual(
      written.map((each) => each.name),
      names,
    );
    assert.deepEqual(await Promise.all(entries.map(({ path }) => files.read(path))), names);

    const bytes = randomBytes(1 << 20);
    await files.write("bytes", new Blob([bytes]), { ...options, metadata: { Kind: "noise" } });
    assert.ok(bytes.equals(await files.read("bytes", { format: "bytes", gzip: options.gzip })));
    assert.deepEqual((await files.getInfo("bytes")).metadata, { kind: "noise" });
    await files.write("bytes", "", options);
    assert.equal(await files.read("bytes"), "");
  });
}

test("folders are made, watched, listed and removed", async () => {
  assert.deepEqual([await files.makeDir("tree"), await files.makeDir("tree")], [true, false]);
  const events = new Transcript();
  const watcher = await files.watchDir("tree", ({ type, name }) => events.add(`${type} ${name};`));
  await files.write("tree/a", "1");
  await files.rename("tree/a", "tree/b");
  await events.until("rename a;create b;");
  await watcher.stop();
  const [entry] = await files.list("tree");
  assert.deepEqual([entry.name, entry.type, entry.size, entry.owner], ["b", "file", 1, "user"]);
  await files.remove("tree");
  assert.equal(await files.exists("tree"), false);
  await assert.rejects(files.read("tree/b"), e2b.FileNotFoundError);
});

test("signed URLs work with a plain fetch", async () => {
  const body = new FormData();
  body.append("file", new Blob(["signed"]));
  const uploaded = await fetch(await sandbox.uploadUrl("a + b"), { method: "POST", body });
  assert.equal(uploaded.status, 200);
  const url = await sandbox.downloadUrl("a + b", { useSignatureExpiration: 600 });
  assert.equal(await (await fetch(url)).text(), "signed");
});

test("a pause keeps processes, and a kill under a stream is reported", async () => {
  const sleeper = await commands.run("sleep 300", { background: true, timeoutMs: 0 });
  await sleeper.disconnect();
  await sandbox.pause();
  assert.equal(await sandbox.isRunning(), false);
  await sandbox.connect();
  const again = await commands.connect(sleeper.pid);
  await Promise.all([assert.rejects(again.wait(), e2b.SandboxNotRunningError), sandbox.kill()]);
});
