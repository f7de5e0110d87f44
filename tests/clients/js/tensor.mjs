import assert from "node:assert/strict";
import test from "node:test";

import { Client, Tensor } from "../../../clients/js/lib/index.js";
import { DTYPES } from "../../../clients/js/lib/tensor.js";

const client = new Client(process.env.SECURE_URL, { token: process.env.TOKEN });

test("every dtype comes back as it went", async () => {
  for (const [dtype, { array }] of Object.entries(DTYPES)) {
    for (const shape of [[], [0, 3], [2, 3]]) {
      const count = shape.reduce((a, b) => a * b, 1);
      const bits = array.name.startsWith("Big") ? (i) => BigInt(i % 2) : (i) => i % 2;
      const whole = array.from({ length: count + 1 }, (_, i) => bits(i));
      const sent = new Tensor(whole.subarray(1), shape, dtype);
      const [, back] = await client.run([client.literal(true), client.literal(sent)]);
      assert.deepEqual(back, sent);
    }
  }
});

test("16-bit floats read as the server reads them", async () => {
  const bits = Uint16Array.from({ length: 65536 }, (_, i) => i);
  for (const dtype of ["float16", "bfloat16"]) {
    const tensor = new Tensor(bits, undefined, dtype);
    const wide = await client.literal(tensor).cast("float64").get();
    assert.deepEqual(tensor.toArray(), wide.toArray());
  }
});

test("plain arrays take a dtype from their elements", () => {
  const cases = [
    [[[1, 2], [3, 4]], "float64", [2, 2]],
    [[1n, -2n], "int64", [2]],
    [[1n, 2n ** 64n - 1n], "uint64", [2]],
    [true, "bool", []],
    [[[], []], "float64", [2, 0]],
  ];
  for (const [elements, dtype, shape] of cases) {
    const tensor = Tensor.from(elements);
    assert.deepEqual([tensor.dtype, tensor.shape, tensor.toArray()], [dtype, shape, elements]);
  }
  const rows = Tensor.from([Float32Array.of(1, 2), Float32Array.of(3, 4)]);
  assert.deepEqual(rows, new Tensor(Float32Array.of(1, 2, 3, 4), [2, 2]));
});

test("nothing is silently changed on its way into a tensor", () => {
  const wrong = [
    [[1, 2], [3]],
    [1, [2]],
    [1, null],
    [1, "2"],
    [1, 2n],
    [2n ** 63n, -1n],
    [2n ** 64n],
    new Array(2),
    [Int8Array.of(1), [300]],
    undefined,
  ];
  for (const elements of wrong) assert.throws(() => Tensor.from(elements), String(elements));
  assert.throws(() => new Tensor([1, 2]), /Tensor.from/);
  assert.throws(() => new Tensor(Float32Array.of(1), [2]), /shape/);
  assert.throws(() => new Tensor(Float32Array.of(1), [1], "float16"), /cannot hold/);
});

test("64-bit integers are exact, or refused", async () => {
  const big = 2n ** 61n + 1n;
  const sum = await client.literal([big, 1n]).add(big - 2n).get();
  assert.deepEqual(sum.toArray(), [2n * big - 2n, big - 1n]);
  assert.throws(() => sum.toNumbers(), RangeError);
  assert.deepEqual(Tensor.from([3n]).toNumbers(), [3]);
  assert.equal(await client.literal(0).add(2 ** 60).item(), 2 ** 60);
  assert.equal(await client.literal(0).add(1e20).item(), 1e20);
});

test("a tensor survives JSON.stringify", () => {
  const spelled = (elements) => JSON.parse(JSON.stringify(Tensor.from(elements))).data;
  assert.deepEqual(spelled([1n, 2n ** 62n]), [1, "4611686018427387904"]);
  assert.deepEqual(spelled([0.5, NaN, -Infinity]), [0.5, "NaN", "-Infinity"]);
});
