import assert from "node:assert/strict";

// Without these, a client would call E2B's own service.
for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL", "E2B_VOLUME_API_URL", "E2B_DOMAIN"]) {
  assert.ok(process.env[name], `${name} is not set; run these tests with ./dev test e2e -k node`);
}

export const { Sandbox } = await import("e2b");

/** Collects text, and can wait until some has come. */
export class Transcript {
  text = "";
  #changed = () => {};

  add = (data) => {
    this.text += typeof data === "string" ? data : Buffer.from(data).toString();
    this.#changed();
  };

  async until(expected) {
    while (!this.text.includes(expected)) {
      await new Promise((resolve) => (this.#changed = resolve));
    }
  }
}
