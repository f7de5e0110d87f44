"""Binary and ternary elementwise ops, and type promotion."""

import itertools

import numpy as np

from tests.ops.data import (
    ALL,
    BF16,
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    I8,
    I16,
    I32,
    I64,
    INTEGERS,
    U8,
    nonzero,
    specials,
    tame,
)
from tests.ops.record.operands import INF, NAN, case, tensor

SHIFTS = ["bitwise_left_shift", "bitwise_right_shift"]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]
ARITHMETIC = ["add", "sub", "mul", "div", "fmod", "remainder", "pow", "minimum", "maximum"]
PREDICATES = ["eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor"]
BINARY = ARITHMETIC + BITWISE + SHIFTS + PREDICATES
MIXED = [(U8, I8), (BOOL, I16), (I32, I64), (I64, F16), (F16, BF16), (F32, F64), (F32, I64)]


def _pair(rng, op, dtypes, shapes=((4,), (4,))):
    input, other = (tame(rng, shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
    if op in ("div", "fmod", "remainder"):
        other = nonzero(other)
    if op in SHIFTS or op == "pow":
        other = np.asarray(abs(other))
    return {"input": input, "other": other}


def _has_pytorch_form(op, *dtypes):
    return op not in SHIFTS or not any(dtype in FLOATS for dtype in dtypes)


def dtypes(rng):
    for op, pair in itertools.product(BINARY, [*zip(ALL, ALL, strict=True), *MIXED]):
        if _has_pytorch_form(op, *pair):
            yield case(op, **_pair(rng, op, pair))
    for mode, pair in itertools.product(("trunc", "floor"), [*zip(ALL, ALL, strict=True), *MIXED]):
        yield case("div", **_pair(rng, "div", pair), rounding_mode=mode)


def promotion(rng):
    for pair in itertools.product(ALL, ALL):
        yield case("add", **_pair(rng, "add", pair, ((2,), (2,))))
        yield case("mul", **_pair(rng, "mul", pair, ((2,), ())))
    for pair, shapes in itertools.product(MIXED, [((), ()), ((), (2,)), ((2,), ())]):
        for op in ("sub", "div", "maximum"):
            yield case(op, **_pair(rng, op, pair, shapes))
            yield case(op, **_pair(rng, op, pair[::-1], shapes))


def untyped_operands(rng):
    for op, dtype, other in itertools.product(BINARY, (BOOL, U8, I32, F16, F32), (3, 2.5)):
        if _has_pytorch_form(op, dtype, np.asarray(other).dtype):
            yield case(op, input=tame(rng, 3, dtype), other=other)
    for dtype, untyped in itertools.product(ALL, (True, 3, 2.5, [True, False], [1, 2], [0.5, 1])):
        yield case("mul", input=tame(rng, 2, dtype), other=untyped)
        yield case("add", input=untyped, other=tame(rng, (), dtype))
    for input, other in itertools.product((True, 7, 1.5, [1, 2], [[0.5], [4]]), repeat=2):
        yield case("add", input=input, other=other)
        yield case("div", input=input, other=other)
    for op, dtype in itertools.product(("add", "mul", "div", "lt", "eq"), (F32, F64)):
        yield case(op, input=tensor([0.1, 0.3, 7], dtype), other=0.1)
    for op, other in itertools.product(("add", "mul", "div", "ne", "minimum"), (NAN, INF, -0.0)):
        yield case(op, input=tensor([-1, 0, 2]), other=other)


def broadcasting(rng):
    shapes = [((2, 1), (3,)), ((), (2,)), ((), ()), ((0, 2), (1, 2)), ((2,), (3,)), ((0,), (2,))]
    for op, pair in itertools.product(BINARY, shapes):
        yield case(op, **_pair(rng, op, (I32, I32), pair))


def special_values(rng):
    edges = [NAN, INF, -INF, 0.0, -0.0, 1.0, -2.5]
    for op, dtype in itertools.product(ARITHMETIC + PREDICATES, (F16, F32, F64)):
        yield case(op, input=tensor(edges, dtype)[:, None], other=tensor(edges, dtype))
    for mode in ("trunc", "floor"):
        yield case("div", input=tensor(edges)[:, None], other=tensor(edges), rounding_mode=mode)
        yield case("div", input=tensor([1, 0.3, -7], F64), other=0.1, rounding_mode=mode)
    for op, dtype in itertools.product(["add", "sub", "mul", "lt", *BITWISE], (U8, I8, I32, I64)):
        yield case(op, input=specials(dtype), other=specials(dtype)[::-1])
    for op, dtype in itertools.product(SHIFTS, (I8, I16, I32, I64)):
        counts = tensor([0, 1, 8 * dtype.itemsize - 1, 8 * dtype.itemsize, -1], dtype)
        yield case(op, input=tensor([[5], [-5]], dtype), other=counts)
    for exponent in (0, 1, 2, 3, -1, -2, 0.5, -0.5):
        yield case("pow", input=tensor([0.25, 3, -2, 0, INF, NAN]), other=exponent)
    yield case("pow", input=tensor([2, 1, -1, -1], I32), other=tensor([-1, -2, -3, -4], I32))
    yield case("pow", input=2, other=tensor([0, 3, 10], I16))


def alpha(rng):
    for op, dtype in itertools.product(("add", "sub"), INTEGERS + FLOATS):
        yield case(op, **_pair(rng, op, (dtype, dtype)), alpha=3)
        yield case(op, **_pair(rng, op, (dtype, dtype)), alpha=-0.5)
    yield case("add", input=tame(rng, 3, I32), other=2, alpha=-4)
    yield case("add", input=tensor([1, 2]), other=tensor([INF, 3]), alpha=0)


def refusals(rng):
    zero = {"input": tensor([1, 2], I32), "other": tensor([1, 0], I32)}
    yield case("div", **zero)
    yield case("div", **zero, rounding_mode="trunc")
    yield case("div", **zero, rounding_mode="floor")
    yield case("div", input=tensor([1]), other=2, rounding_mode="nearest")
    yield case("fmod", **zero)
    yield case("remainder", **zero)
    yield case("pow", input=tensor([2], I32), other=-1)


def equal(rng):
    for dtype in ALL:
        input = tame(rng, (2, 2), dtype)
        yield case("equal", input=input, other=input)
        yield case("equal", input=input, other=np.asarray(input == 0, dtype))
    for input, other in [
        ([NAN], [NAN]),
        ([0.0], [-0.0]),
        ([1, 1], [1]),
        ([[1, 2]], [1, 2]),
        ([], []),
        ([], [[]]),
        (2, 2),
    ]:
        yield case("equal", input=tensor(input), other=tensor(other))
    yield case("equal", input=tensor([1, 2]), other=tensor([1, 2], I64))
    yield case("equal", input=tensor([1, 2], I8), other=[1, 2])


def where(rng):
    for pair in [*zip(ALL, ALL, strict=True), *MIXED]:
        operands = _pair(rng, "where", pair, ((3,), (2, 1)))
        yield case("where", condition=tame(rng, (2, 3), BOOL), **operands)
    for dtype, other in itertools.product((BOOL, U8, F16, F32), (1, 0.5)):
        yield case("where", condition=[True, False], input=tame(rng, 2, dtype), other=other)
    yield case("where", condition=[True, False], input=1, other=2)
    yield case("where", condition=tensor(0, BOOL), input=tensor(1), other=tensor(NAN))
    yield case("where", condition=tensor([], BOOL), input=tensor(1), other=tensor([2]))
    yield case("where", condition=tensor([1, 0]), input=tensor([1, 2]), other=tensor([3, 4]))
    yield case("where", condition=[True, False], input=tensor([1, 2, 3]), other=0)


def clamp(rng):
    for dtype in INTEGERS + FLOATS:
        input = tame(rng, 6, dtype)
        for bounds in ({"min": 1, "max": 4}, {"min": 2}, {"max": 2.5}, {"min": 4, "max": 1}):
            yield case("clamp", input=input, **bounds)
        yield case("clamp", input=input, min=tame(rng, (2, 1), dtype), max=tame(rng, 6, dtype))
    yield case("clamp", input=tensor([NAN, INF, -INF]), min=-1, max=1)
    yield case("clamp", input=tensor([1, 2]), min=NAN)
    yield case("clamp", input=tensor([1, 2]), max=tensor([NAN, 1]))
    yield case("clamp", input=tensor([]), min=0)
    yield case("clamp", input=tensor(5), max=3)
    yield case("clamp", input=tensor([1, 2]))


def masked_fill(rng):
    for dtype in ALL:
        yield case("masked_fill", input=tame(rng, (2, 3), dtype), mask=[True, False, True], value=1)
    input = tensor([[1, 2], [3, 4]])
    for mask in ([[True], [False]], tensor(1, BOOL), [True, False, True], tensor([1, 0])):
        yield case("masked_fill", input=input, mask=mask, value=-INF)
    yield case("masked_fill", input=input, mask=[True, False], value=tensor(0.1, F64))
    yield case("masked_fill", input=tensor([]), mask=tensor([], BOOL), value=0)


def isin(rng):
    for pair in [*zip(ALL, ALL, strict=True), *MIXED]:
        operands = _pair(rng, "isin", pair, ((2, 4), (3, 3)))
        yield case("isin", **operands)
    for other in (tensor([NAN, -0.0, INF]), tensor([]), 1, [1, 2]):
        yield case("isin", input=tensor([NAN, 0, 1, INF]), other=other)
    yield case("isin", input=tensor(2), other=tensor([2, 3]))
    yield case("isin", input=tensor([]), other=tensor([2, 3]))


def functions_of_two(rng):
    edges = [NAN, INF, -INF, 0.0, -0.0, 1.0, -2.5]
    for op in ("floor_divide", "atan2", "hypot", "logaddexp", "isclose"):
        for pair in [*((dtype, dtype) for dtype in (*FLOATS, I8, I64)), (F32, F64)]:
            if op != "isclose" or pair[0] == pair[1]:
                yield case(op, **_pair(rng, "div", pair))
        for shapes in [((2, 1), (3,)), ((), ()), ((0, 2), (1, 2)), ((2,), (3,))]:
            yield case(op, **_pair(rng, "div", (F32, F32), shapes))
        for dtype in (F32, F64):
            yield case(op, input=tensor(edges, dtype)[:, None], other=tensor(edges, dtype))
    yield case("floor_divide", input=tensor([1, 2], I32), other=tensor([1, 0], I32))
    near = {"input": tensor([1, 100, NAN, 1e-9]), "other": tensor([1.25, 110, NAN, 0])}
    for args in ({}, {"rtol": 0.095}, {"atol": 0.25, "equal_nan": True}, {"rtol": -1}):
        yield case("isclose", **near, **args)
    yield case("isclose", input=tensor([3, 5, 250], U8), other=tensor([5, 3, 1], U8), atol=2)


def lerp(rng):
    for dtype in FLOATS:
        operands = _pair(rng, "lerp", (dtype, dtype), ((2, 3), (3,)))
        yield case("lerp", **operands, weight=0.3)
        yield case("lerp", **operands, weight=tensor([[0], [1]], dtype))
    yield case("lerp", input=tensor([1, NAN]), other=tensor(3), weight=tensor([[-0.5], [2], [NAN]]))
    yield case("lerp", input=tensor([]), other=tensor([]), weight=0.5)
    yield case("lerp", input=tensor([1, 2]), other=tensor([1, 2]), weight=tensor([1, 2, 3]))


GENERATORS = [
    *(functions_of_two, lerp),
    *(dtypes, promotion, untyped_operands, broadcasting, special_values, alpha, refusals),
    *(equal, where, clamp, masked_fill, isin),
]
