// Code that reads as NumPy gives its answer, or is refused.
import assert from "node:assert/strict";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";

import * as tensord from "../../../clients/js/lib/index.js";
import { pack } from "../../../clients/js/lib/safetensors.js";

const { SERVER_URL, PROXY_URL } = process.env;
const client = new tensord.Client(SERVER_URL);
const numbers = async (expression) => (await expression.get()).toNumbers();
const fileOf = (name) => new Blob(pack(new Map([[name, tensord.Tensor.from([5, 6])]]), {}));

async function sessionWith(tensors) {
  const session = await client.session(null, { durable: false });
  for (const [name, data] of Object.entries(tensors)) await session.put(name, data);
  return session;
}

test("a random tensor is drawn once", async () => {
  const s = await sessionWith({});
  const calls = [["rand", 9], ["randn", 9], ["randint", 99, [9]], ["randperm", 99]];
  for (const [op, ...args] of calls) {
    const [first, second] = [s[op](...args), s[op](...args)];
    await s.put("x", first);
    assert.deepEqual(await numbers(s.tensor("x")), await numbers(first));
    assert.deepEqual(await numbers(second), await numbers(second));
    assert.notDeepEqual(await numbers(first), await numbers(second));
  }
});

test("a random write can be repeated under its key", async () => {
  const s = await sessionWith({});
  const write = (key) => s.put("x", s.randn(4), { idempotencyKey: `${s.name} ${key}` });
  assert.deepEqual(await write("a"), await write("a"));
  const first = await numbers(s.tensor("x"));
  await write("b");
  assert.notDeepEqual(await numbers(s.tensor("x")), first);
});

const WRITES = {
  put: (s) => s.put("v", s.tensor("v").mul(2)),
  "in-place op": (s) => s.tensor("v").sub_(1),
  view: (s) => s.tensor("v").unsqueeze(0).T.zero_(),
  append: (s) => s.tensor("v").append_([1]),
  delete: (s) => s.tensor("v").delete(),
  "rename from": (s) => s.tensor("v").rename("w"),
  "rename to": (s) => s.tensor("other").rename("v"),
  putFile: (s) => s.putFile("v", Buffer.from("[1]")),
  importFile: (s) => s.importFile(fileOf("v")),
  request: (s) => client.request("DELETE", `/v1/sessions/${s.name}/tensors/v`),
  "second client": (s) => new tensord.Client(SERVER_URL).existingSession(s.name).put("v", 1),
  program(s) {
    const program = s.program();
    program.tensor("v").add_(1);
    return program.run();
  },
};

test("a formula is refused once what it reads is written", async () => {
  for (const [name, write] of Object.entries(WRITES)) {
    const s = await sessionWith({ v: [1, 3], other: [7], bystander: [4] });
    const [mean, unrelated] = [s.tensor("v").mean(), s.tensor("bystander").mul(2)];
    await write(s);
    await assert.rejects(mean.item(), /StaleExpressionError.*"v".*get\(\) or put\(\)/, name);
    await assert.rejects(s.tensor("bystander").add_(mean), tensord.StaleExpressionError, name);
    assert.equal(await unrelated.item(), 8, name);
    await client.deleteSession(s.name);
    await assert.rejects(unrelated.item(), tensord.StaleExpressionError, name);
  }
});

test("a write counts from when it is sent, unless it is refused", async () => {
  const s = await sessionWith({ w: [2], u: [3] });
  const [w, u] = [s.tensor("w"), s.tensor("u")];
  const gradient = w.mul(u);
  await assert.rejects(w.add_([1, 2]), tensord.InvalidRequestError);
  const both = [w.index_add_(0, [0], gradient), u.index_add_(0, [0], gradient)];
  await assert.rejects(both[1], tensord.StaleExpressionError);
  await both[0];
  assert.deepEqual([await w.item(), await u.item()], [8, 3]);
});

test("a write whose outcome is unknown can be repeated", async () => {
  const s = await sessionWith({ v: [1] });
  const lossy = new tensord.Client(`${PROXY_URL}/lose`, { retries: 0 }).existingSession(s.name);
  const doubled = lossy.tensor("v").mul(2);
  const { idempotencyKey } = await lossy.put("v", doubled).catch((error) => error);
  await assert.rejects(doubled.get(), tensord.StaleExpressionError);
  await lossy.put("v", doubled, { idempotencyKey });
  assert.equal(await s.tensor("v").item(), 2);
});

test("a view is written through, and shows later writes", async () => {
  const s = await sessionWith({ B: [[1, 2], [3, 4]] });
  const B = s.tensor("B");
  const [row, column, element] = [B.slice("0"), B.T.slice("1"), B.slice("0, 0")];
  assert.deepEqual(await row.add_(1).mul_(10).get(), await row.get());
  assert.deepEqual(await numbers(column), [30, 4]);
  await assert.rejects(element.item(), /item\(\) before the write/);
  assert.throws(() => B.flatten().add_(1), /view or a copy/);
  for (const indices of [[0], [null, 1], [B.argmin()]])
    assert.throws(() => B.index(indices).add_(1), /index_put_/);
  assert.deepEqual(await numbers(B.index([[1]]).add_(1)), [[4, 5]]);
  assert.deepEqual(await numbers(B.mul(2).add_(1).neg_()), [[-41, -61], [-7, -9]]);
  assert.deepEqual(await numbers(B), [[20, 30], [3, 4]]);
});

test("any op may follow a write", async () => {
  const s = await sessionWith({ B: [[1, 2], [3, 4]] });
  const B = s.tensor("B");
  assert.equal(await B.add_(1).sum().item(), 14);
  assert.deepEqual(await numbers(B.neg_().T.slice("1").mul_(-1).topk(1).indices), [1]);
  assert.deepEqual(await numbers(B), [[-2, 3], [-4, 5]]);
  await assert.rejects(B.add_([1, 2, 3]).sum().item(), tensord.InvalidRequestError);
});

test("a result is a number where it has one element", async () => {
  const x = client.literal([[1, 2], [3, 4]]);
  const [total, count, all] = await client.run([x.sum(), x.numel(), x]);
  assert.deepEqual([total > 5, total + 1, count * 2, Math.sqrt(count)], [true, 11, 8, 2]);
  assert.equal(`${total} of ${all}`, "10 of [[1,2],[3,4]]");
  assert.deepEqual([all[1][0], all[-1].toArray(), Array.from(all[0])], [3, [3, 4], [1, 2]]);
  assert.deepEqual(await numbers(x.T), [[1, 3], [2, 4]]);
  const several = await x.max(0).get();
  assert.deepEqual([await numbers(x.max(0)[0]), several[1].toNumbers()], [[3, 4], [1, 1]]);
  const misuses = [
    () => all > 5,
    () => all[2],
    () => all.T,
    () => (all[0][0] = 9),
    () => x[0],
    () => x["1:"],
    () => (x[0] = 9),
    () => x.size,
    () => x.shape[0],
    () => Array.from(x),
    () => `${x}`,
    () => x.sum() > 5,
    () => x.sum().item() > 5,
    () => client.run(x.sum()) > 5,
    () => x.fill(0),
    () => x.max(0) > 5,
    () => several > 5,
  ];
  for (const misuse of misuses) assert.throws(misuse, /(Type|Range)Error/, String(misuse));
});

test("a training loop sends a bounded number of steps", async () => {
  const s = await sessionWith({ target: [8] });
  for (const runner of [() => s, () => s.program()]) {
    const sizes = [];
    let [w, expected] = [s.zeros(1), 0];
    for (let round = 0; round < 40; round++) {
      w = w.sub(w.sub(s.tensor("target")).mul(0.125));
      expected -= (expected - 8) * 0.125;
      const found = await runner().run(w, { onUpload: (_, total) => (sizes[round] = total) });
      assert.equal(found.item(), expected);
    }
    assert.ok(Math.max(...sizes.slice(20)) < 1.2 * Math.max(...sizes.slice(0, 10)));
  }
});

test("a loop that carries too much is told to store it", async () => {
  let w = client.zeros(1).expand(5_000_000);
  const loop = async () => {
    for (let round = 0; round < 32; round++) await (w = w.flip(0)).slice("0").item();
  };
  await assert.rejects(loop, /put\(name, value\)/);
});

test("a file may be given by its path", async () => {
  const [s, folder] = [await sessionWith({}), await mkdtemp(join(tmpdir(), "tensord-"))];
  const path = join(folder, "file.safetensors");
  await writeFile(path, Buffer.from(await fileOf("x").arrayBuffer()));
  await s.importFile(path);
  await s.putFile("y", pathToFileURL(path));
  await rm(folder, { recursive: true });
  assert.deepEqual(await numbers(s.tensor("x").add(s.tensor("y"))), [10, 12]);
  await assert.rejects(s.importFile(path), { code: "ENOENT" });
});

test("plain numbers that were stored serve as indices", async () => {
  const s = await sessionWith({ labels: [0, 1, 1], scores: [[1, 2], [3, 4], [5, 6]], half: [0.5] });
  const [labels, scores] = [s.tensor("labels"), s.tensor("scores")];
  assert.deepEqual(await numbers(labels.bincount()), [1, 2]);
  assert.deepEqual(await numbers(scores.gather(1, labels.unsqueeze(1))), [[1], [4], [6]]);
  assert.deepEqual(await numbers(scores.index([labels]).slice(":, 0")), [1, 3, 3]);
  await assert.rejects(scores.take(s.tensor("half")).get(), tensord.InvalidRequestError);
});
