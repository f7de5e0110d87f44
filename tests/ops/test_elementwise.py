"""The exactly rounded elementwise ops against NumPy, bit for bit."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.ops.compare import either_zero
from tests.ops.data import (
    ALL,
    BIG_SHAPES,
    BOOL,
    BROADCASTS,
    EMPTY_SHAPES,
    F32,
    F64,
    FLOATS,
    I8,
    I64,
    INTEGERS,
    LENGTHS,
    NUMBERS,
    SHAPES,
    U8,
    boundary_cases,
    nonzero,
    plain,
    specials,
    sprinkle,
    tame,
    widen,
    wild,
)
from tests.ops.fleet import big

BITS = [BOOL, *INTEGERS]


def as_float(x):
    return x if x.dtype.kind == "f" else x.astype(F64)


def rounding(function):
    return lambda x: function(x) if x.dtype.kind == "f" else x


def extreme(function, zero_sign):
    """NumPy leaves the order of the two zeros open."""

    def pick(a, b):
        if a.dtype.kind != "f":
            return function(a, b)
        return np.where(a == b, np.where(np.signbit(a) == zero_sign, a, b), function(a, b))

    return pick


def shift(function, direction):
    def shifted(a, b):
        if a.dtype.kind != "f":
            return function(a, b)
        return np.ldexp(a, direction * b.astype(np.int32))

    return shifted


def truncating_division(a, b):
    return np.trunc(a / b) if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def integer_power(a, b):
    """PyTorch's negative powers: 0, unless the base is 1 or -1."""
    unit = np.where(a == 1, 1, np.where(a == -1, 1 - 2 * (b & 1).astype(I8), 0)).astype(a.dtype)
    return np.where(b < 0, unit, np.power(a, np.maximum(b, 0)))


UNARY = {
    "abs": (np.abs, NUMBERS),
    "neg": (np.negative, NUMBERS),
    "sign": (lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), NUMBERS),
    "sqrt": (lambda x: np.sqrt(as_float(x)), ALL),
    "reciprocal": (lambda x: 1 / as_float(x), ALL),
    "square": (np.square, NUMBERS),
    "relu": (lambda x: np.maximum(x, 0), NUMBERS),
    "floor": (rounding(np.floor), NUMBERS),
    "ceil": (rounding(np.ceil), NUMBERS),
    "round": (rounding(np.rint), NUMBERS),
    "trunc": (rounding(np.trunc), NUMBERS),
    "isnan": (np.isnan, ALL),
    "isinf": (np.isinf, ALL),
    "isfinite": (np.isfinite, ALL),
    "logical_not": (np.logical_not, ALL),
    "bitwise_not": (np.invert, BITS),
}
BINARY = {
    "add": (np.add, ALL),
    "sub": (np.subtract, NUMBERS),
    "mul": (np.multiply, ALL),
    "div": (lambda a, b: as_float(a) / as_float(b), ALL),
    "div:trunc": (truncating_division, NUMBERS),
    "div:floor": (np.floor_divide, NUMBERS),
    "fmod": (np.fmod, NUMBERS),
    "remainder": (np.remainder, NUMBERS),
    "pow": (integer_power, INTEGERS),
    "minimum": (extreme(np.minimum, True), ALL),
    "maximum": (extreme(np.maximum, False), ALL),
    "bitwise_and": (np.bitwise_and, BITS),
    "bitwise_or": (np.bitwise_or, BITS),
    "bitwise_xor": (np.bitwise_xor, BITS),
    "bitwise_left_shift": (shift(np.left_shift, 1), NUMBERS),
    "bitwise_right_shift": (shift(np.right_shift, -1), NUMBERS),
    "eq": (np.equal, ALL),
    "ne": (np.not_equal, ALL),
    "lt": (np.less, ALL),
    "le": (np.less_equal, ALL),
    "gt": (np.greater, ALL),
    "ge": (np.greater_equal, ALL),
    "logical_and": (np.logical_and, ALL),
    "logical_or": (np.logical_or, ALL),
    "logical_xor": (np.logical_xor, ALL),
}
INTEGER_DIVISIONS = {"div:trunc", "div:floor", "fmod", "remainder"}


def evaluate(function, *operands):
    """16-bit floats compute in float32 and round once."""
    result = np.asarray(function(*map(widen, operands)))
    return result.astype(operands[0].dtype) if result.dtype == F32 else result


def check_unary(fleet, op, input):
    want = evaluate(UNARY[op][0], input)
    fleet.check(op, either_zero(want) if op in ("sign", "relu") else want, input=input)


def check_binary(fleet, name, input, other):
    op, _, mode = name.partition(":")
    if name in INTEGER_DIVISIONS and other.dtype not in FLOATS:
        other = nonzero(other)
    want = evaluate(BINARY[name][0], input, other)
    fleet.check(op, want, input=input, other=other, **({"rounding_mode": mode} if mode else {}))


def second_operand(rng, name, shape, dtype):
    if "shift" not in name:
        return wild(rng, shape, dtype)
    counts = np.asarray(rng.integers(-3, 8 * dtype.itemsize + 3, shape)).astype(dtype)
    return counts if dtype in FLOATS else sprinkle(rng, counts, specials(dtype), 0.1)


@pytest.mark.parametrize("op", UNARY)
def test_unary(fleet, rng, op):
    dtypes = UNARY[op][1]
    for dtype in dtypes:
        check_unary(fleet, op, np.concatenate([specials(dtype), wild(rng, 4099, dtype)]))
    for shape, dtype in boundary_cases(rng, dtypes, SHAPES + EMPTY_SHAPES + LENGTHS):
        check_unary(fleet, op, wild(rng, shape, dtype))


@pytest.mark.parametrize("name", BINARY)
def test_binary_in_every_dtype(fleet, rng, name):
    for dtype in BINARY[name][1]:
        edges = specials(dtype)
        others = second_operand(rng, name, 40, dtype) if "shift" in name else edges
        check_binary(fleet, name, edges[:, None], others)
        for left, right in [(2051, 2051), (131, ()), ((), 131)]:
            other = second_operand(rng, name, right, dtype)
            check_binary(fleet, name, wild(rng, left, dtype), other)


@pytest.mark.parametrize("name", BINARY)
def test_binary_at_every_length_and_broadcast(fleet, rng, name):
    pairs = BROADCASTS + [(length, length) for length in LENGTHS]
    for (left, right), dtype in boundary_cases(rng, BINARY[name][1], pairs):
        check_binary(fleet, name, wild(rng, left, dtype), second_operand(rng, name, right, dtype))


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_add_in_every_dtype_at_every_length(fleet, rng, dtype):
    input, other = wild(rng, (2, LENGTHS[-1]), dtype)
    for length in LENGTHS:
        check_binary(fleet, "add", input[:length], other[:length])


@big
@pytest.mark.parametrize(
    ("form", "dtype"), [("tall", F32), ("wide", F64), ("cube", U8), ("cube", FLOATS[0])], ids=str
)
def test_big_operands_broadcast_along_each_dim(fleet, rng, form, dtype):
    shape = BIG_SHAPES[form]
    input = plain(rng, shape, dtype)
    fleet.put(x=input)
    fleet.check("mul", evaluate(np.multiply, input, input), input="x", other="x")
    fleet.check("gt", widen(input) > 1, input="x", other=1)
    for dim in range(len(shape)):
        other = plain(rng, (*shape[:dim], 1, *shape[dim + 1 :]), dtype)
        fleet.check("sub", evaluate(np.subtract, other, input), input=other, other="x")


@big
def test_results_larger_than_any_cache(fleet, rng):
    column, row = plain(rng, (4099, 1), F32), plain(rng, 4101, F32)
    check_binary(fleet, "add", column, row)


def test_integers_promote_as_in_numpy(fleet, rng):
    """PyTorch agrees where it can: it refuses to promote uint16, uint32 and uint64."""
    for left, right in itertools.permutations(BITS, 2):
        input, other = wild(rng, 67, left), wild(rng, 67, right)
        fleet.check("add", input + other, input=input, other=other)


def test_mixed_operands_convert_before_computing(fleet, rng):
    pairs = [(U8, F32, F32), (I64, F32, F32), (FLOATS[0], FLOATS[1], F32), (F32, F64, F64)]
    pairs += [(FLOATS[1], F64, F64), (BOOL, F32, F32), (I8, I64, I64)]
    for length, (left, right, result) in zip(LENGTHS, itertools.cycle(pairs)):
        input, other = wild(rng, length, left), wild(rng, length, right)
        fleet.check("mul", input.astype(result) * other.astype(result), input=input, other=other)


@pytest.mark.parametrize("op", ["add", "sub"])
def test_alpha(fleet, rng, op):
    for length, dtype in boundary_cases(rng, NUMBERS):
        input, other = wild(rng, (2, length), dtype)
        alpha = 0.3 if dtype in FLOATS else 3
        want = evaluate(lambda a, b, alpha=alpha: BINARY[op][0](a, alpha * b), input, other)
        fleet.check(op, want, input=input, other=other, alpha=alpha)


def test_where_and_masked_fill(fleet, rng):
    pairs = BROADCASTS + [(length, length) for length in LENGTHS]
    for (left, right), dtype in boundary_cases(rng, ALL, pairs):
        input, other, mask = wild(rng, left, dtype), wild(rng, right, dtype), tame(rng, left, BOOL)
        fleet.check("where", np.where(mask, input, other), condition=mask, input=input, other=other)
        want = np.where(mask, np.ones((), dtype), input)
        fleet.check("masked_fill", want, input=input, mask=mask, value=1)


def test_clamp(fleet, rng):
    for shape, dtype in boundary_cases(rng, NUMBERS, SHAPES + LENGTHS):
        input, low, high = (wild(rng, shape, dtype) for _ in range(3))
        want = evaluate(lambda x, a, b: np.minimum(np.maximum(x, a), b), input, low, high)
        fleet.check("clamp", either_zero(want), input=input, min=low, max=high)
        want = evaluate(lambda x: np.clip(x, 1, 3), input)
        fleet.check("clamp", want, input=input, min=1, max=3)


def test_nan_to_num(fleet, rng):
    for length, dtype in boundary_cases(rng, FLOATS):
        input, limit = wild(rng, length, dtype), float(ml_dtypes.finfo(dtype).max)
        want = np.nan_to_num(widen(input), posinf=limit, neginf=-limit).astype(dtype)
        fleet.check("nan_to_num", want, input=input)


def test_equal_sees_one_difference_anywhere(fleet, rng):
    for length, dtype in boundary_cases(rng, ALL):
        input = plain(rng, length, dtype)
        fleet.check("equal", np.True_, input=input, other=input)
        for position in (rng.integers(length), length - 1):
            other = input.copy()
            other[position] = other[position] == 0
            fleet.check("equal", np.False_, input=input, other=other)
