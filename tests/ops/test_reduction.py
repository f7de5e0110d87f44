"""Reductions and scans against NumPy in wider arithmetic."""

import math

import numpy as np
import pytest

from tests.ops.compare import Near, either_zero, precise, rounded_once, summation_error
from tests.ops.data import (
    ALL,
    BIG_SHAPES,
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    LENGTHS,
    NUMBERS,
    SHAPES,
    U8,
    U64,
    affordable,
    boundary_cases,
    computing_dtype,
    dim_choices,
    epsilon,
    plain,
    sprinkle,
    tame,
    widen,
    wild,
)
from tests.ops.fleet import big

# Rows and columns on either side of a vector, a block and a chunk.
TABLES = affordable(
    [
        (15, 17),
        (17, 15),
        (1023, 3),
        (3, 1025),
        (257, 65),
        (5, 4097),
        (4097, 5),
        (3, 65, 33),
        (2, 65537),
        (32769, 2),
        (3, 5, 7, 9),
    ]
)


def float_result(x):
    return x.dtype if x.dtype in FLOATS else F64


def count_of(x, axis):
    return x.size if axis is None else math.prod(np.take(x.shape, np.atleast_1d(axis)))


def total(x, axis, dtype=None):
    if x.dtype not in FLOATS:
        return x.sum(axis, dtype or accumulator(x))
    w = precise(x)
    return rounded_once(w.sum(axis), dtype or x.dtype, count_of(x, axis), abs(w).sum(axis))


def product(x, axis, dtype=None):
    if x.dtype not in FLOATS:
        return x.prod(axis, dtype or accumulator(x))
    exact = precise(x).prod(axis)
    # Products near 1 round with a bias, so the error can grow with the count itself.
    return rounded_once(exact, dtype or x.dtype, count_of(x, axis) ** 2, exact)


def accumulator(x):
    return F64 if x.dtype in FLOATS else U64 if x.dtype == U64 else I64


def mean(x, axis):
    w = precise(x)
    return rounded_once(w.mean(axis), float_result(x), count_of(x, axis), abs(w).mean(axis))


def variance(x, axis, finish=np.positive):
    w, count = precise(x), count_of(x, axis)
    # Integers round on their way into float64, before anything is subtracted.
    w = w if x.dtype in FLOATS else x.astype(F64).astype(w.dtype)
    exact = finish(np.square(w - w.mean(axis, keepdims=True)).sum(axis) / (count - 1))
    return rounded_once(exact, float_result(x), count, 2 * exact)


def norm(x, axis, p=2):
    sizes = abs(precise(x))
    if p in (0, math.inf):
        exact = sizes.max(axis) if p else (sizes != 0).sum(axis).astype(sizes.dtype)
    else:
        exact = (sizes**p).sum(axis) ** (1 / sizes.dtype.type(p))
    # 1/p is rounded, and the root magnifies that by the logarithm of the result.
    scale = exact * (1 if p in (0, 1, 2, math.inf) else 2 + abs(np.log(exact + (exact == 0))))
    return rounded_once(exact, float_result(x), count_of(x, axis), scale)


def extreme(function):
    return lambda x, axis: either_zero(function(widen(x), axis).astype(x.dtype))


def truth(function):
    return lambda x, axis: function(widen(x), axis).astype(U8 if x.dtype == U8 else BOOL)


def located(function, whole):
    """NumPy too reports the first of equals, and the first NaN."""

    def reference(x, axis):
        if axis is None:
            return extreme(whole)(x, None)
        at = function(widen(x), axis, keepdims=True)
        return {
            "values": np.take_along_axis(x, at, axis).squeeze(axis),
            "indices": at.squeeze(axis),
        }

    return reference


def factors(rng, shape, dtype):
    """Their product neither vanishes nor overflows."""
    if dtype not in FLOATS:
        return plain(rng, shape, dtype) | np.ones((), dtype)
    values = np.asarray(rng.choice([-1.0, 1.0], shape))
    return sprinkle(rng, values, [0.8, 1.25, -1.1, 0.9], min(1, 60 / values.size)).astype(dtype)


def contenders(rng, shape, dtype):
    """Ties, lone extremes, and sometimes NaN."""
    values = (tame, plain)[rng.integers(2)](rng, shape, dtype)
    share = min(0.2, 3 / values.size)
    if dtype == BOOL:
        return rarities(rng, shape, dtype)
    return sprinkle(rng, values, wild(rng, 8, dtype), share)


def rarities(rng, shape, dtype):
    """All zeros or all ones, but for an element or two."""
    common = rng.integers(2)
    values = np.full(shape, common).astype(dtype)
    return sprinkle(rng, values, [1 - common], min(0.5, 1.5 / values.size))


# Each op's reference, operands and dtypes.
OVER_DIMS = {
    "sum": (total, plain, ALL),
    "mean": (mean, plain, NUMBERS),
    "var": (variance, plain, NUMBERS),
    "std": (lambda x, axis: variance(x, axis, np.sqrt), plain, NUMBERS),
    "norm": (norm, plain, NUMBERS),
    "amin": (extreme(np.min), contenders, ALL),
    "amax": (extreme(np.max), contenders, ALL),
    "any": (truth(np.any), rarities, ALL),
    "all": (truth(np.all), rarities, ALL),
    "count_nonzero": (lambda x, axis: np.count_nonzero(widen(x), axis), wild, ALL),
}
OVER_ONE_DIM = {
    "prod": (product, factors, ALL),
    "min": (located(np.argmin, np.min), contenders, ALL),
    "max": (located(np.argmax, np.max), contenders, ALL),
    "argmin": (lambda x, axis: np.argmin(widen(x), axis), contenders, NUMBERS),
    "argmax": (lambda x, axis: np.argmax(widen(x), axis), contenders, NUMBERS),
}
WHOLE = {
    "sumall": (lambda x, axis: total(x, axis, accumulator(x)), plain, ALL),
    "prodall": (lambda x, axis: product(x, axis, accumulator(x)), factors, ALL),
    "minall": (extreme(np.min), contenders, ALL),
    "maxall": (extreme(np.max), contenders, ALL),
}
REDUCTIONS = OVER_DIMS | OVER_ONE_DIM | WHOLE


def dims_of(op, rank):
    if op in WHOLE:
        return [None]
    return [dim for dim in dim_choices(rank) if op in OVER_DIMS or not isinstance(dim, list)]


def check_reduction(fleet, op, x, dim, name=None):
    want = REDUCTIONS[op][0](x, tuple(dim) if isinstance(dim, list) else dim)
    fleet.check(op, want, input=name or x, **({} if dim is None else {"dim": dim}))


@pytest.mark.parametrize("op", REDUCTIONS)
def test_reduction_in_every_dtype_and_at_every_length(fleet, rng, op):
    _, operand, dtypes = REDUCTIONS[op]
    for length, dtype in [*((4099, dtype) for dtype in dtypes), *boundary_cases(rng, dtypes)]:
        check_reduction(fleet, op, operand(rng, length, dtype), dims_of(op, 1)[-1])


@pytest.mark.parametrize("op", OVER_DIMS | OVER_ONE_DIM)
def test_reduction_over_every_choice_of_dims(fleet, rng, op):
    _, operand, dtypes = REDUCTIONS[op]
    for shape, dtype in boundary_cases(rng, dtypes + [F32] * 3, SHAPES[:-1] + TABLES):
        x = operand(rng, shape, dtype)
        for dim in dims_of(op, len(shape)):
            check_reduction(fleet, op, x, dim)


@big
@pytest.mark.parametrize("form", BIG_SHAPES)
@pytest.mark.parametrize(
    ("ops", "dtype"),
    [("sum var", F32), ("sum", F64), ("mean norm", F16), ("sum", U8), ("max argmin amax", F32)],
    ids=str,
)
def test_big_reductions(fleet, rng, form, ops, dtype):
    x = REDUCTIONS[ops.split()[0]][1](rng, BIG_SHAPES[form], dtype)
    fleet.put(x=x)
    for op in ops.split():
        for dim in dims_of(op, x.ndim):
            check_reduction(fleet, op, x, dim, "x")


@pytest.mark.parametrize("op", ["sum", "mean", "var", "norm", "prod"])
def test_one_nan_or_infinity_reaches_the_result(fleet, rng, op):
    for length, dtype in boundary_cases(rng, FLOATS, LENGTHS[::2]):
        x = factors(rng, length, dtype)
        x[rng.integers(length)] = rng.choice([np.nan, np.inf, -np.inf])
        check_reduction(fleet, op, x, None)


@pytest.mark.parametrize("p", [0, 1, 2, 3, 0.5, math.inf])
def test_norm_and_dist(fleet, rng, p):
    for shape, dtype in boundary_cases(rng, [*FLOATS, I32], TABLES):
        x = plain(rng, shape, dtype)
        fleet.check("norm", norm(x, 0, p), input=x, p=p, dim=0)
        x, y = tame(rng, shape, dtype), tame(rng, shape[-1], dtype)
        fleet.check("dist", norm(x - y, None, p), input=x, other=y, p=p)


def check_cumsum(fleet, x, dim):
    if x.dtype in FLOATS:
        w = precise(x)
        want = rounded_once(w.cumsum(dim), x.dtype, x.shape[dim], abs(w).cumsum(dim))
    else:
        want = x.cumsum(dim, accumulator(x))
    fleet.check("cumsum", want, input=x, dim=dim)


def test_cumsum(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL + [F32] * 3, SHAPES[1:] + TABLES + LENGTHS):
        x = plain(rng, shape, dtype)
        for dim in range(x.ndim):
            check_cumsum(fleet, x, dim)


@big
@pytest.mark.parametrize(("form", "dim"), [("tall", 0), ("wide", -1), ("wide", 0), ("cube", 1)])
def test_big_cumsum(fleet, rng, form, dim):
    check_cumsum(fleet, plain(rng, BIG_SHAPES[form], F32), dim)


def test_trace(fleet, rng):
    for shape, dtype in boundary_cases(rng, NUMBERS, [(1, 1), (65, 63), (3, 1025), (129, 129)] * 3):
        x = plain(rng, shape, dtype)
        fleet.check("trace", total(x.diagonal(), None, U64 if dtype == U64 else None), input=x)


def scaled(exact, dtype, count, scale):
    """A sum of `count` terms, a few roundings in the computing dtype at `scale`, and a last."""
    relative = summation_error(count) + 4 * epsilon(computing_dtype(dtype))
    return Near(exact, dtype, slack=relative * abs(scale))


def test_normalize_and_renorm(fleet, rng):
    for shape, dtype in boundary_cases(rng, FLOATS, TABLES):
        x = plain(rng, shape, dtype)
        w = precise(x)
        for dim in range(x.ndim):
            exact = w / np.sqrt(np.square(w).sum(dim, keepdims=True))
            fleet.check("normalize", scaled(exact, dtype, shape[dim], exact), input=x, dim=dim)
            others = tuple(axis for axis in range(x.ndim) if axis != dim)
            norms = abs(w).sum(others, keepdims=True)
            limit = float(norms.mean()) * 1.001
            exact = np.where(norms > limit, w * limit / (norms + 1e-7), w)
            want = scaled(exact, dtype, x.size // shape[dim], exact)
            fleet.check("renorm", want, input=x, p=1, dim=dim, maxnorm=limit)


def test_layer_norm(fleet, rng):
    for shape, dtype in boundary_cases(rng, FLOATS, TABLES):
        x = (3 + rng.standard_normal(shape)).astype(dtype)
        weight, bias = plain(rng, (2, shape[-1]), dtype)
        w = precise(x)
        gain = precise(weight) / np.sqrt(w.var(-1, keepdims=True) + 1e-5)
        centre = w.mean(-1, keepdims=True)
        scale = (abs(w) + abs(centre)) * abs(gain) + abs(precise(bias))
        want = scaled((w - centre) * gain + precise(bias), dtype, shape[-1], scale)
        fleet.check("layer_norm", want, input=x, weight=weight, bias=bias)
