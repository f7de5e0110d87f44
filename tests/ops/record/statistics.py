"""Statistics that skip NaN, series, histograms, covariances and reducing scatters."""

import itertools

import numpy as np

from tests.ops.data import ALL, F16, F32, F64, FLOATS, I32, I64, NUMBERS, U8, tame, widen
from tests.ops.record.operands import INF, NAN, case, distinct, tensor

GAPS = [[1, NAN, 4, 2.5, NAN], [NAN] * 5, [3, -1, 0.5, 7, 6]]


def skipping_nan(rng):
    ops = [("nansum", {}), ("nanmean", {}), ("nanmedian", {}), ("nanquantile", {"q": 0.3})]
    for op, args in ops:
        for dtype in FLOATS:
            yield case(op, input=tensor(GAPS, dtype)[::2], dim=1, **args)
        yield case(op, input=distinct(rng, (2, 3), I32), dim=0, **args)
        for input in (GAPS, [NAN, NAN], 2, [], [NAN, 1, 2, INF, 3, 4]):
            yield case(op, input=tensor(input), **args)
        yield case(op, input=tensor(GAPS), dim=0, keepdim=True, **args)
        yield case(op, input=tensor(GAPS), dim=2, **args)
    for op in ("nansum", "nanmean"):
        yield case(op, input=tensor(GAPS), dim=[-1], dtype="float64")
    for mode, q in itertools.product(
        ("linear", "lower", "higher", "midpoint", "nearest"), (0.6, [0, 0.4, 1])
    ):
        yield case("nanquantile", input=tensor(GAPS, F64), q=q, dim=1, interpolation=mode)


def series(rng):
    for op in ("cumprod", "cummax", "cummin", "diff"):
        for dtype in ALL:
            yield case(op, input=tame(rng, (2, 3), dtype), dim=1)
        for shape, dim in [((2, 3, 2), 0), ((2, 3, 2), -2), ((), 0), ((0, 2), 0), ((2,), 1)]:
            yield case(op, input=tame(rng, shape, F32), dim=dim)
        yield case(op, input=tensor([2, 2, -INF, 0, NAN, 3, NAN]), dim=0)
    yield case("cumprod", input=tensor([100, 3, 2], U8), dim=0, dtype="float32")
    input = tame(rng, (2, 4), F32)
    for n in (0, 2, 4, 5, -1):
        yield case("diff", input=input, n=n)
    yield case("diff", input=input, prepend=input[:, :1], append=input[:, 1:3])
    yield case("diff", input=input, dim=0, append=tame(rng, (1, 4), F64))
    yield case("diff", input=input, dim=0, append=input[:, :3])


def mode(rng):
    for dtype in ALL:
        yield case("mode", input=tensor([[1, 0, 1, 1, 0], [5, 2, 2, 5, 3]], dtype))
    for shape, dim in [((3, 2), 0), ((), 0), ((0, 2), 0), ((0, 2), 1), ((2,), 1)]:
        yield case("mode", input=distinct(rng, shape, F32), dim=dim, keepdim=True)


def histogram(rng):
    for dtype in (F32, F64, I32):
        yield case("histogram", input=tame(rng, (2, 6), dtype), bins=4)
    input, edges = tame(rng, 12, F64), tensor([-4, -1, -1, 0.25, 3], F64)
    for args in [{"bins": 5, "range": [-2, 3]}, {"bins": 1}, {"bins": edges}, {"bins": 0}]:
        yield case("histogram", input=input, **args)
        yield case("histogram", input=input, **args, weight=tame(rng, 12, F64))
    yield case("histogram", input=input, bins=3, density=True)
    for values in ([], [2, 2], 1, [1, INF]):
        yield case("histogram", input=tensor(values), bins=2)
    for range in ([0, 2], [1, 1], [2, 0], [0, INF]):
        yield case("histogram", input=tensor([NAN, INF, -INF, 0, 1, 2]), bins=2, range=range)


def bucketize(rng):
    for dtype, right in itertools.product(NUMBERS, (False, True)):
        boundaries = np.sort(widen(tame(rng, 4, dtype))).astype(dtype)
        input = np.stack([boundaries[::2], tame(rng, 2, dtype)])
        yield case("bucketize", input=input, boundaries=boundaries, right=right)
    for boundaries in ([1, 2], [], [[1, 2]]):
        yield case("bucketize", input=tensor([NAN, INF, -INF]), boundaries=tensor(boundaries))


def covariances(rng):
    for op in ("cov", "corrcoef"):
        for dtype in (*FLOATS, I32):
            yield case(op, input=tame(rng, (2, 4), dtype))
        for shape in [(3,), (1, 3), (2, 1), (2, 0), (), (1, 2, 2)]:
            yield case(op, input=distinct(rng, shape, F64))
        yield case(op, input=tensor([[1, 2, 4], [3, 3, 3], [1, NAN, 2]]))
    input = tame(rng, (2, 3), F64)
    counts, trust = tensor([1, 3, 2], I64), tensor([0.5, 1, 2], F64)
    for args in [
        *({"correction": 0}, {"correction": 4}, {"fweights": counts}, {"aweights": trust}),
        {"fweights": counts, "aweights": trust},
        *({"fweights": -counts}, {"fweights": trust}, {"aweights": trust[:2]}),
    ]:
        yield case("cov", input=input, **args)


def reducing_scatters(rng):
    indices = {"scatter_reduce": [[0, 2, 0], [1, 1, 1]], "index_reduce": [2, 0, 2]}
    for (op, index), reduce in itertools.product(
        indices.items(), ("sum", "prod", "mean", "amax", "amin")
    ):
        if (op, reduce) == ("index_reduce", "sum"):  # which PyTorch leaves to index_add
            continue
        args = {"dim": 1, "index": index, "reduce": reduce}
        for dtype, include_self in [(F16, True), (F32, False), (F64, True), (I32, False)]:
            operands = {"input": tame(rng, (2, 3), dtype), "source": tame(rng, (2, 3), dtype)}
            yield case(op, **operands, **args, include_self=include_self)
        args |= {"dim": 0, "index": [0, 1, 1, 2]}
        yield case(op, input=tensor([NAN, 1, 2, 3]), source=tensor([1, 2, NAN, INF]), **args)
    for op, index in itertools.product(indices, (tensor([], I64), [3])):
        source = tensor([1][: len(index)])
        yield case(op, input=tensor([1, 2]), dim=0, index=index, source=source, reduce="amax")


GENERATORS = [skipping_nan, series, mode, histogram, bucketize, covariances, reducing_scatters]
