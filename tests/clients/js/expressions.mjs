import assert from "node:assert/strict";
import test from "node:test";

import * as tensord from "../../../clients/js/lib/index.js";

const { SERVER_URL } = process.env;
const client = new tensord.Client(SERVER_URL);
const numbers = async (expression) => (await expression.get()).toNumbers();

test("every op gives what its example does over HTTP", async () => {
  const post = async (op, body) => {
    const init = { method: "POST", body: JSON.stringify(body) };
    return (await fetch(`${SERVER_URL}/v1/ops/${op}`, init)).json();
  };
  const { ops } = await (await fetch(`${SERVER_URL}/v1/ops`)).json();
  assert.ok(ops.length > 100);
  for (const { name, params, example } of ops.filter((op) => !op.needs_session)) {
    const { input, ...rest } = example;
    let result;
    if (params[0].name === "input") {
      const { dtype } = await post("clone", { input });
      const elements = JSON.parse(JSON.stringify(input), (_, v) => (v.trim ? Number(v) : v));
      result = client.literal(elements).cast(dtype)[name](rest);
    } else {
      result = client[name](example);
    }
    assert.deepEqual(JSON.parse(JSON.stringify(await result.get())), await post(name, example));
  }
});

test("wrong arguments are named", async () => {
  const x = client.literal([[1, 2], [3, 4]]);
  assert.throws(() => x.sum({ axis: 0 }), /sum\(dim, keepdim, dtype\) has no parameter "axis"/);
  assert.throws(() => x.sum(0, { dim: 1 }), /twice/);
  assert.throws(() => x.abs(1), /1 arguments/);
  assert.throws(() => x.clamp(0, x.mean().item()), /await it/);
});

test("PyTorch's positional calls mean the same, or are refused", async () => {
  assert.deepEqual((await client.randn(3, 4, { dtype: "float32" }).get()).shape, [3, 4]);
  const x = client.arange(6).reshape(2, 3);
  assert.deepEqual(await numbers(x.topk(1, 1, true, false).values), [[2], [5]]);
  assert.throws(() => x.layer_norm([3]), TypeError);
  assert.throws(() => client.randn([3], 4), TypeError);
});

test("local data is taken as it is at the call", async () => {
  const session = await client.session();
  await session.put("hits", [0, 0]);
  const [program, buffer, index] = [session.program(), Buffer.alloc(1), [0]];
  for (const number of [0, 1]) {
    buffer[0] = index[0] = number;
    program.put(`k${number}`, buffer);
    program.tensor("hits").index_add_(0, index, 1);
  }
  const results = await program.run(["k0", "k1", "hits"].map((name) => program.tensor(name)));
  assert.deepEqual(results.map((tensor) => tensor.toNumbers()), [[0], [1], [1, 1]]);
});

test("operands of every kind", async () => {
  const x = client.literal(Float32Array.of(1, 2));
  assert.deepEqual((await x.mul([0.5, Infinity]).get()).data, Float32Array.of(0.5, Infinity));
  assert.equal((await client.literal([1], { dtype: "float32" }).get()).dtype, "float32");
  const rows = [Float32Array.of(1, 0), Float32Array.of(1, 1)];
  assert.deepEqual(await numbers(x.matmul(rows)), [3, 2]);
  assert.deepEqual(await numbers(client.cat([x, [3], Int8Array.of(4)])), [1, 2, 3, 4]);
  assert.deepEqual(await numbers(client.literal(rows).index([null, [1]])), [[0], [1]]);
  assert.equal(await client.literal(5n).add(-0).item(), 5n);
});

test("run mirrors what it is given", async () => {
  const x = client.literal([2, 1]);
  const { values, indices } = await client.run(x.sort());
  assert.deepEqual([values.toArray(), indices.toArray()], [[1, 2], [1n, 0n]]);
  const [sum, same] = await client.run([x.sum(), x]);
  assert.deepEqual([sum.item(), same.toArray()], [3, [2, 1]]);
  const nested = await client.run({ best: [x.topk(1)] });
  assert.deepEqual([nested.best[0].indices.flat(), await x.argmax().toNumber()], [[0], 0]);
  await assert.rejects(client.run({ wrong: 1 }), /takes expressions/);
});

test("a session's writes happen at once", async () => {
  const session = await client.session();
  await session.put("a", client.zeros([0, 2], "float32"));
  assert.deepEqual((await session.tensor("a").append_([[1, 2]])).shape, [1, 2]);
  await session.tensor("a").append_(session.literal([]).normalize());
  await session.tensor("a").rename("__proto__");
  assert.deepEqual((await session.export()).get("__proto__").toArray(), [[1, 2]]);
  assert.deepEqual(await numbers(session.tensor("__proto__")), [[1, 2]]);
  await session.tensor("__proto__").delete();
  assert.deepEqual(await session.tensors(), []);
});

test("a long chain with shared parts", async () => {
  let x = client.literal(1);
  for (let i = 0; i < 5000; i++) x = x.add(x).div(2);
  assert.equal(await x.item(), 1);
});

test("an index that a lookup missed is named", () => {
  assert.throws(() => client.literal([1, 2]).take([0, undefined]), /element 1 is undefined/);
});

test("expressions stay where they belong", async () => {
  const session = await client.session();
  const other = new tensord.Client(SERVER_URL).existingSession(session.name);
  await session.put("x", 1);
  const [x, program] = [session.tensor("x"), session.program()];
  assert.equal(await client.literal(2).add(x).item(), 3);
  const misuses = [
    () => x.add(other.tensor("x")),
    () => other.run(x),
    () => client.run(other.tensor("x")),
    () => client.run(program.tensor("x")),
    () => program.tensor("x").add(session.program().tensor("x")),
    () => program.tensor("x").get(),
    () => x.add_(program.tensor("x")),
    () => x.add("x"),
    () => x.add([x]).get(),
    () => x + 1,
    () => JSON.stringify(x),
    () => x.get({ dtype: "float16" }),
    () => session.literal([1], "float32"),
    () => session.put("y", Buffer.alloc(4), { dtype: "float32" }),
    () => program.run([], { idempotencyKey: "k" }),
    () => new tensord.Client(SERVER_URL, "a token"),
    () => session.tensor("NaN"),
  ];
  for (const misuse of misuses) await assert.rejects(async () => misuse(), TypeError);
});
