"""The random ops. Bounds are six standard deviations, which a sound generator does not reach."""

import math

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.data import F32, F64, FLOATS, I32, I64, INTEGERS, LENGTHS, epsilon
from tests.ops.refusal import refused
from tests.support.settings import SMALL

COUNT = 19_999 if SMALL else 400_001
REQUESTS = {
    "rand": {"shape": [COUNT]},
    "randn": {"shape": [COUNT]},
    "randint": {"low": 0, "high": 1000, "shape": [COUNT]},
    "randperm": {"n": COUNT},
}


def assert_equally_likely(cells, count):
    """By a chi-squared test, made normal as Wilson and Hilferty did."""
    observed, mean, freedom = np.bincount(cells, minlength=count), cells.size / count, count - 1
    assert observed.size == count
    ratio, variance = np.square(observed - mean).sum() / mean / freedom, 2 / (9 * freedom)
    assert np.cbrt(ratio) < 1 - variance + 6 * math.sqrt(variance)


def assert_uncorrelated(a, b):
    assert abs(np.corrcoef(a.astype(F64), b.astype(F64))[0, 1]) < 6 / math.sqrt(a.size)


@pytest.mark.parametrize("op", REQUESTS)
def test_one_seed_gives_one_result(fleet, session, op):
    first = fleet.agree(op, **REQUESTS[op], seed=7)
    assert_same(fleet.agree(op, **REQUESTS[op], seed=7), first)
    assert first.dtype == (F64 if op in ("rand", "randn") else I64)
    for seed in (0, 8, 7 + 2**32):
        assert_uncorrelated(session.compute(op, **REQUESTS[op], seed=seed), first)
    shifted = session.compute(op, **REQUESTS[op], seed=8)
    assert_uncorrelated(shifted[:-1], first[1:])
    assert_uncorrelated(shifted[1:], first[:-1])


@pytest.mark.parametrize("op", REQUESTS)
def test_no_seed_gives_a_fresh_result(fleet, op):
    sessions = [member.session for member in fleet.members] * 2
    assert len({s.compute(op, **REQUESTS[op]).tobytes() for s in sessions}) == len(sessions)


@pytest.mark.parametrize("op", REQUESTS)
def test_elements_are_independent(session, op):
    x = session.compute(op, **REQUESTS[op], seed=1)
    for lag in (1, 2, 4, 16, 1024, 4096):
        assert_uncorrelated(x[:-lag], x[lag:])
    assert_uncorrelated(x, np.arange(x.size))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_rand_is_uniform_and_below_one(fleet, dtype):
    x = fleet.agree("rand", shape=[COUNT], seed=2, dtype=dtype.name)
    assert x.dtype == dtype
    x = x.astype(F64)
    assert x.min() >= 0
    assert x.max() < 1
    assert abs(x.mean() - 0.5) < 6 / math.sqrt(12 * COUNT) + epsilon(dtype) / 2
    cells = (x * 8).astype(I64)
    assert_equally_likely(cells[:-1:2] * 8 + cells[1::2], 64)
    if dtype in (F32, F64):  # the low bits are random too
        assert_equally_likely((x / epsilon(dtype)).astype(I64) % 16, 16)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_randn_is_normal(fleet, dtype):
    x = fleet.agree("randn", shape=[COUNT], seed=3, dtype=dtype.name)
    assert x.dtype == dtype
    x = x.astype(F64)
    for power, moment, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert abs(np.mean(x**power) - moment) < 6 * math.sqrt(variance / COUNT)
    for edge in (0.5, 1, 2, 3):
        share = math.erfc(edge / math.sqrt(2))
        observed = (np.mean(abs(x) > edge) + np.mean(abs(x) >= edge)) / 2
        assert abs(observed - share) < 6 * math.sqrt(share / COUNT)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_randint_covers_its_range_evenly(fleet, dtype):
    low = -5 if dtype.kind == "i" else 3
    x = fleet.agree("randint", low=low, high=low + 37, shape=[COUNT], seed=4, dtype=dtype.name)
    assert x.dtype == dtype
    assert_equally_likely(x.astype(I64) - low, 37)


def test_randint_over_a_huge_range_has_no_modulo_bias(fleet):
    third = 2**62
    x = fleet.agree("randint", low=-2 * third, high=third, shape=[COUNT], seed=5)
    assert_equally_likely(x // third + 2, 3)
    assert_equally_likely(x % 16, 16)


def test_randperm_is_a_permutation(fleet):
    for n in [0, 1, 2, *LENGTHS]:
        assert_same(np.sort(fleet.agree("randperm", n=n, seed=n)), np.arange(n))
    for dtype in (I32, F32, INTEGERS[0]):
        x = fleet.agree("randperm", n=256, seed=1, dtype=dtype.name)
        assert_same(np.sort(x), np.arange(256).astype(dtype))


def test_randperm_gives_every_order_equally_often(session):
    names = [f"p{seed}" for seed in range(720)]
    steps = [{"op": "randperm", "n": 4, "seed": n, "as": name} for n, name in enumerate(names)]
    orders = np.stack(list(session.run(steps, names).values()))
    found, cells = np.unique(orders, axis=0, return_inverse=True)
    assert len(found) == 24
    assert_equally_likely(cells, 24)


@pytest.mark.parametrize("op", ["rand", "randn", "randint"])
def test_shapes(fleet, op):
    for shape in [(), (0,), (2, 0), (3, 5, 7)]:
        assert fleet.agree(op, **REQUESTS[op] | {"shape": shape}, seed=1).shape == shape


@pytest.mark.parametrize(
    ("op", "params"),
    [
        ("rand", {"shape": [2], "dtype": "int32"}),
        ("randn", {"shape": [2], "dtype": "bool"}),
        ("rand", {"shape": [-1]}),
        ("randint", {"low": 3, "high": 3, "shape": [2]}),
        ("randint", {"low": 0, "high": 257, "shape": [2], "dtype": "uint8"}),
        ("randint", {"low": -1, "high": 5, "shape": [2], "dtype": "uint8"}),
        ("randperm", {"n": -1}),
        ("randperm", {"n": 257, "dtype": "uint8"}),
        ("randperm", {"n": 5000, "dtype": "float16"}),
    ],
    ids=str,
)
def test_impossible_requests_are_refused(session, op, params):
    refused(session, op, **params, out="x")


def test_multinomial_draws_in_proportion(fleet):
    weights = np.array([[1, 0, 3, 4], [0, 2, 2, 0]], F32)
    drawn = fleet.agree("multinomial", input=weights, num_samples=COUNT, replacement=True, seed=5)
    for row, shares in zip(drawn, weights / weights.sum(1, keepdims=True), strict=True):
        spread = 6 * np.sqrt(shares * (1 - shares) / COUNT)
        assert (abs(np.bincount(row, minlength=4) / COUNT - shares) <= spread).all()
    assert_uncorrelated(*drawn)


def test_multinomial_without_replacement_draws_from_what_is_left(fleet):
    weights, rows = np.array([1, 0, 3, 4], F32), COUNT // 8
    drawn = fleet.agree("multinomial", input=np.tile(weights, (rows, 1)), num_samples=2, seed=6)
    shares = weights[:, None] / 8 * weights * (1 - np.eye(4)) / (8 - weights[:, None])
    found = np.bincount(drawn @ [4, 1], minlength=16).reshape(4, 4) / rows
    assert (abs(found - shares) <= 6 * np.sqrt(shares * (1 - shares) / rows)).all()


def test_multinomial_refuses_weights_that_cannot_be_drawn_from(session):
    for weights in ([0, 0], [1, -1], [1, math.nan], [1, math.inf], [], [[1, 1], [0, 0]]):
        refused(session, "multinomial", input=np.array(weights, F32), num_samples=1)
    detail = refused(session, "multinomial", input=[1, 0, 1], num_samples=3)["detail"]
    assert "fewer positive weights" in detail
