// Expressions of several sessions. ../vectors/sessions.json has the requests.
import assert from "node:assert/strict";
import test from "node:test";

import { Client, StaleExpressionError } from "../../../clients/js/lib/index.js";

const client = new Client(process.env.SERVER_URL);
const numbers = async (expression) => (await expression.get()).toNumbers();

/** A user's session with the vector `x`, and a shared one with the matrix `w`. */
async function twoSessions(settings) {
  const [user, models] = [await client.session(null, settings), await client.session()];
  await user.put("x", [1, 10]);
  await models.put("w", [[1, 2], [3, 4]]);
  return { user, models, x: user.tensor("x"), w: models.tensor("w") };
}

test("every way to read", async () => {
  const { user, models, x, w } = await twoSessions();
  const third = await client.session();
  await third.put("i", [1n, 0n]);
  const i = third.tensor("i");
  assert.deepEqual(await numbers(w.matmul(x).index([i])), [43, 21]);
  assert.deepEqual(await numbers(w.matmul(x).sub(Float64Array.of(1, 3))), [20, 40]);
  assert.deepEqual(await numbers(client.stack([x, w.slice("1")])), [[1, 10], [3, 4]]);
  assert.deepEqual(await numbers(user.ones(2).add(models.arange(2))), [1, 2]);
  assert.deepEqual((await w.matmul(x).topk(1).get()).values.toNumbers(), [43]);
  for (const runner of [client, user, models, third, third.program()]) {
    const results = await runner.run({ w, rest: [x, i] });
    assert.deepEqual(results.w.toNumbers(), [[1, 2], [3, 4]]);
    assert.deepEqual(results.rest.map((each) => each.toNumbers()), [[1, 10], [1, 0]]);
  }
});

test("every way to write", async () => {
  const { user, w } = await twoSessions();
  await user.put("w", w, { dtype: "float32" });
  const own = user.tensor("w");
  await own.add_(w).mul_(w);
  await own.slice("0").sub_(w.slice("1"));
  await own.append_(w.slice(":1"));
  assert.deepEqual(await numbers(own), [[-1, 4], [18, 32], [1, 2]]);
  assert.deepEqual(await numbers(w), [[1, 2], [3, 4]]);
});

test("a program sees its own writes and the other session", async () => {
  const { user, w } = await twoSessions();
  const program = user.program();
  program.put("w", w);
  program.tensor("w").mul_(10);
  const difference = await program.run(program.tensor("w").sub(w));
  assert.deepEqual(difference.toNumbers(), [[9, 18], [27, 36]]);
  assert.deepEqual(Object.keys(program.stored), ["w"]);
});

test("only a write to the tensor that was read makes it stale", async () => {
  const { user, models, w } = await twoSessions();
  const total = w.sum();
  await user.put("w", total);
  assert.equal((await user.run(total)).item(), 10);
  const options = { idempotencyKey: user.name };
  await models.put("w", 0, options);
  await assert.rejects(user.put("w", total, options), StaleExpressionError);
});

test("a read that waits to choose its session never sees a later write", async () => {
  const { x, w } = await twoSessions();
  const formula = w.matmul(x);
  const before = formula.get();
  formula.add_(x);
  assert.deepEqual((await before).toNumbers(), [21, 43]);

  const fresh = await twoSessions();
  const overtaken = assert.rejects(fresh.w.matmul(fresh.x).get(), StaleExpressionError);
  await Promise.all([overtaken, fresh.w.add_(1)]);
});

test("a loop carries a value of two sessions", async () => {
  const { x, w } = await twoSessions();
  let total = x.sum();
  for (let count = 1; count <= 40; count++) {
    total = total.add(w.sum());
    assert.equal(await total.item(), 11 + 10 * count);
  }
});

test("a GPU comes after a scratch session and before a small one", async (context) => {
  const request = context.mock.method(client._transport, "request");
  for (const durable of [true, false]) {
    const { user, models, x, w } = await twoSessions({ durable });
    const described = { ...(await models.info()), device: "cuda:0" };
    models._firstInfo = async () => described;
    assert.deepEqual(await numbers(x.matmul(w)), [31, 42]);
    const [, path] = request.mock.calls.at(-1).arguments;
    assert.equal(path, `/v1/sessions/${(durable ? models : user).name}/run`);
  }
});

test("what is missing is named", async () => {
  const { user, models, x } = await twoSessions();
  const missing = {
    tensor_not_found: models.tensor("v"),
    session_not_found: client.existingSession("absent").tensor("w"),
  };
  for (const [code, operand] of Object.entries(missing)) {
    await assert.rejects(x.add(operand).get(), { code });
    await assert.rejects(user.put("y", operand), { code });
  }
});
