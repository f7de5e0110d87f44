// The Node side of transfers.py. Each line of stdin names an action, and gets its milliseconds.
/* eslint-env node */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

import { Client } from "../clients/js/lib/index.js";

const [url, name, file] = process.argv.slice(2);
const session = new Client(url).existingSession(name);
const array = new Float32Array(readFileSync(file).buffer);

const ACTIONS = {
  put: () => session.put("x", array),
  get: () => session.tensor("x").get(),
  result: () => session.tensor("x").neg().get(),
  operand: () => session.literal(array).max().item(),
  small: async () => {
    for (let i = 0; i < 500; i++) {
      await session.put("small", array.subarray(0, 256));
      await session.tensor("small").get();
    }
  },
};

const bytesOf = (data) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

async function millisecondsOf(action) {
  const start = performance.now();
  const result = await ACTIONS[action]();
  const elapsed = performance.now() - start;
  if (action === "get") assert.ok(bytesOf(result.data).equals(bytesOf(array)));
  return elapsed;
}

for await (const action of createInterface({ input: process.stdin })) {
  const elapsed = await millisecondsOf(action);
  // The second collection waits for the first to free the result.
  globalThis.gc();
  globalThis.gc();
  console.log(elapsed);
}
