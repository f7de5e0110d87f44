"""Ops whose results follow a change of units: at each dtype's edges, as they do near 1."""

import math

import numpy as np
import pytest

from tests.ops.compare import Near, assert_same
from tests.ops.data import F32, F64, FLOATS, epsilon, widen
from tests.ops.exact import limits

pytestmark = pytest.mark.parametrize("dtype", FLOATS, ids=str)
MATRIX = np.array([[2, 0.5, -0.25], [0.5, 3, 0.75], [-0.25, 0.75, 1.5]])

# The power of its input's scale that each of an op's results takes, and other arguments.
POWERS = {
    "inv": ([-1], {}),
    "pinv": ([-1], {}),
    "solve": ([-1], {"other": [1, 2, 3]}),
    "solve_triangular": ([-1], {"other": [1, 2, 3], "upper": True}),
    "lstsq": ([-1, 0, 0, 0], {"other": [1, 2, 3]}),
    "cholesky": ([0.5], {}),
    "qr": ([0, 1], {}),
    "svd": ([0, 1, 0], {}),
    "svdvals": ([1], {}),
    "eigh": ([1, 0], {}),
    "eigvalsh": ([1], {}),
    "eig": ([1, 0], {}),
    "eigvals": ([1], {}),
    "matrix_rank": ([0], {}),
    "matrix_power": ([-1], {"n": -1}),
    "det": ([3], {}),
    "cov": ([2], {}),
    "corrcoef": ([0], {}),
    "histogram": ([0, 1], {"bins": 3}),
    "multinomial": ([0], {"num_samples": 20, "replacement": True, "seed": 1}),
    "cosine_similarity": ([0], {"other": [1, 2, 3], "eps": 0}),
    "batch_norm": ([1], {"running_mean": [0, 0, 0], "running_var": [1, 2, 3]}),
}


def exponents(dtype, power=1):
    """Even ones, with which the matrix and its results have all their digits and stay finite."""
    _, normal, top = limits(dtype)
    most = (min(-math.log2(normal), math.log2(top)) - 6) / max(power, 1)
    return [sign * 2 * int(share * most / 2) for sign in (1, -1) for share in (0.6, 1)]


def results(session, op, labels, /, **params):
    got = session.compute(op, **params)
    return [got[label] for label in labels] or [got]


def scaled(array, exponent):
    return np.ldexp(widen(array).astype(F64), int(exponent)).astype(array.dtype)


@pytest.mark.parametrize("op", POWERS)
def test_results_scale_with_the_input(session, table, op, dtype):
    (powers, params), labels = POWERS[op], table[op]["results"]
    matrix = (abs(MATRIX) if op == "multinomial" else MATRIX).astype(dtype)
    plain = results(session, op, labels, input=matrix, **params)
    for exponent in exponents(dtype, max(powers)):
        far = results(session, op, labels, input=scaled(matrix, exponent), **params)
        for got, near, power in zip(far, plain, powers, strict=True):
            if near.dtype.kind == "i":
                assert_same(got, near)
                continue
            exact = np.ldexp(widen(near).astype(F64), int(exponent * power))
            slack = 8 * epsilon(near.dtype) * abs(exact).max(initial=0)
            assert_same(got, Near(exact, near.dtype, slack=slack))


def test_slogdet_needs_no_determinant(session, dtype):
    for exponent in exponents(dtype):
        got = session.compute("slogdet", input=scaled(-MATRIX.astype(dtype), exponent))
        exact = np.linalg.slogdet(MATRIX)[1] + 3 * exponent * math.log(2)
        assert got["sign"] == -1
        assert_same(got["logabsdet"], Near(exact, dtype, ulps=2))


def test_a_running_product_comes_back_into_range(session, dtype):
    """It is kept in float64, as in PyTorch."""
    big = 2.0 ** (exponents(F32 if dtype == F64 else dtype)[1])
    x = np.array([big, big, 1 / big, 1 / big, 3], dtype)
    assert_same(
        session.compute("cumprod", input=x, dim=0), np.cumprod(widen(x).astype(F64)).astype(dtype)
    )


def test_attention_takes_scores_of_any_size(session, dtype):
    keys = np.eye(3).astype(dtype)
    for exponent in exponents(dtype):
        queries = scaled(MATRIX.astype(dtype), exponent)
        got = session.compute(
            "scaled_dot_product_attention", input=queries, key=keys, value=keys, scale=1
        )
        scores = widen(queries).astype(F64)
        weights = np.exp(scores - scores.max(1, keepdims=True))
        assert_same(
            got, Near(weights / weights.sum(1, keepdims=True), dtype, 1, 4 * epsilon(dtype))
        )
