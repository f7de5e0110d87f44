// Stored programs, beyond what ../vectors/stored.json can express.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { Client, StaleExpressionError } from "../../../clients/js/lib/index.js";

const { SERVER_URL, MODELS } = process.env;
const client = new Client(SERVER_URL);

test("a model from a path or bytes", async () => {
  const session = await client.session();
  const stored = await session.putProgram("scale", `${MODELS}/twice.onnx`);
  assert.deepEqual([stored.format, stored.weights], ["onnx", ["scale/w"]]);
  assert.deepEqual(await session.programs(), [await session.describeProgram("scale")]);
  assert.deepEqual((await session.call("scale", { x: Float32Array.of(1, 2) })).y.flat(), [2, 4]);

  const old = session.tensor("scale/w").add(1);
  await session.putProgram("scale", readFileSync(`${MODELS}/thrice.onnx`));
  await assert.rejects(old.get(), StaleExpressionError);
  assert.equal(await session.lazyCall("scale", { x: [1, 2] }).y.sum().item(), 9);
  const refusal = { name: "InvalidRequestError", code: "unsupported_model" };
  await assert.rejects(session.putProgram("scale", `${MODELS}/odd.onnx`), refusal);
  await session.deleteProgram("scale");
  assert.deepEqual([await session.programs(), await session.tensors()], [[], []]);
});

test("a copy of a session has programs of its own", async () => {
  const session = await client.session();
  await session.put("w", 2);
  await session.putProgram("inner", session.parameter("x").mul(session.tensor("w")));
  await session.putProgram("outer", session.lazyCall("inner", { x: 3 }).result.add(1));
  assert.ok((await session.export()).has("\tprogram/outer"));
  for (const format of ["safetensors", "npz"]) {
    const copy = await client.session();
    await copy.importFile(await session.exportFile(format));
    await copy.put("w", 10);
    assert.equal((await copy.call("outer")).result.item(), 31);
  }
});

test("a long constant is kept, and each call draws anew unless there is a seed", async () => {
  const session = await client.session();
  const long = BigInt64Array.from({ length: 50_000 }, (_, i) => BigInt(i) << 40n);
  const draws = { free: session.rand(4), fixed: session.rand(4, { seed: 1 }) };
  await session.putProgram("f", { ...draws, long: session.literal(long) });
  const [first, second] = [await session.call("f"), await session.call("f")];
  assert.deepEqual(first.long.data, long);
  assert.deepEqual(first.fixed.flat(), second.fixed.flat());
  assert.notDeepEqual(first.free.flat(), second.free.flat());
});

test("a lazy call's results cannot be listed, and its arguments need names", async () => {
  const session = client.existingSession("absent");
  await assert.rejects(session.run(session.lazyCall("f")), /pick one/);
  assert.throws(() => session.lazyCall("f", [1, 2]), /by name/);
});

test("profiles", async () => {
  const session = await client.session();
  await session.put("w", [1, 2, 3]);
  const [w, program] = [session.tensor("w"), session.program()];
  await session.putProgram("f", session.parameter("x").mul(w).exp());
  const ops = [];
  const onProfile = ({ parts }) => ops.push(parts.flatMap(({ steps }) => steps.map((s) => s.op)));
  await session.call("f", { x: 2 }, { onProfile });
  await session.call("f", { x: w.add(1) }, { onProfile });
  await w.exp().get({ onProfile });
  await program.run(program.tensor("w").exp(), { onProfile });
  assert.deepEqual(ops.map((each) => each.includes("exp")), [true, true, true, true]);
});
