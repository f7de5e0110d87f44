// Bodies that are large enough for Node to move them with no whole copy.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import test from "node:test";

import { LARGE_BYTES } from "../../../clients/js/lib/bodies.js";
import { Client } from "../../../clients/js/lib/index.js";

const { SERVER_URL, PROXY_URL, SECURE_URL, TOKEN } = process.env;

const data = new Uint32Array(LARGE_BYTES / 4 + 1000).map((_, i) => i).subarray(1);
const bytes = Buffer.from(data.buffer, data.byteOffset);
const assertWhole = (tensor) =>
  assert.ok(bytes.equals(Buffer.from(tensor.data.buffer, tensor.data.byteOffset)));

const session = await new Client(SERVER_URL).session();
await session.put("x", data);
test.after(() => new Client(SERVER_URL).deleteSession(session.name));

const through = (plan, options) =>
  new Client(`${PROXY_URL}/${plan},large`, options).existingSession(session.name);

/** A client of a server that gives the start of each request to `answer`. */
async function clientOf(answer, options = { retries: 0 }) {
  const server = createServer((socket) => {
    socket.unref().on("error", () => {});
    socket.once("data", () => answer(socket));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return new Client(`http://127.0.0.1:${server.address().port}`, options);
}

test("operands and results arrive whole, side by side and over TLS", async () => {
  for (const client of [new Client(SERVER_URL), new Client(SECURE_URL, { token: TOKEN })]) {
    const echo = client.literal(data);
    (await Promise.all([echo.get(), echo.get()])).forEach(assertWhole);
    assert.equal(await client.literal(7).item(), 7);
  }
});

test("progress reaches the total", async () => {
  const reports = [];
  await session.tensor("x").get({ onDownload: (...counts) => reports.push(counts) });
  assert.ok(reports.every(([done], i) => i === 0 || done > reports[i - 1][0]));
  assert.equal(...reports.at(-1));
});

test("a large tensor is described with no body", async () => {
  assert.equal((await session.describe("x")).bytes, bytes.length);
});

test("a reply that is cut short is an error, and is retried", async () => {
  const expected = { name: "UnavailableError", message: /cut short/ };
  await assert.rejects(through("cut", { retries: 0 }).tensor("x").get(), expected);
  assertWhole(await through("cut,pass").tensor("x").get());
});

test("a put is retried from the caller's array", async () => {
  await through("busy").put("y", data);
  assertWhole(await session.tensor("y").get());
});

const CHANGED = { name: "ArrayChangedError", message: /changed during the put.*Await.*literal/ };
const checked = { skip: !process.getBuiltinModule && "this Node copies the array" };

test("a change during a put is an error, and stores nothing", checked, async () => {
  const changes = {
    refill: (array) => array.fill(7),
    first: (array) => array[0]++,
    last: (array) => array[array.length - 1]++,
    signs: (array) => [1000, 1002].forEach((i) => (array[i] ^= 1 << 31)),
    swap: (array) => array.subarray(1000, 1002).reverse(),
    transfer: ({ buffer }) => globalThis.structuredClone(buffer, { transfer: [buffer] }),
  };
  const earlier = session.tensor("x").reshape(-1);
  for (const [name, change] of Object.entries(changes)) {
    const array = data.slice();
    const put = session.put("x", array);
    change(array);
    await assert.rejects(put, CHANGED, name);
  }
  assertWhole(await earlier.get());
});

test("a change to what has been sent, or after the put, does not reach the server", async () => {
  const array = data.slice();
  const onUpload = (done, total) => done > total / 2 && array.fill(7, 0, 1000);
  await session.put("sent", array, { onUpload });
  array.fill(7);
  assertWhole(await session.tensor("sent").get());
});

test("a literal, and a put in an older Node, are copied at the call", async (t) => {
  const array = data.slice();
  const puts = [session.put("literal", session.literal(array))];
  if (process.getBuiltinModule) t.mock.method(process, "getBuiltinModule", () => undefined);
  puts.push(session.put("older", array));
  array.fill(7);
  await Promise.all(puts);
  for (const name of ["literal", "older"]) assertWhole(await session.tensor(name).get());
});

test("a retry is checked, and is in doubt only after a whole upload", checked, async () => {
  function putChangingAtRetry(target, name) {
    const array = data.slice();
    let attempts = 0;
    const onUpload = (done) => done === 0 && ++attempts === 2 && array[0]++;
    return target.put(name, array, { onUpload });
  }
  // The proxy must refuse each abandoned attempt, or it would leave the server awaiting the rest.
  await assert.rejects(putChangingAtRetry(through("busy,busy"), "refused"), CHANGED);
  await assert.rejects(session.describe("refused"), { name: "NotFoundError" });

  let connections = 0;
  const resetting = await clientOf((socket) => connections++ || socket.destroy(), { retries: 1 });
  await assert.rejects(putChangingAtRetry(resetting.existingSession("s"), "x"), CHANGED);

  const unknown = { name: "OutcomeUnknownError", message: CHANGED.message };
  await assert.rejects(putChangingAtRetry(through("lose,busy"), "lost"), unknown);
  assertWhole(await session.tensor("lost").get());
});

test("an abort stops a transfer half-way", async () => {
  const calls = {
    onUpload: (options) => session.put("never", data, options),
    onDownload: (options) => session.tensor("x").get(options),
  };
  for (const [name, call] of Object.entries(calls)) {
    const controller = new AbortController();
    const report = (done, total) => done > total / 4 && controller.abort();
    const options = { signal: controller.signal, [name]: report };
    await assert.rejects(call(options), { name: "AbortError" });
  }
  await assert.rejects(session.describe("never"), { name: "NotFoundError" });
  assertWhole(await session.tensor("x").get());
});

test("a refusal ends an upload that nobody reads", async () => {
  const client = await clientOf((socket) =>
    socket.pause().write("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"),
  );
  await assert.rejects(client.existingSession("s").put("x", data), { name: "LimitExceededError" });
});

test("a reply that no array can hold is not retried", async () => {
  const client = await clientOf((socket) =>
    socket.write(`HTTP/1.1 200 OK\r\nContent-Length: ${2 ** 60}\r\n\r\n`),
  );
  await assert.rejects(client.info(), RangeError);
});
