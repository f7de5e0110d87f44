"""Every op of the Torch set, on float32 unless said. Each case: tensord, NumPy, PyTorch."""

import numpy as np
import torch

from bench import numpy_forms as forms
from bench.case import PAIR, Case, op, values_only
from bench.operands import COUNT, SIDE, SQUARE

INDEXING = [
    Case(
        "index_select, rows",
        op("index_select", input="table", dim=0, index="rows"),
        lambda d: d.table.take(d.rows, axis=0),
        lambda d: d.table.index_select(0, d.rows),
    ),
    Case(
        "index_select, columns",
        op("index_select", input="x", dim=1, index="columns"),
        lambda d: d.x.take(d.columns, axis=1),
        lambda d: d.x.index_select(1, d.columns),
    ),
    Case(
        "index_copy",
        op("index_copy", input="table", dim=0, index="distinct_rows", source="updates"),
        lambda d: forms.assigned(d.table.copy(), d.distinct_rows, d.updates),
        lambda d: d.table.index_copy(0, d.distinct_rows, d.updates),
    ),
    Case(
        "index_copy_",
        op("index_copy_", input="table", dim=0, index="distinct_rows", source="updates"),
        lambda d: forms.assigned(d.table, d.distinct_rows, d.updates),
        lambda d: d.table.index_copy_(0, d.distinct_rows, d.updates),
    ),
    Case(
        "index_add",
        op("index_add", input="table", dim=0, index="rows", source="updates"),
        lambda d: forms.added_at(d.table.copy(), d.rows, d.updates),
        lambda d: d.table.index_add(0, d.rows, d.updates),
    ),
    Case(
        "index_add_",
        op("index_add_", input="table", dim=0, index="rows", source="updates"),
        lambda d: forms.added_at(d.table, d.rows, d.updates),
        lambda d: d.table.index_add_(0, d.rows, d.updates),
    ),
    Case(
        "index_fill",
        op("index_fill", input="table", dim=0, index="rows", value=1.5),
        lambda d: forms.assigned(d.table.copy(), d.rows, 1.5),
        lambda d: d.table.index_fill(0, d.rows, 1.5),
    ),
    Case(
        "take",
        op("take", input="x", index="places"),
        lambda d: d.x.take(d.places),
    ),
    Case(
        "put",
        op("put", input="x", index="places", source="values"),
        lambda d: forms.put(d.x.copy(), d.places, d.values),
        lambda d: d.x.put(d.places, d.values),
    ),
    Case(
        "index, two axes",
        op("index", input="x", indices=["i", "j"]),
        lambda d: d.x[d.i, d.j],
    ),
    Case(
        "index_put, two axes",
        op("index_put", input="x", indices=["i", "j"], values="values"),
        lambda d: forms.assigned(d.x.copy(), (d.i, d.j), d.values),
        lambda d: d.x.index_put((d.i, d.j), d.values),
    ),
    Case(
        "index_put_, accumulating",
        op("index_put_", input="x", indices=["i", "j"], values="values", accumulate=True),
        lambda d: forms.added_at(d.x, (d.i, d.j), d.values),
        lambda d: d.x.index_put_((d.i, d.j), d.values, accumulate=True),
    ),
]

REDUCTION = [
    Case("sum", op("sum", input="x"), lambda d: d.x.sum(), lambda d: d.x.sum(), tolerance=1e-4),
    Case(
        "sum, dim 0",
        op("sum", input="x", dim=0),
        lambda d: d.x.sum(axis=0),
        lambda d: d.x.sum(0),
        tolerance=1e-4,
    ),
    Case(
        "prod, dim 1",
        op("prod", input="near_one", dim=1),
        lambda d: d.near_one.prod(axis=1),
        lambda d: d.near_one.prod(1),
        tolerance=1e-4,
    ),
    Case(
        "mean, dim 1",
        op("mean", input="x", dim=1),
        lambda d: d.x.mean(axis=1),
        lambda d: d.x.mean(1),
    ),
    Case(
        "min, dim 1",
        op("min", input="x", dim=1, out=PAIR),
        lambda d: forms.with_indices(np.argmin, d.x, 1),
        lambda d: d.x.min(1),
    ),
    Case(
        "max, dim 1",
        op("max", input="x", dim=1, out=PAIR),
        lambda d: forms.with_indices(np.argmax, d.x, 1),
        lambda d: d.x.max(1),
    ),
    Case(
        "max, dim 0",
        op("max", input="x", dim=0, out=PAIR),
        lambda d: forms.with_indices(np.argmax, d.x, 0),
        lambda d: d.x.max(0),
    ),
    Case(
        "median, dim 1",
        op("median", input="x", dim=1, out=PAIR),
        lambda d: forms.kth_of_rows(d.x, SIDE // 2),
        lambda d: d.x.median(1),
        comparable=values_only,
    ),
    Case("minall", op("minall", input="x"), lambda d: d.x.min()),
    Case("maxall", op("maxall", input="x"), lambda d: d.x.max()),
    Case(
        "medianall",
        op("medianall", input="x"),
        lambda d: forms.lower_median(d.x),
        lambda d: d.x.median(),
    ),
    Case(
        "sumall",
        op("sumall", input="x"),
        lambda d: d.x.sum(dtype=np.float64),
        lambda d: d.x.sum(dtype=torch.float64),
    ),
    Case(
        "prodall",
        op("prodall", input="near_one"),
        lambda d: d.near_one.prod(dtype=np.float64),
        lambda d: d.near_one.prod(dtype=torch.float64),
    ),
    Case("var", op("var", input="x"), lambda d: d.x.var(ddof=1), lambda d: d.x.var()),
    Case(
        "std, dim 1",
        op("std", input="x", dim=1),
        lambda d: d.x.std(axis=1, ddof=1),
        lambda d: d.x.std(1),
    ),
    Case(
        "norm",
        op("norm", input="x"),
        lambda d: np.linalg.norm(d.x),
        lambda d: torch.linalg.vector_norm(d.x),
        tolerance=1e-3,
    ),
    Case(
        "norm, dim 1",
        op("norm", input="x", dim=1),
        lambda d: np.sqrt(forms.squares_of_rows(d.x)),
        lambda d: torch.linalg.vector_norm(d.x, dim=1),
    ),
    Case(
        "dist",
        op("dist", input="x", other="y"),
        lambda d: np.linalg.norm(d.x - d.y),
        lambda d: d.x.dist(d.y),
        tolerance=1e-3,
    ),
    Case(
        "renorm",
        op("renorm", input="x", p=2, dim=0, maxnorm=64),
        lambda d: forms.renorm_rows(d.x, 64),
        lambda d: d.x.renorm(2, 0, 64),
    ),
    Case(
        "kthvalue, dim 1",
        op("kthvalue", input="x", k=100, dim=1, out=PAIR),
        lambda d: forms.kth_of_rows(d.x, 100),
        lambda d: d.x.kthvalue(100, 1),
        comparable=values_only,
    ),
    Case(
        "trace",
        op("trace", input="x"),
        lambda d: d.x.trace(),
        tolerance=1e-4,
    ),
    Case("numel", op("numel", input="x"), lambda d: d.x.size, lambda d: d.x.numel()),
]

PAIRWISE = [
    Case("add, a scalar", op("add", input="x", other=1.5), lambda d: d.x + 1.5),
    Case(
        "add_, a scalar",
        op("add_", input="x", other=1.5),
        lambda d: np.add(d.x, 1.5, out=d.x),
        lambda d: d.x.add_(1.5),
    ),
    Case(
        "sub, a row",
        op("sub", input="x", other="vector"),
        lambda d: d.x - d.vector,
    ),
    Case(
        "sub, scaled",
        op("sub", input="x", other="y", alpha=0.5),
        lambda d: d.y * -0.5 + d.x,
        lambda d: d.x.sub(d.y, alpha=0.5),
    ),
    Case("mul", op("mul", input="x", other="y"), lambda d: d.x * d.y),
    Case(
        "mul_",
        op("mul_", input="x", other="near_one"),
        lambda d: np.multiply(d.x, d.near_one, out=d.x),
        lambda d: d.x.mul_(d.near_one),
    ),
    Case(
        "div",
        op("div", input="x", other="near_one"),
        lambda d: d.x / d.near_one,
    ),
    Case(
        "fmod, a scalar",
        op("fmod", input="x", other=0.7),
        lambda d: np.fmod(d.x, 0.7),
        lambda d: d.x.fmod(0.7),
    ),
    Case(
        "remainder, int32 by a scalar",
        op("remainder", input="ints", other=7),
        lambda d: d.ints % 7,
    ),
    Case(
        "remainder, int32",
        op("remainder", input="ints", other="more_ints"),
        lambda d: d.ints % d.more_ints,
    ),
    Case(
        "bitwise_and",
        op("bitwise_and", input="ints", other="more_ints"),
        lambda d: d.ints & d.more_ints,
    ),
    Case(
        "bitwise_or, a scalar",
        op("bitwise_or", input="ints", other=255),
        lambda d: d.ints | 255,
    ),
    Case(
        "bitwise_xor",
        op("bitwise_xor", input="ints", other="more_ints"),
        lambda d: d.ints ^ d.more_ints,
    ),
    Case(
        "bitwise_left_shift, a scalar",
        op("bitwise_left_shift", input="ints", other=3),
        lambda d: d.ints << 3,
    ),
    Case(
        "bitwise_right_shift, a scalar",
        op("bitwise_right_shift", input="ints", other=3),
        lambda d: d.ints >> 3,
    ),
    Case(
        "equal",
        op("equal", input="x", other="x_again"),
        lambda d: np.array_equal(d.x, d.x_again),
        lambda d: d.x.equal(d.x_again),
    ),
    Case(
        "match, 64 centres",
        op("match", input="table", other="centres"),
        lambda d: forms.squared_distances(d.table, d.centres),
        lambda d: torch.cdist(d.table, d.centres).square_(),
    ),
]

CONSTRUCTION = [
    Case(
        "zeros",
        op("zeros", shape=SQUARE, dtype="float32"),
        lambda _: np.zeros(SQUARE, np.float32),
        lambda _: torch.zeros(SQUARE),
    ),
    Case(
        "ones",
        op("ones", shape=SQUARE, dtype="float32"),
        lambda _: np.ones(SQUARE, np.float32),
        lambda _: torch.ones(SQUARE),
    ),
    Case(
        "full",
        op("full", shape=SQUARE, value=1.5, dtype="float32"),
        lambda _: np.full(SQUARE, 1.5, np.float32),
        lambda _: torch.full(SQUARE, 1.5),
    ),
    Case(
        "zeros_like",
        op("zeros_like", input="x"),
        lambda d: np.zeros(d.x.shape, d.x.dtype),
        lambda d: torch.zeros_like(d.x),
    ),
    Case(
        "ones_like",
        op("ones_like", input="x"),
        lambda d: np.ones_like(d.x),
        lambda d: torch.ones_like(d.x),
    ),
    Case(
        "fill_",
        op("fill_", input="x", value=1.5),
        lambda d: forms.filled(d.x, 1.5),
        lambda d: d.x.fill_(1.5),
    ),
    Case("zero_", op("zero_", input="x"), lambda d: forms.filled(d.x, 0), lambda d: d.x.zero_()),
    Case(
        "eye",
        op("eye", n=SIDE, dtype="float32"),
        lambda _: np.eye(SIDE, dtype=np.float32),
        lambda _: torch.eye(SIDE),
    ),
    Case(
        "arange, int64",
        op("arange", end=COUNT // 2),
        lambda _: np.arange(COUNT // 2),
        lambda _: torch.arange(COUNT // 2),
    ),
    Case(
        "range",
        op("range", start=1, end=COUNT, dtype="float32"),
        lambda _: np.arange(1, COUNT + 1, dtype=np.float32),
        lambda _: torch.arange(1, COUNT + 1, dtype=torch.float32),
    ),
    Case(
        "randperm",
        op("randperm", n=COUNT // 2, seed=1),
        lambda _: np.random.default_rng(1).permutation(COUNT // 2),
        lambda _: torch.randperm(COUNT // 2),
        comparable=lambda results: [np.sort(results[0])],
    ),
    Case(
        "reshape",
        op("reshape", input="x", shape=[-1, 128]),
        lambda d: d.x.reshape(-1, 128),
    ),
    Case(
        "cat, dim 0",
        op("cat", tensors=["x", "y"]),
        lambda d: np.concatenate([d.x, d.y]),
        lambda d: torch.cat([d.x, d.y]),
    ),
    Case(
        "cat, dim 1",
        op("cat", tensors=["x", "y"], dim=1),
        lambda d: np.concatenate([d.x, d.y], axis=1),
        lambda d: torch.cat([d.x, d.y], 1),
    ),
    Case("tril", op("tril", input="x"), lambda d: np.tril(d.x), lambda d: d.x.tril()),
    Case("triu", op("triu", input="x"), lambda d: np.triu(d.x), lambda d: d.x.triu()),
    Case("diag, of a matrix", op("diag", input="x"), lambda d: np.diag(d.x), lambda d: d.x.diag()),
    Case(
        "diag1d",
        op("diag1d", input="vector"),
        lambda d: np.diag(d.vector),
        lambda d: d.vector.diag(),
    ),
    Case(
        "nonzero, a tenth",
        op("nonzero", input="sparse"),
        lambda d: np.argwhere(d.sparse != 0),
        lambda d: d.sparse.nonzero(),
    ),
]

CASES = INDEXING + REDUCTION + PAIRWISE + CONSTRUCTION
