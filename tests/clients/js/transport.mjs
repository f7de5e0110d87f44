import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import test from "node:test";

import * as tensord from "../../../clients/js/lib/index.js";
import { pack } from "../../../clients/js/lib/safetensors.js";

const { SERVER_URL, PROXY_URL, SECURE_URL } = process.env;
const client = new tensord.Client(SERVER_URL);

let plansMade = 0;

/** A counter, directly and through faults; the last word of the plan only makes it unique. */
async function counterThrough(faults, options) {
  const session = await client.session();
  await session.put("count", 0);
  const url = `${PROXY_URL}/${faults},plan${plansMade++}`;
  const through = new tensord.Client(url, options).existingSession(session.name);
  return {
    session,
    through,
    faulty: through.tensor("count"),
    count: () => session.tensor("count").item(),
    seen: async () => (await fetch(`${url}/seen`)).json(),
  };
}

test("sessions", async () => {
  const name = "a/b?c#d é";
  const session = await client.session(name, { ttl_seconds: 500 });
  assert.equal((await session.info()).ttl_seconds, 500);
  assert.ok((await client.sessions()).some((each) => each.name === name));
  const durable = !(await session.info()).durable;
  await assert.rejects(client.session(name, { durable }), tensord.ConflictError);
  await assert.rejects(session.describe("absent"), tensord.NotFoundError);
  await assert.rejects(session.putFile("..", new Uint8Array(1)), /not a name/);
  await client.deleteSession(name);
  await assert.rejects(session.info(), { code: "session_not_found" });
});

test("files and long lists", async () => {
  const session = await client.session();
  const names = Array.from({ length: 10_100 }, (_, i) => `t+${i} &`);
  const file = new Blob(pack(new Map(names.map((name) => [name, tensord.Tensor.from(1)])), {}));
  assert.equal((await session.importFile(file)).length, 10_100);
  assert.deepEqual((await session.tensors()).map((each) => each.name), names.sort());
  assert.deepEqual((await session.putFile("json", Buffer.from("[[1, 2]]"))).shape, [1, 2]);
});

test("put converts, or refuses", async () => {
  const session = await client.session();
  assert.equal((await session.put("x", [1, 2], { dtype: "float16" })).dtype, "float16");
  await assert.rejects(session.put("x", [300], { dtype: "uint8" }), /300/);
  assert.deepEqual((await session.put("x", new Int8Array(6), { shape: [2, -1] })).shape, [2, 3]);
  for (const options of ["float32", { type: "float32" }])
    await assert.rejects(session.put("x", [1], options), /object of options/);
});

test("progress", async () => {
  const session = await client.session();
  const data = Float64Array.from({ length: 1e6 }, (_, i) => i);
  const [up, down] = [[], []];
  await session.put("x", data, { onUpload: (...counts) => up.push(counts) });
  const back = await session.tensor("x").get({ onDownload: (...counts) => down.push(counts) });
  assert.deepEqual(back.data, data);
  for (const reports of [up, down]) {
    assert.ok(reports.length > 3);
    assert.ok(reports.every(([done], i) => i === 0 || done > reports[i - 1][0]));
    const [done, total] = reports.at(-1);
    assert.ok(done === total && total >= data.byteLength);
  }
});

test("a reply in chunks", async () => {
  const body = new Blob([JSON.stringify({ end: 100_000 })]);
  const reply = await client.request("POST", "/v1/ops/arange", { body });
  assert.equal(reply.headers.get("Content-Length"), null);
  assert.equal(JSON.parse(new TextDecoder().decode(reply.body)).data.at(-1), 99_999);
});

test("a Blob's type is the request's, unless a header says otherwise", async () => {
  const body = new Blob(['{"end": 1}'], { type: "image/png" });
  await assert.rejects(client.request("POST", "/v1/ops/arange", { body }), { status: 415 });
  const headers = { "Content-Type": "application/json" };
  await client.request("POST", "/v1/ops/arange", { body, headers });
});

test("connections are kept alive", async () => {
  const { faulty, seen } = await counterThrough("pass");
  for (let i = 0; i < 20; i++) await faulty.add_(1);
  assert.ok(new Set((await seen()).map((request) => request.port)).size <= 2);
});

test("a retry sends the data as it was at the call", async () => {
  const check = async (plan) => {
    const { faulty, count } = await counterThrough(plan);
    const amount = Float64Array.of(1);
    const written = faulty.add_(new tensord.Tensor(amount, []));
    amount[0] = 100;
    await written;
    assert.equal(await count(), 1);
  };
  await Promise.all(["lose", "cut", "gateway", "unknown", "busy", "lose,busy"].map(check));
});

test("a small put stores the data as it was at the call", async () => {
  const { through, count } = await counterThrough("busy");
  const data = Float64Array.of(1);
  const written = through.put("count", data);
  data[0] = 100;
  await written;
  assert.equal(await count(), 1);
});

test("concurrent runs of a program in doubt apply it once", async () => {
  for (const [plan, errors] of [["lose", 1], ["lose,busy", 2]]) {
    const { through, count } = await counterThrough(plan, { retries: 0 });
    const program = through.program();
    program.tensor("count").add_(1);
    for (let i = 0; i < errors; i++)
      await assert.rejects(program.run(), tensord.OutcomeUnknownError);
    await Promise.all([program.run(), program.run()]);
    assert.equal(await count(), 1);
  }
});

test("keys differ even where Math.random is mocked", async () => {
  const { session, count } = await counterThrough("pass");
  const { random } = Math;
  Math.random = () => 0.5;
  const writes = Array.from({ length: 50 }, () => session.tensor("count").add_(1));
  Math.random = random;
  await Promise.all(writes);
  assert.equal(await count(), 50);
});

test("a callback's error is not the network's", async () => {
  const { faulty, seen } = await counterThrough("pass");
  const onDownload = () => assert.fail("a bug");
  await assert.rejects(faulty.get({ onDownload }), { name: "AssertionError" });
  assert.equal((await seen()).length, 1);
});

test("an untrusted certificate leaves no doubt", async () => {
  const wary = new tensord.Client(SECURE_URL, { retries: 0 });
  await assert.rejects(wary.session(), { name: "UnavailableError", message: /certificate/ });
});

test("a redirect is not followed, and HTTPS to a plain port leaves no doubt", async (t) => {
  const moved = createHttpServer((request, reply) =>
    reply.writeHead(307, { Location: SERVER_URL + request.url, Connection: "close" }).end(),
  );
  await once(moved.listen(0, "127.0.0.1"), "listening");
  t.after(() => moved.close());
  for (const [scheme, message] of [["http", /redirect/], ["https", /wrong version/]]) {
    const url = `${scheme}://127.0.0.1:${moved.address().port}`;
    const misled = new tensord.Client(url, { retries: 0 });
    await assert.rejects(misled.session(), { name: "UnavailableError", message });
  }
});

test("silence ends an attempt", async () => {
  const mute = createServer((socket) => socket.unref()).listen(0, "127.0.0.1");
  await once(mute.unref(), "listening");
  const url = `http://127.0.0.1:${mute.address().port}`;
  const { setTimeout } = globalThis;
  globalThis.setTimeout = (action, delay) => setTimeout(action, delay / 100);
  const asked = new tensord.Client(url, { timeout: 1, retries: 0 }).info();
  globalThis.setTimeout = setTimeout;
  await assert.rejects(asked, { name: "UnavailableError", message: /silent/ });
});

test("a deadline, and an abort", async () => {
  const slow = (on) => on.rand([20_000_000]).sort().values.sum();
  const impatient = new tensord.Client(SERVER_URL, { timeout: 0.001 });
  await assert.rejects(slow(impatient).get(), tensord.DeadlineExceededError);
  const signal = AbortSignal.timeout(10);
  await assert.rejects(slow(client).get({ signal }), { name: "TimeoutError" });
});

test("a server that is away", async () => {
  const unused = createServer().listen(0, "127.0.0.1");
  await once(unused, "listening");
  const url = `http://127.0.0.1:${unused.address().port}`;
  await once(unused.close(), "close");
  const expected = { name: "UnavailableError", message: /ECONNREFUSED/ };
  await assert.rejects(new tensord.Client(url, { retries: 1 }).session("x"), expected);
  assert.throws(() => new tensord.Client("localhost:8080"), /http:/);
  assert.throws(() => new tensord.Client("http://me:secret@localhost"), /token/);
});
