// The thread of repl.js that reads cells, and can break into one that never yields.
"use strict";

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { parentPort, workerData } = require("node:worker_threads");

const GRACE_MS = 500;
const { descriptor, heard } = workerData;

createInterface({ input: new Socket({ fd: descriptor, writable: false }) }).on("line", (line) => {
  const message = JSON.parse(line);
  Atomics.store(heard, 0, 0);
  parentPort.postMessage(message);
  if (message.interrupt && Atomics.wait(heard, 0, 0, GRACE_MS) === "timed-out") {
    const session = new Session();
    session.connectToMainThread();
    session.post("Runtime.terminateExecution", () => session.disconnect());
  }
});
