"""Reductions, scans and normalisations."""

import itertools

from tests.ops.data import ALL, BOOL, F16, F32, F64, I8, I16, I32, I64, U8, specials, tame
from tests.ops.record.operands import INF, NAN, case, tensor

WHOLE = ["minall", "maxall", "sumall", "prodall", "numel"]
OVER_DIMS = ["sum", "mean", "var", "std", "norm", "amin", "amax", "any", "all", "count_nonzero"]
OVER_ONE_DIM = ["prod", "min", "max", "argmin", "argmax"]
ALONG_A_DIM = ["cumsum", "softmax", "log_softmax", "normalize"]
NEEDS_DIM = ["logsumexp", *ALONG_A_DIM]
EDGES = [[1, NAN, 3, NAN], [INF, 1, 2, 3], [INF, -INF, 1, 2], [-INF] * 4, [2, -INF, 2, 1]]


def _forms(dim):
    """Each op with no dim and with one, where it has those forms."""
    yield from ((op, {}) for op in WHOLE + OVER_DIMS + OVER_ONE_DIM)
    yield from ((op, {"dim": dim}) for op in OVER_DIMS + OVER_ONE_DIM + NEEDS_DIM)


def dtypes(rng):
    for (op, args), dtype in itertools.product(_forms(-1), ALL):
        yield case(op, input=tame(rng, (2, 3), dtype), **args)
    for op, args in _forms(0):
        yield case(op, input=[[1, 2], [4, 3]], **args)
    for op, dtype in itertools.product(("sum", "prod", "sumall", "prodall"), (U8, I8, I32, I64)):
        yield case(op, input=specials(dtype)[1:])


def dims(rng):
    for op in OVER_DIMS + OVER_ONE_DIM + NEEDS_DIM:
        input = tame(rng, (2, 3, 2), F32)
        lists = [[0, 2], [-1, 1], [0, 1, 2], [1], [0, -3]]
        for dim in [0, 1, -1, 3, -4, *(lists if op in [*OVER_DIMS, "logsumexp"] else [])]:
            yield case(op, input=input, dim=dim)
            if op not in [*ALONG_A_DIM, "count_nonzero"] and dim in (1, [0, 2]):
                yield case(op, input=input, dim=dim, keepdim=True)
    for op in ("sum", "mean", "var", "std", "norm", "argmin", "argmax"):
        yield case(op, input=tame(rng, (2, 3), F64), dim=None, keepdim=True)


def empty_and_rank_0(rng):
    for (op, args), shape in itertools.product(_forms(0), [(), (0,), (0, 2), (2, 0)]):
        yield case(op, input=tame(rng, shape, F32), **args)
    for op, args in _forms(-1):
        yield case(op, input=tame(rng, (), I16), **args)
    for op in ("sum", "max", "cumsum"):
        yield case(op, input=tensor(1), dim=1)


def special_values(rng):
    for op, args in _forms(1):
        for rows in [EDGES] if args else EDGES[:3]:
            yield case(op, input=tensor(rows, F64), **args)
    for op in ("logsumexp", "softmax", "log_softmax"):
        yield case(op, input=tensor([[1000, 1001], [-1000, -1001], [0, -1000]]), dim=1)


def result_dtypes(rng):
    pairs = [(I8, I8), (U8, F32), (F32, F64), (F64, F32), (F16, F32), (BOOL, I32), (I32, F64)]
    for op, (source, target) in itertools.product(("sum", "prod", "mean", "cumsum"), pairs):
        yield case(op, input=tame(rng, (2, 4), source), dim=1, dtype=target.name)
    yield case("sum", input=tensor([1.75, 2.75, -0.5]), dtype="int32")
    for op in ("softmax", "log_softmax"):
        yield case(op, input=tame(rng, 3, F16), dim=0, dtype="float32")


def corrections(rng):
    for op, correction in itertools.product(("var", "std"), (0, 1, 2, 0.5, 3, 4)):
        yield case(op, input=tame(rng, (2, 3), F64), dim=1, correction=correction)


def norms(rng):
    for p, dtype in itertools.product((0, 1, 2, 3, 0.5, -1, INF, -INF), (F32, F64)):
        input = tensor([[3, -4, 0.5], [0, 1, -2]], dtype)
        yield case("norm", input=input, p=p)
        yield case("norm", input=input, p=p, dim=1)
        yield case("dist", input=input, other=tame(rng, 3, dtype), p=p)
        yield case("renorm", input=input, p=p, dim=0, maxnorm=3.5)
        if p > 0:
            yield case("normalize", input=input, p=p, dim=0)
            yield case("norm", input=tensor([1, NAN, INF], dtype), p=p)
    for dtype in ALL:
        yield case("dist", input=tame(rng, (2, 1), dtype), other=tame(rng, 3, dtype))
        yield case("renorm", input=tame(rng, (3, 2), dtype), p=2, dim=0, maxnorm=4)
    for dim in (0, 1, -1, 3):
        yield case("renorm", input=tame(rng, (2, 2, 3), F64), p=1, dim=dim, maxnorm=12)
    yield case("renorm", input=tensor([1, 2]), p=2, dim=0, maxnorm=1)
    yield case("renorm", input=tensor([[1, 2]]), p=2, dim=0, maxnorm=-1)
    yield case("renorm", input=tame(rng, (0, 2), F32), p=2, dim=0, maxnorm=1)
    yield case("dist", input=tensor([1, 2]), other=tensor([1, 2, 3]))
    yield case("dist", input=tensor([1, 2]), other=tensor([4, 6], F64))
    yield case("dist", input=tensor([1, 2]), other=1)
    yield case("dist", input=tensor([]), other=tensor([]))
    yield case("normalize", input=tensor([[0, 0], [3, 4]]))
    yield case("normalize", input=tensor([[0.5, 0], [3, 4]]), eps=2)


def trace(rng):
    for dtype in ALL:
        yield case("trace", input=tame(rng, (3, 3), dtype))
    for shape in [(2, 4), (4, 2), (0, 3), (3,), (), (2, 2, 2)]:
        yield case("trace", input=tame(rng, shape, F32))


def layer_norm(rng):
    for dtype in ALL:
        weight, bias = tame(rng, 4, dtype), tame(rng, 4, dtype)
        yield case("layer_norm", input=tame(rng, (2, 4), dtype), weight=weight, bias=bias)
    input = tame(rng, (2, 2, 3), F32)
    for args in ({}, {"eps": 0.5}, {"weight": [1, 2, 3]}, {"bias": [0.5, 1, 2]}, {"bias": [1, 2]}):
        yield case("layer_norm", input=input, **args)
    for rows in ([[2, 2, 2]], [[5]], EDGES):
        yield case("layer_norm", input=tensor(rows, F64))
    yield case("layer_norm", input=tame(rng, (0, 3), F32))


GENERATORS = [
    *(dtypes, dims, empty_and_rank_0, special_values, result_dtypes, corrections, norms),
    *(trace, layer_norm),
]
