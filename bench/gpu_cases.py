"""The cases of bench.gpu. The large tensors hold 1 GiB, and are float32 by default."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from bench.gpu_operands import Operand, operands
from bench.service import Json

# Tolerances for results that PyTorch rounds to 16 bits, partial sums included.
HALF, BFLOAT = 4e-3, 2e-2


@dataclass(frozen=True)
class Case:
    name: str
    steps: list[Json]  # the last one's result is stored
    torch: Callable[[Any], Any]  # takes the operands, and `torch` itself, as attributes
    gib_moved: float = 0  # the minimum memory traffic, for a memory-bound case
    tolerance: float = 1e-4  # PyTorch accumulates in float32
    with_indices: bool = False  # Indices are stored but not compared, since ties may differ.

    @property
    def kind(self) -> str:
        if len(self.steps) == 1:
            return "single ops"
        return "searches" if self.steps[-1]["op"] == "topk" else "fused chains"

    def operands(self, side: int) -> dict[str, Operand]:
        named = [value for step in self.steps for key, value in step.items() if key != "op"]
        return {name: operand for name, operand in operands(side).items() if name in named}

    def outputs(self, name: str) -> str | list[str]:
        return [name, f"{name}_indices"] if self.with_indices else name


def op(name: str, input: str, /, **params: Any) -> list[Json]:
    return [{"op": name, "input": input} | params]


def chain(*steps: list[Json]) -> list[Json]:
    """Joins steps into a chain, in which each but the last names its result `t`."""
    *earlier, last = (step for (step,) in steps)
    return [*(step | {"as": "t"} for step in earlier), last]


def row_gather(dtype: str, table: str, rows: str) -> Case:
    return Case(
        f"index_select, rows of {dtype}",
        op("index_select", table, dim=0, index=rows),
        lambda d: getattr(d, table).index_select(0, getattr(d, rows)),
        2,
    )


def transposition(dtype: str, matrix: str) -> Case:
    steps = op("transpose", matrix, dim0=0, dim1=1)
    return Case(f"transpose, {dtype}", steps, lambda d: getattr(d, matrix).T.contiguous(), 2)


def search(name: str, table: str, query: str, dtype: str, tolerance: float = 1e-4) -> Case:
    """A search case. PyTorch cannot multiply mixed dtypes, so it gets both operands in `dtype`.

    Rounding the query to 16 bits is far quicker there than widening the table. Its scores are then
    less exact than tensord's float32 ones, so the tolerance matches their precision.
    """

    def best_scores(d: Any) -> Any:
        rows, vector = (getattr(d, each).to(getattr(d.torch, dtype)) for each in (table, query))
        return (rows @ vector).topk(10).values

    steps = chain(op("matmul", table, other=query), op("topk", "t", k=10))
    return Case(f"search, {name}", steps, best_scores, 1, tolerance, with_indices=True)


MAPS = [
    Case("add a scalar", op("add", "x", other=1.5), lambda d: d.x + 1.5, 2),
    Case("add", op("add", "x", other="y"), lambda d: d.x + d.y, 3),
    Case("div", op("div", "x", other="y"), lambda d: d.x / d.y, 3),
    Case("mul by a row", op("mul", "x", other="vector"), lambda d: d.x * d.vector, 2),
    Case("lt", op("lt", "x", other="y"), lambda d: d.x < d.y, 2.25),
    Case("exp", op("exp", "x"), lambda d: d.x.exp(), 2),
    Case("gelu", op("gelu", "x"), lambda d: d.torch.nn.functional.gelu(d.x), 2),
    Case("fmod", op("fmod", "x", other=0.3), lambda d: d.x.fmod(0.3), 2),
    Case("tril", op("tril", "x"), lambda d: d.x.tril(), 1.5),
    Case("cast to float16", op("cast", "x", dtype="float16"), lambda d: d.x.half(), 1.5),
    Case("mul, float64", op("mul", "doubles", other=1.5), lambda d: d.doubles * 1.5, 2),
    Case("mul, float16", op("mul", "halves", other=1.5), lambda d: d.halves * 1.5, 2),
    Case("xor, int32", op("bitwise_xor", "ints", other=5), lambda d: d.ints ^ 5, 2),
    Case("add, uint8", op("add", "bytes", other=3), lambda d: d.bytes + 3, 2),
    Case("transpose", op("transpose", "x", dim0=0, dim1=1), lambda d: d.x.T.contiguous(), 2),
    Case("add, int8", op("add", "int8s", other=3), lambda d: d.int8s + 3, 2),
    Case("mul, int16", op("mul", "int16s", other=2), lambda d: d.int16s * 2, 2),
    Case("mul, bfloat16", op("mul", "bfloats", other=1.5), lambda d: d.bfloats * 1.5, 2),
    Case("add, int64", op("add", "longs", other=3), lambda d: d.longs + 3, 2),
    transposition("uint8", "bytes"),
    transposition("float16", "halves"),
    transposition("float64", "doubles"),
]

REDUCTIONS = [
    Case("sum", op("sum", "x"), lambda d: d.x.sum(), 1, tolerance=1e-3),
    Case("sum, dim 0", op("sum", "x", dim=0), lambda d: d.x.sum(0), 1),
    Case("sum, dim 1", op("sum", "x", dim=1), lambda d: d.x.sum(1), 1),
    Case("mean of rows of 256", op("mean", "table", dim=1), lambda d: d.table.mean(1), 1),
    Case("sum, float64", op("sum", "doubles"), lambda d: d.doubles.sum(), 1),
    Case("amax", op("amax", "x"), lambda d: d.x.amax(), 1),
    Case("argmax, dim 1", op("argmax", "x", dim=1), lambda d: d.x.argmax(1), 1),
    Case("norm", op("norm", "x"), lambda d: d.x.norm(), 1),
    Case("dist", op("dist", "x", other="y"), lambda d: d.x.dist(d.y), 2),
    Case("var, dim 1", op("var", "x", dim=1), lambda d: d.x.var(1), 1),
    Case("softmax, dim 1", op("softmax", "x", dim=1), lambda d: d.x.softmax(1), 2),
    Case("cumsum, dim 1", op("cumsum", "x", dim=1), lambda d: d.x.cumsum(1), 2),
    Case(
        "softmax, rows of 1000",
        op("softmax", "table_1000", dim=1),
        lambda d: d.table_1000.softmax(1),
        2,
    ),
    Case(
        "layer_norm, rows of 1024",
        op("layer_norm", "table_1024"),
        lambda d: d.torch.nn.functional.layer_norm(d.table_1024, [1024]),
        2,
    ),
    Case(
        "layer_norm, long rows",
        op("layer_norm", "x"),
        lambda d: d.torch.nn.functional.layer_norm(d.x, d.x.shape[1:]),
        2,
    ),
]

TYPED_REDUCTIONS = [
    Case("sum, uint8", op("sum", "bytes"), lambda d: d.bytes.sum(), 1, tolerance=0),
    Case("sum, int8", op("sum", "int8s"), lambda d: d.int8s.sum(), 1, tolerance=0),
    Case("sum, int16", op("sum", "int16s"), lambda d: d.int16s.sum(), 1, tolerance=0),
    Case("sum, float16", op("sum", "halves"), lambda d: d.halves.sum(), 1, HALF),
    Case("sum, bfloat16", op("sum", "bfloats"), lambda d: d.bfloats.sum(), 1, BFLOAT),
    Case("sum, int32", op("sum", "ints"), lambda d: d.ints.sum(), 1, tolerance=0),
    Case("sum, int64", op("sum", "longs"), lambda d: d.longs.sum(), 1, tolerance=0),
    Case("amax, uint8", op("amax", "bytes"), lambda d: d.bytes.amax(), 1, tolerance=0),
    Case("amax, float16", op("amax", "halves"), lambda d: d.halves.amax(), 1, tolerance=0),
    Case("amax, int64", op("amax", "longs"), lambda d: d.longs.amax(), 1, tolerance=0),
]

INDEXING = [
    Case(
        "index_select, rows",
        op("index_select", "table", dim=0, index="rows"),
        lambda d: d.table.index_select(0, d.rows),
        2,
    ),
    Case(
        "index_select, columns",
        op("index_select", "x", dim=1, index="columns"),
        lambda d: d.x.index_select(1, d.columns),
    ),
    Case("take", op("take", "x", index="places"), lambda d: d.x.take(d.places)),
    Case(
        "index_copy, rows",
        op("index_copy", "table", dim=0, index="distinct_rows", source="updates"),
        lambda d: d.table.index_copy(0, d.distinct_rows, d.updates),
    ),
    Case(
        "index_add, rows",
        op("index_add", "table", dim=0, index="some_rows", source="updates"),
        lambda d: d.table.index_add(0, d.some_rows, d.updates),
    ),
    Case(
        "put, accumulating",
        op("put", "x", index="places", source="values", accumulate=True),
        lambda d: d.x.put(d.places, d.values, accumulate=True),
    ),
    Case("nonzero", op("nonzero", "sparse"), lambda d: d.sparse.nonzero()),
    row_gather("int8", "int8_table", "int8_rows"),
    row_gather("float16", "half_table", "half_rows"),
    row_gather("float64", "double_table", "double_rows"),
    Case(
        "index_add, half to one row of 256",
        op("index_add", "table", dim=0, index="crowded_rows", source="updates"),
        lambda d: d.table.index_add(0, d.crowded_rows, d.updates),
        tolerance=1e-3,
    ),
    Case(
        "index_add, half to one row of 4",
        op(
            "index_add", "narrow_table", dim=0, index="crowded_narrow_rows", source="narrow_updates"
        ),
        lambda d: d.narrow_table.index_add(0, d.crowded_narrow_rows, d.narrow_updates),
        tolerance=1e-3,
    ),
]

ORDER = [
    Case("median", op("median", "x"), lambda d: d.x.median()),
    Case(
        "kthvalue, dim 1",
        op("kthvalue", "x", k=50, dim=1),
        lambda d: d.x.kthvalue(50, 1).values,
        with_indices=True,
    ),
    Case(
        "topk, dim 1",
        op("topk", "x", k=10, dim=1),
        lambda d: d.x.topk(10, 1).values,
        with_indices=True,
    ),
    Case(
        "sort, 64 MiB",
        op("sort", "values"),
        lambda d: d.values.sort(stable=True).values,
        with_indices=True,
    ),
    Case(
        "topk of one vector",
        op("topk", "long_vector", k=10),
        lambda d: d.long_vector.topk(10).values,
        1,
        tolerance=0,
        with_indices=True,
    ),
]

BLAS = [
    Case("matmul, 8192 x 8192", op("matmul", "a", other="b"), lambda d: d.a @ d.b),
    Case(
        "matmul by a vector", op("matmul", "table", other="query"), lambda d: d.table @ d.query, 1
    ),
    Case(
        "matmul, float16 by a float32 vector",
        op("matmul", "half_table", other="query"),
        lambda d: d.half_table.float() @ d.query,
        1,
    ),
    Case(
        "cdist to 64 rows",
        op("cdist", "table", other="centres"),
        lambda d: d.torch.cdist(d.table, d.centres),
    ),
    Case(
        "matmul, 8192 x 8192, float16",
        op("matmul", "half_a", other="half_b"),
        lambda d: d.half_a @ d.half_b,
        tolerance=HALF,
    ),
    Case(
        "linear, bfloat16 rows of odd length",
        op("linear", "odd_input", weight="odd_weight", bias="odd_bias"),
        lambda d: d.torch.nn.functional.linear(d.odd_input, d.odd_weight, d.odd_bias),
        tolerance=BFLOAT,
    ),
    Case(
        "matmul, float16 by 24 queries",
        op("matmul", "half_table", other="half_queries"),
        lambda d: d.half_table @ d.half_queries,
        1 + 24 / 256,
        HALF,
    ),
    # As in search(), PyTorch does not have to widen the table.
    Case(
        "match, float16 to a float32 row",
        op("match", "query_row", other="half_table"),
        lambda d: (d.half_table - d.query_row.half()).norm(dim=1, dtype=d.torch.float32).square_(),
        1,
        tolerance=1e-3,
    ),
]

SEARCHES = [
    search("float32 x 256", "table", "query", "float32"),
    search("float16 x 384", "half_table_384", "query_384", "float16", HALF),
    search("int8 x 384", "int8_table_384", "query_384", "float16", HALF),
    search("bfloat16 x 768", "bfloat_table_768", "query_768", "bfloat16", BFLOAT),
    search("float32 x 384", "table_384", "query_384", "float32"),
    search("float16 x 768", "half_table_768", "query_768", "float16", HALF),
    search("int8 x 256", "int8_table", "query", "float16", HALF),
]

CHAINS = [
    Case(
        "sum((x - y)^2)",
        chain(op("sub", "x", other="y"), op("square", "t"), op("sum", "t")),
        lambda d: (d.x - d.y).square_().sum(),
        2,
    ),
    Case(
        "relu(x * 2 + y)",
        chain(op("mul", "x", other=2), op("add", "t", other="y"), op("relu", "t")),
        lambda d: (d.x * 2).add_(d.y).relu_(),
        3,
    ),
    Case(
        "tanh((x - row) * 0.5) * y",
        chain(
            op("sub", "x", other="vector"),
            op("mul", "t", other=0.5),
            op("tanh", "t"),
            op("mul", "t", other="y"),
        ),
        lambda d: (d.x - d.vector).mul_(0.5).tanh_().mul_(d.y),
        3,
    ),
    Case(
        "sum(table[rows] * query, dim 1)",
        chain(
            op("index_select", "table", dim=0, index="rows"),
            op("mul", "t", other="query"),
            op("sum", "t", dim=1),
        ),
        lambda d: d.table.index_select(0, d.rows).mul_(d.query).sum(1),
        1,
    ),
]

# The kinds are interleaved, so that an interrupted run has timed some of each.
KINDS = [MAPS, REDUCTIONS, TYPED_REDUCTIONS, INDEXING, ORDER, BLAS, SEARCHES, CHAINS]
CASES = [case for turn in zip_longest(*KINDS) for case in turn if case]
