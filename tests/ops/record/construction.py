"""Ops that make tensors."""

import itertools

from tests.ops.data import ALL, BF16, F16, F32, F64, I8, I32, I64, NUMBERS, U8, tame
from tests.ops.record.operands import INF, NAN, case, tensor


def constants(rng):
    for dtype in ALL:
        input, named = tame(rng, (2, 1), dtype), {"dtype": dtype.name}
        for op, args in [("zeros", {}), ("ones", {}), ("full", {"value": 1})]:
            yield case(op, shape=[1, 2], **args, **named)
            yield case(f"{op}_like", input=input, **args)
            yield case(f"{op}_like", input=tensor([5]), **args, **named)
        yield case("fill", input=input, value=1)
        yield case("zero", input=input)
        yield case("eye", n=2, **named)
    for shape in ([], [0], [2, 0, 3], [3], [-1], [2, -2], [2**40, 2**40]):
        yield case("zeros", shape=shape)
        yield case("ones", shape=shape)
        yield case("full", shape=shape, value=2.5)
    for value in (True, 7, -(2**63), 0.1, NAN, -INF, -0.0):
        yield case("full", shape=[2], value=value)
        yield case("fill", input=tensor([1, 2]), value=value)
        yield case("full_like", input=tensor([1, 2], F64), value=value)
    for input in (tensor(3), tensor([[]]), [1, 2]):
        for op in ("zero", "zeros_like", "ones_like"):
            yield case(op, input=input)
        yield case("fill", input=input, value=4)
    yield case("fill", input=tensor([1, 2], F16), value=tensor(0.1))
    yield case("full", shape=[1], value=300, dtype="uint8")
    for n, m in [(2, 3), (3, 2), (0, 2), (2, 0), (1, 1), (-1, 2), (2, -1)]:
        yield case("eye", n=n, m=m)


def sequences(rng):
    for dtype in NUMBERS:
        yield case("arange", start=1, end=8, step=3, dtype=dtype.name)
        yield case("range", start=1, end=7, step=3, dtype=dtype.name)
        yield case("linspace", start=0, end=8, steps=5, dtype=dtype.name)
    for op in ("arange", "range"):
        yield case(op, end=3)
        yield case(op, end=2.5)
        for start, end, step in [
            *((5, -5, -3), (2, 2, 1), (0, 1, 0.25), (0, 1, 0.1), (1, 0.25, -0.25), (0, 0.3, 0.1)),
            *((0, 5, 7), (0, 5, 0), (0, 5, -1), (5, 0, 1), (0, INF, 1), (NAN, 1, 1)),
        ]:
            yield case(op, start=start, end=end, step=step)
        yield case(op, start=-1, end=1, step=0.3, dtype="float32")
    yield case("arange", start=2**62, end=2**62 + 3)
    for start, end, steps in [(0, 1, 0), (3, 9, 1), (0, 1, 2), (1, -1, 7), (2, 2, 3), (0, 1, -1)]:
        yield case("linspace", start=start, end=end, steps=steps)
    yield case("linspace", start=0, end=10, steps=4, dtype="int32")
    yield case("linspace", start=0.1, end=0.7, steps=4, dtype="float32")


def reshape(rng):
    for dtype in ALL:
        yield case("reshape", input=tame(rng, (2, 3), dtype), shape=[3, -1])
    for shape in ([6], [-1], [1, 6, 1], [4], [-1, 4], [-1, -1], [-2, -3], [0, -1], []):
        yield case("reshape", input=tame(rng, (2, 3), I8), shape=shape)
    for old, new in [((), [1, 1]), ((1,), []), ((0, 3), [3, 0]), ((0,), [-1, 2]), ((0,), [0, -1])]:
        yield case("reshape", input=tame(rng, old, F32), shape=new)


def joins(rng):
    for op in ("cat", "stack"):
        for pair in [*zip(ALL, ALL, strict=True), (U8, I8), (I64, F16), (F16, BF16), (F32, F64)]:
            yield case(op, tensors=[tame(rng, 2, dtype) for dtype in pair])
        for dim in (0, 1, 2, -1, -2, -3, 3, -4):
            yield case(op, tensors=[tame(rng, (2, 2), I32) for _ in range(3)], dim=dim)
        for shapes in [
            *([(2, 1), (2, 3)], [(2, 0), (2, 2)], [(0, 2), (0, 2)], [(2, 2)], [(), ()], []),
            *([(2, 2), (3, 2)], [(2, 2), (2,)], [(0,), (2, 2)]),
        ]:
            yield case(op, tensors=[tame(rng, shape, F32) for shape in shapes], dim=-1)


def triangles(rng):
    for op in ("tril", "triu", "diag"):
        for dtype in ALL:
            yield case(op, input=tame(rng, (3, 2), dtype))
        for shape, diagonal in itertools.product([(2, 4), (4, 2), (2,)], (-5, -1, 0, 1, 2)):
            yield case(op, input=tame(rng, shape, I8), diagonal=diagonal)
        for shape in [(), (0,), (0, 3), (2, 2, 3)]:
            yield case(op, input=tame(rng, shape, F32), diagonal=1)
        yield case(op, input=tensor([[NAN, INF], [-INF, -0.0]]))
    for dtype, length in [*((dtype, 2) for dtype in ALL), (F32, 0), (F32, 1)]:
        yield case("diag1d", input=tame(rng, length, dtype))
    yield case("diag1d", input=tensor([NAN, -INF]))


def nonzero(rng):
    for dtype in ALL:
        yield case("nonzero", input=tensor([[0, 1, 1], [2, 0, 0]], dtype))
    for input in (0, 3, [], [[], []], [0, 0], [NAN, -0.0, INF, 1e-45], [[[0, 1]], [[1, 1]]]):
        yield case("nonzero", input=tensor(input))


GENERATORS = [constants, sequences, reshape, joins, triangles, nonzero]
