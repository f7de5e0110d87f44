"""Matrix products and distance tables against NumPy in wider arithmetic."""

import itertools
import math

import numpy as np
import pytest

from tests.ops.compare import Near, either_zero, precise
from tests.ops.data import (
    BF16,
    F16,
    F32,
    F64,
    FLOATS,
    HALVES,
    I8,
    I32,
    INTEGERS,
    NUMBERS,
    boundary_cases,
    computing_dtype,
    epsilon,
    plain,
    tame,
    widen,
)
from tests.ops.fleet import big
from tests.support.settings import SMALL, SMALL_LIMIT

# (rows, depth, columns)
SIZES = [(1, 1, 1), (1, 33, 17), (17, 33, 1), (3, 1, 5), (7, 9, 15), (31, 65, 33), (65, 17, 129)]
SIZES += [(257, 31, 3), (3, 31, 257), (2, 4097, 3), (4097, 3, 2), (5, 513, 9), (129, 127, 65)]
BIG_SIZES = [(1031, 517, 1029), (100_003, 33, 1), (1, 33, 100_003), (3, 300_007, 5), (9001, 385, 7)]


def accumulated(exact, dtype, depth, scale):
    """Half an ulp, plus what the computing dtype loses over `depth` terms adding up to `scale`."""
    slack = (2 + math.sqrt(depth) / 2) * epsilon(computing_dtype(dtype)) * scale
    return Near(exact, dtype, slack=slack)


def product(a, b, dtype=None):
    dtype = dtype or a.dtype
    if dtype in INTEGERS:
        return a @ b
    a, b = precise(a), precise(b)
    return accumulated(a @ b, dtype, a.shape[-1], abs(a) @ abs(b))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_matmul(fleet, rng, dtype):
    for rows, depth, columns in SIZES:
        a, b = plain(rng, (rows, depth), dtype), plain(rng, (depth, columns), dtype)
        fleet.check("matmul", product(a, b), input=a, other=b)


def test_matmul_of_batches_and_vectors(fleet, rng):
    lefts = [(17,), (5, 17), (3, 5, 17), (2, 1, 5, 17), (1, 1, 17)]
    rights = [(17,), (17, 9), (3, 17, 9), (1, 3, 17, 1), (4, 1, 1, 17, 2)]
    for (left, right), dtype in boundary_cases(
        rng, NUMBERS, list(itertools.product(lefts, rights))
    ):
        a, b = plain(rng, left, dtype), plain(rng, right, dtype)
        fleet.check("matmul", product(a, b), input=a, other=b)
    a, b = plain(rng, (1025, 3, 4), F32), plain(rng, (1025, 4, 2), F32)
    fleet.check("matmul", product(a, b), input=a, other=b)


def test_matmul_of_mixed_dtypes(fleet, rng):
    for left, right, result in [(F16, F32, F32), (I8, F32, F32), (F32, F64, F64), (BF16, F16, F32)]:
        a, b = plain(rng, (131, 65), left), plain(rng, (65, 3), right)
        fleet.check("matmul", product(a, b, result), input=a, other=b)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_an_untyped_query_against_a_16_bit_table_scores_in_float32(fleet, rng, dtype):
    table, query = plain(rng, (131, 65), dtype), plain(rng, 65, F32)
    fleet.check("matmul", product(table, query, F32), input=table, other=query.tolist())
    fleet.check("dot", product(table[0], query, F32), input=table[0], other=query.tolist())
    fleet.check("linear", product(table, query, F32), input=query.tolist(), weight=table)


@big
@pytest.mark.parametrize("dtype", [F32, F64, F16, I32], ids=str)
@pytest.mark.parametrize("size", BIG_SIZES, ids=str)
def test_big_matmul(fleet, rng, size, dtype):
    """Operands of -1, 0 and 1 make every partial sum exact, so no tile can hide in a tolerance."""
    rows, depth, columns = size
    a, b = (rng.integers(-1, 2, shape, I8) for shape in [(rows, depth), (depth, columns)])
    want = either_zero((a.astype(F32) @ b.astype(F32)).astype(dtype))
    fleet.check("matmul", want, input=a.astype(dtype), other=b.astype(dtype))


def test_dot_and_outer(fleet, rng):
    for length, dtype in boundary_cases(rng, NUMBERS):
        a, b = plain(rng, (2, length), dtype)
        fleet.check("dot", product(a, b), input=a, other=b)
        if not SMALL or 3 * length <= SMALL_LIMIT:
            a, b = (a[:3], b) if length % 2 else (a, b[:3])
            want = either_zero(np.outer(widen(a), widen(b)).astype(dtype))
            fleet.check("outer", want, input=a, other=b)


def test_addmm_and_linear(fleet, rng):
    for (rows, depth, columns), dtype in boundary_cases(rng, [*FLOATS, I32], SIZES * 2):
        a, b = plain(rng, (rows, depth), dtype), plain(rng, (depth, columns), dtype)
        bias = plain(rng, columns, dtype)
        for op, beta, alpha, args in [
            ("addmm", 2, -3, {"input": bias, "mat1": a, "mat2": b, "beta": 2, "alpha": -3}),
            ("linear", 1, 1, {"input": a, "weight": b.T, "bias": bias}),
        ]:
            if dtype in FLOATS:
                x, y, z = precise(a), alpha * precise(b), beta * precise(bias)
                want = accumulated(x @ y + z, dtype, depth, abs(x) @ abs(y) + abs(z))
            else:
                want = alpha * (a @ b) + beta * bias
            fleet.check(op, want, **args)


def powered_distances(a, b, p=2):
    gaps = abs(precise(a)[..., :, None, :] - precise(b)[..., None, :, :])
    if p in (0, math.inf):
        return gaps.max(-1) if p else (gaps != 0).sum(-1).astype(gaps.dtype)
    return (gaps**p).sum(-1)


def distances_near(exact, dtype, depth):
    """Relative to the distance itself, however far the rows are from the origin."""
    return accumulated(exact, dtype, depth, 8 * abs(exact))


def check_distances(fleet, a, b):
    squares, depth = powered_distances(a, b), a.shape[-1]
    fleet.check("match", distances_near(squares / 2, a.dtype, depth), input=a, other=b, gain=0.5)
    fleet.check("cdist", distances_near(np.sqrt(squares), a.dtype, depth), input=a, other=b)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_match_and_cdist(fleet, rng, dtype):
    for rows, depth, columns in SIZES:
        check_distances(
            fleet, plain(rng, (rows, depth), dtype), plain(rng, (columns, depth), dtype)
        )


def test_integer_rows_do_not_wrap(fleet, rng):
    for dtype in INTEGERS[:2] + INTEGERS[4:6]:
        a, b = plain(rng, (5, 33), dtype), plain(rng, (7, 33), dtype)
        want = distances_near(np.sqrt(powered_distances(a, b)), F64, 33)
        fleet.check("cdist", want, input=a, other=b)
        assert (fleet.agree("match", input=a, other=b).round() == powered_distances(a, b)).all()


@pytest.mark.parametrize("p", [0, 1, 3, math.inf])
def test_cdist_with_other_powers(fleet, rng, p):
    for (rows, depth, columns), dtype in boundary_cases(rng, FLOATS, SIZES[:10]):
        a, b = tame(rng, (2, rows, depth), dtype), tame(rng, (columns, depth), dtype)
        exact = powered_distances(a, b, p)
        want = distances_near(np.cbrt(exact) if p == 3 else exact, dtype, depth)
        fleet.check("cdist", want, input=a, other=b, p=p)


@pytest.mark.parametrize(
    ("dtype", "offset", "spread"),
    [(F32, 1e4, 1e-2), (F32, 1e7, 3), (F64, 1e9, 1e-5), (F16, 500, 1)],
)
@pytest.mark.parametrize(
    "size", [(3, 2, 4), (67, 48, 131), pytest.param((515, 64, 259), marks=big)]
)
def test_near_duplicate_rows_far_from_the_origin(fleet, rng, size, dtype, offset, spread):
    """Here |a|² + |b|² - 2ab keeps no digit. Several clusters, so that centring cannot save it."""
    rows, depth, columns = size
    centres = offset * rng.uniform(-1, 1, (3, depth))
    a, b = (
        (centres[np.arange(n) % 3] + spread * rng.standard_normal((n, depth))).astype(dtype)
        for n in (rows, columns)
    )
    b[-1] = a[0]
    check_distances(fleet, a, b)
