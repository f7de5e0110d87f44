"""Sorts, selections and groupings."""

import itertools

import numpy as np

from tests.ops.data import ALL, BOOL, F16, F32, F64, FLOATS, I32, I64, NUMBERS, U8, tame, widen
from tests.ops.record.operands import INF, NAN, case, distinct, tensor

SELECTIONS = [("median", {}), ("kthvalue", {"k": 2}), ("topk", {"k": 2})]
SORTS = [("sort", {}), ("argsort", {}), ("sort", {"descending": True})]


def selections(rng):
    for (op, args), dtype in itertools.product(SELECTIONS, NUMBERS):
        yield case(op, input=distinct(rng, (2, 4), dtype), dim=1, **args)
    for (op, args), dim in itertools.product(SELECTIONS + SORTS, (0, 1, -1, 3, -4)):
        yield case(op, input=distinct(rng, (2, 3, 2), F32), dim=dim, **args)
    for op, dtype in itertools.product(("median", "medianall"), NUMBERS):
        yield case(op, input=tame(rng, (2, 3), dtype))
    input = distinct(rng, (2, 4), F64)
    yield case("median", input=input, dim=0, keepdim=True)
    for k in (-1, 0, 1, 4, 5):
        yield case("kthvalue", input=input, k=k, keepdim=True)
        yield case("topk", input=input, k=k)
        yield case("topk", input=input, k=k, largest=False)


def sorts(rng):
    for (op, args), dtype in itertools.product(SORTS, ALL):
        yield case(op, input=tame(rng, (2, 5), dtype), **args)
    edges = tensor([0.0, NAN, -0.0, INF, 1, NAN, -INF, 0.0])
    for op, descending in itertools.product(("sort", "argsort"), (False, True)):
        yield case(op, input=edges, descending=descending)
        yield case(op, input=[3, 1, 3, 2], descending=descending, stable=True)


def empty_rank_0_and_nan(rng):
    ops = [("median", {}), ("kthvalue", {"k": 1}), ("topk", {"k": 1}), *SORTS]
    for (op, args), shape in itertools.product(ops, [(), (0,), (0, 2), (2, 0)]):
        yield case(op, input=distinct(rng, shape, F32), dim=0, **args)
    for op, input in itertools.product(("median", "medianall"), ([], 3, [1, NAN, 2])):
        yield case(op, input=tensor(input))
    yield case("median", input=tensor([], I32))
    yield case("medianall", input=tensor([], I64))
    for (op, args), dtype in itertools.product([*SELECTIONS, ("kthvalue", {"k": 4})], FLOATS):
        yield case(op, input=tensor([[1, NAN, INF, -INF], [2, 1, 4, 3]], dtype), dim=1, **args)
    yield case("topk", input=tensor([1, NAN, INF, -INF]), k=3, largest=False)


def quantile(rng):
    for dtype in ALL:
        yield case("quantile", input=tame(rng, (2, 3), dtype), q=0.25)
    input = tame(rng, (3, 4), F64)
    for q, dim, keepdim in itertools.product((0.3, [0, 0.5, 1]), (None, 0, -1), (False, True)):
        yield case("quantile", input=input, q=q, dim=dim, keepdim=keepdim)
    for mode in ("linear", "lower", "higher", "midpoint", "nearest", "cubic"):
        yield case("quantile", input=input, q=[0.1, 0.25, 0.75, 1], dim=0, interpolation=mode)
    for q in (-0.1, 1.5, [0.5, 2], [[0.5]], NAN):
        yield case("quantile", input=input, q=q)
    for rows in ([[1, NAN, 3], [1, 2, 4]], [[], []], [[7]], 7):
        yield case("quantile", input=tensor(rows), q=0.5, dim=-1)


def bincount(rng):
    for dtype in NUMBERS:
        if dtype not in FLOATS:
            yield case("bincount", input=abs(tame(rng, 6, dtype)))
    input = tensor([0, 3, 1, 3], I64)
    for dtype in (F16, F32, F64, I32):
        yield case("bincount", input=input, weights=tame(rng, 4, dtype))
    for minlength in (0, 2, 6, -1):
        yield case("bincount", input=input, minlength=minlength)
        yield case("bincount", input=input[:0], minlength=minlength)
    yield case("bincount", input=input, weights=tensor([1, 2]))
    for input in ([1, -1], [[1]], tensor([0.5]), [2, 2]):
        yield case("bincount", input=input)


def unique(rng):
    for dtype in ALL:
        yield case("unique", input=tame(rng, (2, 4), dtype))
    for input in ([], 3, [2, 2, 2], [INF, -INF, 1, INF], [NAN, 1, NAN, 1]):
        yield case("unique", input=tensor(input))


def searchsorted(rng):
    for dtype, right in itertools.product(NUMBERS, (False, True)):
        sequence = np.sort(widen(tame(rng, 6, dtype))).astype(dtype)
        input = np.stack([sequence[::2], tame(rng, 3, dtype)])
        yield case("searchsorted", sorted_sequence=sequence, input=input, right=right)
    for sequence, input in [
        (tensor([1, 2, INF]), tensor([NAN, INF, -INF])),
        (tensor([-0.0, 0.0]), tensor([0.0, -0.0])),
        (tensor([[1, 3, 5], [2, 4, 6]]), tensor([[3, 6], [1, 6]])),
        (tensor([[1, 3, 5], [2, 4, 6]]), tensor([[3, 6]] * 3)),
        (tensor([1, 3, 5], I32), tensor([2.5, 3])),
        (tensor([1, 3, 5], U8), [3, 4]),
        (tensor([1, 3, 5]), 3),
        (tensor([]), tensor([1])),
        (tensor([1]), tensor([])),
        (tensor(1), tensor([1])),
    ]:
        yield case("searchsorted", sorted_sequence=sequence, input=input)
        yield case("searchsorted", sorted_sequence=sequence, input=input, right=True)


def group_reduce(rng):
    reductions = [{"reduce": name} for name in ("count", "sum", "mean", "min", "max")]
    reductions += [{"reduce": "quantile", "q": q} for q in (0.5, 0.3)]
    reductions += [{"reduce": "quantile", "q": [0.1, 1]}, {"reduce": "var", "correction": 0}]
    reductions += [{"reduce": "std"}]
    for args, dtype, shape in itertools.product(reductions, FLOATS, [(7,), (7, 2)]):
        input = tame(rng, shape, dtype)
        input[tame(rng, shape, BOOL) & tame(rng, shape, BOOL)] = NAN
        yield case("group_reduce", input=input, index=[3, 0, 0, 3, 1, 0, 3], size=5, **args)


def lookup(rng):
    ids = tensor([7, -3, 2**62, 0, 7], I64)
    for other in ([[0, 2**62], [7, -3]], 7, [], [0, 5]):
        yield case("lookup", input=ids, other=tensor(other, I64))
        yield case("lookup", input=ids, other=tensor(other, I64), missing=-1)
    yield case("lookup", input=ids[:0], other=ids, missing=9)
    yield case("lookup", input=tensor([4, 200], U8), other=tensor([200, -56], I32), missing=-1)
    yield case("lookup", input=ids[None], other=ids)


GENERATORS = [
    lookup,
    *(selections, sorts, empty_rank_0_and_nan, quantile, bincount, unique, searchsorted),
    group_reduce,
]
