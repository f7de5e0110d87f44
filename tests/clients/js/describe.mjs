// An expression's dtype and shape, which the server finds without computing it.
import assert from "node:assert/strict";
import test from "node:test";
import { inspect } from "node:util";

import { Client, StaleExpressionError, Tensor } from "../../../clients/js/lib/index.js";
import { unpack } from "../../../clients/js/lib/safetensors.js";

const { SERVER_URL, PROXY_URL } = process.env;
const client = new Client(SERVER_URL);
const typeError = (message) => ({ name: "TypeError", message });

async function sessionWithMatrix() {
  const s = await client.session();
  await s.put("x", [[1, 0, 3], [4, 5, 0]], { dtype: "float32" });
  return { s, x: s.tensor("x") };
}

/** Returns the program and the number of arrays in each request that `action` makes. */
async function requestsOf(action) {
  const transport = client._transport;
  const sent = [];
  transport.request = (method, path, options) => {
    sent.push(new Blob([...options.body]).arrayBuffer().then(unpack));
    return Object.getPrototypeOf(transport).request.call(transport, method, path, options);
  };
  try {
    await action();
  } finally {
    delete transport.request;
  }
  return (await Promise.all(sent)).map(({ metadata, tensors }) => {
    return { ...JSON.parse(metadata.request), arrays: tensors.size };
  });
}

test("each kind of expression is described as it is computed", async () => {
  const [{ s, x }, other] = [await sessionWithMatrix(), await sessionWithMatrix()];
  await s.putProgram("f", s.parameter("q").linear(x));
  const kinds = {
    stored: x,
    view: x.T.slice("1:"),
    scalar: x.argmax(),
    empty: x.slice(":0"),
    local: client.literal(Int8Array.of(1, 2)),
    promoted: x.add(Float64Array.of(1)).mul(2),
    changed: x.gt(0).logical_not_(),
    mixed: x.matmul(other.x.T),
    lazy: s.lazyCall("f", { q: other.x.slice("0") }).result,
    mask: x.masked_select(x.gt(0)),
    ...x.topk(2),
  };
  for (const [kind, expression] of Object.entries(kinds)) {
    const { dtype, shape } = await expression.get();
    assert.deepEqual(await expression.describe(), { dtype, shape }, kind);
    const found = [await expression.dtype, await expression.shape, await expression.ndim];
    assert.deepEqual(found, [dtype, shape, shape.length], kind);
  }
});

test("nothing is computed, and errors are those of a run", async () => {
  const huge = new Client(SERVER_URL, { device: "cpu" }).ones([2 ** 30, 2 ** 10], "float16");
  assert.deepEqual(await huge.exp().describe(), { dtype: "float16", shape: [2 ** 30, 2 ** 10] });
  await assert.rejects(huge.matmul(huge).shape, { code: "invalid_shape", op: "matmul" });
  await assert.rejects(client.existingSession("absent").tensor("x").dtype, { status: 404 });
  await assert.rejects(huge.describe({ signal: AbortSignal.abort() }), { name: "AbortError" });
  await assert.rejects(huge.describe({ onProfile() {} }), typeError(/no option "onProfile"/));
});

test("arrays are sent only if a shape depends on their elements", async () => {
  const rows = Array.from({ length: 2000 }, (_, i) => Int32Array.of(i % 2, 0));
  const table = client.stack(rows).add(Float32Array.of(0));
  const ask = async (expression, shape) => {
    const sent = await requestsOf(async () => assert.deepEqual(await expression.shape, shape));
    return sent.map(({ parameters = {}, arrays }) => [Object.keys(parameters).length, arrays]);
  };
  assert.deepEqual(await ask(table, [2000, 2]), [[2, 0]]);
  assert.deepEqual(await ask(table.nonzero(), [1000, 2]), [[2, 0], [0, 2001]]);

  const ragged = Array.from({ length: 1030 }, (_, i) => new Int8Array(i));
  assert.deepEqual(await ask(client.cat(ragged), [(1030 * 1029) / 2]), [[1024, 6]]);
});

test("a program's expression follows its earlier writes, which are not made", async () => {
  const { s, x } = await sessionWithMatrix();
  await s.putProgram("f", s.parameter("q").nonzero());
  const program = s.program();
  const own = program.tensor("x");
  const places = own.nonzero();
  const { result } = program.call("f", { q: Int8Array.of(1, 0, 1) });
  program.require("x", (await s.describe("x")).version);
  own.append_(new Tensor(new Float32Array(3), [1, 3]));
  program.put("total", own.sum(1, { dtype: "float64" }));

  assert.deepEqual([await places.shape, await result.shape], [[4, 2], [2, 1]]);
  assert.deepEqual([await own.shape, await own.add(x.slice("0")).T.shape], [[3, 3], [3, 3]]);
  assert.deepEqual(await program.tensor("total").describe(), { dtype: "float64", shape: [3] });
  const refused = () => assert.rejects(own.nonzero().shape, typeError(/program's writes/));
  assert.equal((await requestsOf(refused)).length, 1);
  assert.deepEqual((await s.tensors()).map(({ name, shape }) => [name, shape]), [["x", [2, 3]]]);

  await program.run();
  assert.deepEqual(await x.shape, [3, 3]);
  await assert.rejects(own.shape, typeError(/before run/));
});

test("a formula with parameters", async () => {
  const { s, x } = await sessionWithMatrix();
  const formula = (declaration) => s.parameter("q", declaration).linear(x);
  const fixed = formula({ dtype: "float64", shape: [5, 3] });
  assert.deepEqual(await fixed.describe(), { dtype: "float64", shape: [5, 2] });
  await assert.rejects(fixed.nonzero().shape, typeError(/until the parameters have values/));

  for (const size of ["batch", null]) {
    const free = formula({ dtype: "float32", shape: [size, 3] });
    assert.deepEqual([await free.dtype, await free.argmax(1).dtype], ["float32", "int64"]);
    for (const asked of [free.shape, free.ndim, free.describe()])
      await assert.rejects(asked, typeError(/"q" has a free size/));
    await assert.rejects(free.topk(2, 0).values.dtype, /with 1 for each free size/);
  }
  for (const declaration of [undefined, { dtype: "float32" }, { shape: [3] }])
    await assert.rejects(formula(declaration).dtype, typeError(/"q" needs a dtype and a shape/));
});

test("it follows a chained write, and a stale expression has none", async () => {
  const { s, x } = await sessionWithMatrix();
  const old = x.add(1);
  assert.deepEqual(await x.append_([[7, 8, 9]]).shape, [3, 3]);
  assert.deepEqual(await x.append_([[7, 8, 9]]).T.describe(), { dtype: "float32", shape: [3, 4] });
  assert.deepEqual([await x.neg_().sum(0).ndim, await x.neg_().argmax().dtype], [1, "int64"]);
  await assert.rejects(x.add_([1, 2]).shape, { code: "invalid_shape" });
  await assert.rejects(old.shape, StaleExpressionError);

  const row = x.slice("0");
  await s.put("x", [1]);
  await assert.rejects(row.describe(), StaleExpressionError);
  assert.deepEqual(await x.shape, [1]);
});

test("it is retried as a read, and makes no lazy call stale", async () => {
  const { s } = await sessionWithMatrix();
  await s.putProgram("f", s.tensor("x").sum(0));
  const url = `${PROXY_URL}/lose,describing`;
  const { result } = new Client(url).existingSession(s.name).lazyCall("f");
  assert.deepEqual(await result.shape, [3]);
  assert.deepEqual((await (await fetch(`${url}/seen`)).json()).map(({ key }) => key), [null, null]);
  assert.deepEqual((await result.get()).flat(), [5, 5, 3]);
});

test("it is no round of a loop, and fixes no seed", async () => {
  let w = client.zeros(1).expand(5_000_000);
  const loop = async () => {
    for (let round = 0; round < 40; round++) assert.equal(await (w = w.flip(0)).ndim, 1);
  };
  assert.equal((await requestsOf(loop)).length, 40);

  const s = await client.session();
  const draw = s.rand(4);
  assert.deepEqual(await draw.shape, [4]);
  const kept = s.rand(100_000).lt(draw.sum().div(4)).nonzero();
  assert.deepEqual(await kept.shape, (await s.put("kept", kept)).shape);
  await s.putProgram("f", draw);
  assert.notDeepEqual((await s.call("f")).result.flat(), (await s.call("f")).result.flat());
});

test("a forgotten await throws, and leaves no rejection unhandled", async () => {
  const { x } = await sessionWithMatrix();
  const [wrong, written] = [x.matmul(x), x.neg_()];
  const misuses = [
    () => wrong.shape[0],
    () => wrong.shape[-1],
    () => wrong.shape.length,
    () => wrong.ndim > 1,
    () => `${wrong.dtype}`,
    () => JSON.stringify(wrong.shape),
    () => client.zeros(wrong.shape),
    () => client.zeros(1).describe().shape,
    () => written.shape[0],
    () => written.describe().dtype,
  ];
  for (const misuse of misuses) assert.throws(misuse, typeError(/await it first/), String(misuse));
  assert.match(inspect(wrong.shape), /Promise/);
  assert.throws(() => x.topk(1).shape, typeError(/several results/));
  await written;
  // The test runner fails on any of the rejections above that is unhandled by now.
  await assert.rejects(x.matmul(x).shape, { code: "invalid_shape" });
});

test("printing an expression, or using it as an operand, sends nothing", async () => {
  const { s, x } = await sessionWithMatrix();
  const sent = await requestsOf(() => {
    const all = [x, x.add(x), x.topk(1), client.cat([x, x]), s.lazyCall("f", { x }).y];
    assert.match(inspect(all, { showHidden: true, depth: null }), /Expression/);
    s.program().put("y", x.T);
    assert.throws(() => client.literal(x), TypeError);
    assert.throws(() => client.literal([1], x), TypeError);
  });
  assert.deepEqual(sent, []);
});
