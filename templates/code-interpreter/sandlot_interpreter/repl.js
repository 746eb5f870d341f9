// Runs the cells of one JavaScript or TypeScript context. See piped_kernel.py for the protocol.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");
const { Session } = require("node:inspector");
const Module = require("node:module");
const path = require("node:path");
const util = require("node:util");
const { Worker } = require("node:worker_threads");
const { rewrite } = require("./rewrite.js");

const [language, reseedAddon, cells, replies] = process.argv.splice(2);
const session = new Session();
const post = util.promisify(session.post.bind(session));
let interrupt = () => {};

// V8's generator cannot be reseeded, so Math.random draws on OpenSSL's.
const pool = new Uint32Array(2048);
let drawn = pool.length;
Math.random = function random() {
  if (drawn === pool.length) {
    crypto.randomFillSync(pool);
    drawn = 0;
  }
  return ((pool[drawn++] >>> 5) * 2 ** 26 + (pool[drawn++] >>> 6)) / 2 ** 53;
};

function reseed() {
  process.dlopen({ exports: {} }, reseedAddon);
  drawn = pool.length;
  // Node.js keeps this many of each in stock.
  for (let count = 0; count < 128; count++) crypto.randomUUID();
  for (let count = 0; count < 1024; count++) crypto.randomInt(2);
}

// Modules are found as from a file in the context's folder, and then among npm's global ones.
function provideModules() {
  const file = path.resolve("cell.js");
  const cell = new Module(file);
  cell.filename = file;
  cell.paths = [...Module._nodeModulePaths(process.cwd()), "/usr/local/lib/node_modules"];
  cell._compile("exports.load = (name) => import(name); exports.require = require;", file);
  const { load, require } = cell.exports;
  const __import = (name) =>
    load(name).catch((error) => {
      if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
      return load(require.resolve(name));
    });
  Object.assign(globalThis, { require, __import });
}

// The inspector answers with a description of a value. This is the value itself, in a box so that
// a promise stays one.
async function fetchValue({ objectId, unserializableValue, value }) {
  const { result: global } = await post("Runtime.evaluate", {
    expression: "globalThis",
    objectGroup: "cell",
  });
  await post("Runtime.callFunctionOn", {
    objectId: global.objectId,
    functionDeclaration: "function (value) { this.__box = [value]; }",
    arguments: [{ objectId, unserializableValue, value }],
  });
  const box = globalThis.__box;
  delete globalThis.__box;
  await post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  return box;
}

async function evaluate(code) {
  const { result, exceptionDetails } = await post("Runtime.evaluate", {
    expression: `${rewrite(code, language)}\n//# sourceURL=cell`,
    // Allows `await` at the top level, and declaring a name again in a later cell.
    replMode: true,
    objectGroup: "cell",
  });
  const [value] = await fetchValue(exceptionDetails?.exception ?? result);
  if (exceptionDetails) throw value;
  return value;
}

function describeValue(value) {
  if (value === undefined) return undefined;
  const forms = { "text/plain": util.inspect(value, { depth: 4, maxStringLength: null }) };
  if (Array.isArray(value) || value?.constructor === Object) {
    try {
      forms["application/json"] = JSON.parse(JSON.stringify(value));
    } catch {
      // A cycle or a BigInt: the text will do.
    }
  }
  return forms;
}

function describeError(error) {
  const isError = util.types.isNativeError(error);
  const evalue = isError ? String(error.message) : util.format("%s", error);
  const lines = String(isError ? error.stack : evalue).split("\n");
  const ownFrame = /^\s+at .*(node:|sandlot_interpreter|new Promise)/;
  const traceback = lines.filter((line) => !ownFrame.test(line));
  return { ename: isError ? String(error.name) : "Error", evalue, traceback };
}

function setEnvironment(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

const reply = (message) => fs.writeFileSync(Number(replies), `${JSON.stringify(message)}\n`);

function run(cell) {
  if (cell.reseed) reseed();
  setEnvironment(cell.environment);
  const before = Object.keys(cell.cell_environment).map((name) => [name, process.env[name]]);
  setEnvironment(cell.cell_environment);
  let done = false;
  const finish = (outcome) => {
    if (done) return;
    done = true;
    setEnvironment(Object.fromEntries(before));
    reply({ done, ...outcome });
  };
  interrupt = () => finish({ error: describeError(new Error("the cell was interrupted")) });
  reply({ started: true });
  evaluate(cell.code)
    .then((value) => finish({ result: describeValue(value) }))
    .catch((error) => finish({ error: describeError(error) }));
}

session.connect();
provideModules();
// The signal is for the cell's child processes.
process.on("SIGINT", () => {});
process.on("uncaughtException", (error) => console.error("Uncaught", error));

const heard = new Int32Array(new SharedArrayBuffer(4));
const reader = new Worker(path.join(__dirname, "reader.js"), {
  workerData: { descriptor: Number(cells), heard },
});
reader.on("exit", () => process.exit(1));
reader.on("message", (message) => {
  if (!message.interrupt) return run(message);
  Atomics.store(heard, 0, 1);
  Atomics.notify(heard, 0);
  interrupt();
});
