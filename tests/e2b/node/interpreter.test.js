import assert from "node:assert/strict";
import { after, test } from "node:test";
import "./sandbox.js";

const { Sandbox } = await import("@e2b/code-interpreter");
const sandbox = await Sandbox.create({ timeoutMs: 3_600_000 });
after(() => sandbox.kill());

test("a value", async () => {
  const execution = await sandbox.runCode("print('out'); 6 * 7");
  assert.deepEqual([execution.logs.stdout, execution.text], [["out\n"], "42"]);
});

test("an error", async () => {
  const { error } = await sandbox.runCode("null.field", { language: "js" });
  assert.equal(error.name, "TypeError");
});

test("a data frame", async () => {
  const { results } = await sandbox.runCode("import pandas; pandas.DataFrame({'a': [1, 2]})");
  assert.deepEqual(results[0].data, { a: [1, 2] });
});

test("a chart", async () => {
  const code = "import matplotlib.pyplot as plt; plt.bar(['x'], [3], label='g'); plt.show()";
  const [{ png, chart }] = (await sandbox.runCode(code)).results;
  assert.equal(Buffer.from(png, "base64").toString("latin1", 1, 4), "PNG");
  assert.deepEqual(chart.elements, [{ label: "x", group: "g", value: 3 }]);
});
