// Compiled, and never run, against the installed package. Each expected error must occur.
import { Client, Description, Descriptor, Dtype, NotFoundError, Stored, Tensor } from "tensord";

const session = await new Client("http://127.0.0.1:8080", { token: "secret" }).session("demo");
const x: Stored = session.tensor("x");

const total: Tensor = await x.sub(Float32Array.of(1)).square().sum(0, { keepdim: true }).get();
const { values, indices } = await x.topk(3, { largest: false }).get();
const [largest, where] = await session.run([x.max(), x.max(1).indices]);
const { range } = await session.run({ range: session.arange(5) });
const changed: Descriptor = await x.index_add_(0, [1n], 1);
const shapes: number[][] = [total, values, indices, largest, where, range, changed].map(
  (each) => each.shape,
);

const first: number = new Tensor(Float32Array.of(1)).data[0];
const best: Tensor = (await session.run(session.randn(3, 4, { seed: first }).topk(1))).indices;

const ranked = await session.run([[1], [2]].map((q) => x.matmul(session.literal(q)).topk(1)));
const scores: string[] = ranked[0].values.flat().map((score) => score.toFixed(2));
const count: number = await x.numel().toNumber();

const [rows]: number[] = await x.T.shape;
const kind: Dtype = await x.topk(await x.ndim).indices.dtype;
const described: Description = await x.cast(kind).narrow(0, 0, rows).describe({});

await x.T.slice("0").add_(1);
await session.importFile("model.safetensors");

const program = session.program();
program.tensor("x").add_(program.randint(10, [3]));
await program.run().catch((error) => error instanceof NotFoundError && error.code?.length);

const query = session.parameter("query", { dtype: "float32", shape: ["batch", null, 3] });
const writes: boolean = (await session.putProgram("best", query.linear(x).topk(2))).writes;
await session.putProgram("model", "model.onnx");
const called: Tensor = (await session.call("best", { query: [[[1, 2, 3]]] })).indices;
await session.lazyCall("best", { query: x }).values.sum().get({ onProfile: (p) => p.parts[0].kind });

// @ts-expect-error: a call's arguments have names
session.call("best", [x]);
// @ts-expect-error: there is no such op
x.summ();
// @ts-expect-error: or parameter
x.sum({ axis: 0 });
// @ts-expect-error: or dtype
x.cast("float8");
// @ts-expect-error: PyTorch has a shape in this place
x.layer_norm([3]);
// @ts-expect-error: k is required
x.topk();
// @ts-expect-error: with no dim there is one result
x.max().indices;
// @ts-expect-error: only a stored tensor has a name to change
x.abs().rename("y");
// @ts-expect-error: an expression takes no subscript
x[0];
// @ts-expect-error: a shape must be awaited
x.shape[0];
// @ts-expect-error: as must the number of dims
x.ndim === 2;
// @ts-expect-error: several results have a shape each
x.topk(3).shape;
// @ts-expect-error: a result has only the keys that were asked for
(await session.run({ x })).y;
