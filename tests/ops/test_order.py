"""Sorts, selections and groupings against NumPy's stable sort."""

import itertools
import warnings

import numpy as np
import pytest

from tests.ops.compare import Near, either_zero, precise
from tests.ops.data import (
    ALL,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    LENGTHS,
    NUMBERS,
    SHAPES,
    U8,
    affordable,
    boundary_cases,
    computing_dtype,
    epsilon,
    indices,
    plain,
    sprinkle,
    tame,
    widen,
    wild,
)
from tests.ops.fleet import big

TABLES = affordable([(15, 17), (1025, 3), (3, 1025), (65, 257), (3, 33, 9), (2, 32_769)])

# Orders of data that defeat a naive pivot, sample or histogram.
PATTERNS = {
    "random": lambda rng, n: rng.standard_normal(n),
    "sorted": lambda rng, n: np.arange(n) - 1000.0,
    "reversed": lambda rng, n: n / 2 - np.arange(n),
    "constant": lambda rng, n: np.full(n, 7.0),
    "few_values": lambda rng, n: rng.integers(-1, 2, n) * 1000.0,
    "clustered": lambda rng, n: np.where(rng.random(n) < 1e-4, 2e9, 1e6 + rng.random(n) * 4),
    "organ_pipe": lambda rng, n: abs(np.arange(n) - n / 2),
    "periodic": lambda rng, n: np.where(np.arange(n) % 64 == 0, 1e6, rng.integers(0, 999, n)),
}


def stable_order(x, dim, descending=False):
    """NaN is largest and equals keep their order, in both directions."""
    if not descending:
        return np.argsort(widen(x), dim, kind="stable")
    backwards = np.argsort(np.flip(widen(x), dim), dim, kind="stable")
    return x.shape[dim] - 1 - np.flip(backwards, dim)


def picked(x, order, dim, ranks):
    """The values and indices at `ranks`: a range, or one rank, which drops the dim."""
    values = np.take_along_axis(x, np.take(order, np.atleast_1d(ranks), dim), dim)
    indices = np.take(order, ranks, dim)
    return {"values": values.reshape(np.shape(indices)), "indices": indices}


def median(x, order, dim):
    nans = np.isnan(widen(x))
    middle = picked(x, order, dim, (x.shape[dim] - 1) // 2)
    first_nan = np.where(nans.any(dim), nans.argmax(dim), middle["indices"])
    return picked(x, np.expand_dims(first_nan, dim), dim, 0)


def check_sorts(fleet, x, dim, name=None):
    for descending in (False, True):
        order = stable_order(x, dim, descending)
        args = {"input": name or x, "dim": dim, "descending": descending}
        fleet.check("sort", picked(x, order, dim, np.arange(x.shape[dim])), **args)
    fleet.check("argsort", order, **args)


def check_selections(fleet, x, dim, ks, name=None):
    args = {"input": name or x, "dim": dim}
    rising, falling = stable_order(x, dim), stable_order(x, dim, descending=True)
    fleet.check("median", median(x, rising, dim), **args)
    for k in ks:
        fleet.check("kthvalue", picked(x, rising, dim, k - 1), k=k, **args)
        fleet.check("topk", picked(x, falling, dim, np.arange(k)), k=k, **args)
        fleet.check("topk", picked(x, rising, dim, np.arange(k)), k=k, largest=False, **args)


def operand(rng, shape, dtype):
    return (wild, tame, plain)[rng.integers(3)](rng, shape, dtype)


def test_sort_in_every_dtype(fleet, rng):
    for dtype, length in itertools.product(ALL, (13, 4099)):
        check_sorts(fleet, wild(rng, length, dtype), 0)


def test_sort_at_every_length_and_along_every_dim(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES[1:] + TABLES + LENGTHS):
        x = operand(rng, shape, dtype)
        for dim in range(-x.ndim, 0):
            check_sorts(fleet, x, dim)


def test_selection_in_every_dtype(fleet, rng):
    for dtype, length in itertools.product(NUMBERS, (13, 4099)):
        check_selections(fleet, wild(rng, length, dtype), 0, [1, length // 3, length])


def test_selection_at_every_length_and_along_every_dim(fleet, rng):
    for shape, dtype in boundary_cases(rng, NUMBERS, SHAPES[1:] + TABLES + LENGTHS):
        x = operand(rng, shape, dtype)
        for dim in range(-x.ndim, 0):
            check_selections(fleet, x, dim, [int(x.shape[dim] ** rng.random())])
        want = median(x.ravel(), stable_order(x.ravel(), 0), 0)["values"]
        fleet.check("medianall", either_zero(want), input=x)


@big
@pytest.mark.parametrize("pattern", PATTERNS)
def test_selection_from_big_adversarial_data(fleet, rng, pattern):
    for length, dtype in [(2_100_001, F32), (300_007, I64)]:
        x = PATTERNS[pattern](rng, length).astype(dtype)
        fleet.put(x=x)
        check_selections(fleet, x, 0, [10, 5001], "x")
        ordered = np.sort(x)
        fleet.check("median", either_zero(ordered[length // 2]), input="x")
        want = either_zero(ordered[[0, length // 2, -1]].astype(F32 if dtype == F32 else F64))
        fleet.check("quantile", want, input="x", q=[0, 0.5, 1])


@big
@pytest.mark.parametrize("pattern", PATTERNS)
def test_sort_of_big_adversarial_data(fleet, rng, pattern):
    length, dtype = {"random": (2_100_001, F32), "clustered": (600_001, F64)}.get(
        pattern, (600_001, I32)
    )
    x = PATTERNS[pattern](rng, length).astype(dtype)
    fleet.check("sort", picked(x, stable_order(x, 0), 0, np.arange(length)), input=x)


@big
@pytest.mark.parametrize("shape", [(350_001, 3), (3, 350_001), (101, 103, 99)], ids=str)
def test_big_tables_along_every_dim(fleet, rng, shape):
    x = plain(rng, shape, F16)
    fleet.put(x=x)
    for dim in range(x.ndim):
        order = stable_order(x, dim)
        fleet.check("argsort", order, input="x", dim=dim)
        fleet.check("median", median(x, order, dim), input="x", dim=dim)
        fleet.check("topk", picked(x, order, dim, [0, 1]), input="x", dim=dim, k=2, largest=False)


def test_topk_with_a_mask_gives_up_to_k_selected_numbers(fleet, rng):
    for length, dtype in boundary_cases(rng, NUMBERS + [F32] * 3, [0, 1, *LENGTHS]):
        x = wild(rng, length, dtype)
        mask = rng.random(length) < rng.choice([0, min(1, 5 / (length + 1)), 0.5, 1])
        largest = bool(rng.integers(2))
        order = stable_order(x, 0, largest)
        best = order[(mask & ~np.isnan(widen(x)))[order]][:10]
        want = {"values": x[best], "indices": best}
        fleet.check("topk", want, input=x, k=10, mask=mask, largest=largest)


def interpolated(exact, x):
    dtype = x.dtype if x.dtype in FLOATS else F64
    scale = np.nanmax(abs(precise(x)), initial=0)
    return Near(exact, dtype, slack=4 * epsilon(computing_dtype(dtype)) * scale)


def test_quantile(fleet, rng):
    q = [0, 0.125, 0.5, 0.8125, 1]  # exact in binary, so that no rank is in doubt
    for shape, dtype in boundary_cases(rng, NUMBERS, SHAPES[1:] + TABLES + LENGTHS[::2]):
        x = plain(rng, shape, dtype)
        dim = int(rng.integers(x.ndim))
        for method in ("linear", rng.choice(["lower", "higher", "midpoint", "nearest"]).item()):
            want = interpolated(np.quantile(x.astype(F64), q, dim, method=method), x)
            fleet.check("quantile", want, input=x, q=q, dim=dim, interpolation=method)


def test_unique(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES + LENGTHS):
        x = (tame, plain)[rng.integers(2)](rng, shape, dtype)
        values, inverse, counts = np.unique(widen(x), return_inverse=True, return_counts=True)
        values = either_zero(values.astype(dtype))
        want = {"values": values, "inverse": inverse.reshape(x.shape), "counts": counts}
        fleet.check("unique", want, input=x)


def test_searchsorted_and_isin(fleet, rng):
    for length, dtype in boundary_cases(rng, NUMBERS):
        pool = wild(rng, length, dtype)
        sequence = np.sort(widen(pool)[~np.isnan(widen(pool))]).astype(dtype)
        x = sprinkle(rng, plain(rng, int(rng.choice(LENGTHS[:36])), dtype), sequence, 0.7)
        for side in ("left", "right"):
            want = np.searchsorted(widen(sequence), widen(x), side)
            args = {"sorted_sequence": sequence, "input": x, "right": side == "right"}
            fleet.check("searchsorted", want, **args)
        fleet.check("isin", np.isin(widen(x), widen(pool)), input=x, other=pool)
        fleet.check("isin", np.isin(widen(pool), widen(x)), input=pool, other=x)


def test_bincount(fleet, rng):
    for length, dtype in boundary_cases(rng, INTEGERS):
        x = rng.integers(0, min(np.iinfo(dtype).max, rng.choice([3, 100, length])), length, dtype)
        fleet.check("bincount", np.bincount(x.astype(I64), minlength=7), input=x, minlength=7)
        weights = plain(rng, length, F32)
        want = np.bincount(x.astype(I64), weights).astype(F32)
        fleet.check("bincount", want, input=x, weights=weights)


GROUP_REFERENCES = {
    "count": lambda rows: (~np.isnan(rows)).sum(0),
    "sum": lambda rows: np.nansum(rows, 0),
    "mean": lambda rows: np.nanmean(rows, 0),
    "min": lambda rows: np.nanmin(rows, 0),
    "max": lambda rows: np.nanmax(rows, 0),
    "quantile": lambda rows: np.nanquantile(rows, 0.375, 0),
}


def by_group(x, index, size, reduce):
    nothing = np.full((1, *x.shape[1:]), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # an empty group gives NaN on purpose
        groups = [np.concatenate([x[index % size == g], nothing]) for g in range(size)]
        return np.stack([GROUP_REFERENCES[reduce](rows) for rows in groups])


@pytest.mark.parametrize("reduce", GROUP_REFERENCES)
def test_group_reduce(fleet, rng, reduce):
    shapes = affordable([(0,), (5,), (9, 2), (257, 3), (65, 2, 5), (4097,), (1025, 17), (131_073,)])
    for shape, dtype in boundary_cases(rng, FLOATS, shapes):
        x = sprinkle(rng, tame(rng, shape, dtype), [np.nan], 0.2)
        size = int(rng.choice([3, 11]))
        index = indices(rng, shape[0], size)
        exact = by_group(x.astype(F64), index, size, reduce)
        want = exact if reduce == "count" else Near(exact, dtype)
        extra = {"q": 0.375} if reduce == "quantile" else {}
        fleet.check("group_reduce", want, input=x, index=index, size=size, reduce=reduce, **extra)


@pytest.mark.parametrize(("dtype", "index_dtype"), [(F32, I64), (F64, I32)], ids=str)
def test_means_of_few_groups_with_no_nan(fleet, rng, dtype, index_dtype):
    """The sizes cut the rows into several runs, and the columns into several strips."""
    for shape in affordable([(700,), (300, 5), (200_003,), (150, 1030)]):
        x, index = tame(rng, shape, dtype), rng.integers(-3, 3, shape[0]).astype(index_dtype)
        want = Near(by_group(x.astype(F64), index % 3, 3, "mean"), dtype)
        fleet.check("group_reduce", want, input=x, index=index, size=3, reduce="mean")


@pytest.mark.parametrize("reduce", GROUP_REFERENCES)
def test_group_reduce_of_integers(fleet, rng, reduce):
    """An empty group needs NaN, so all but a count and a sum are float64."""
    for dtype in (U8, I32, I64):
        x, index = tame(rng, (300, 2), dtype), rng.integers(0, 3, 300)
        exact = by_group(x.astype(F64), index, 4, reduce)
        want = exact.astype(I64) if reduce in ("count", "sum") else Near(exact, F64)
        extra = {"q": 0.375} if reduce == "quantile" else {}
        fleet.check("group_reduce", want, input=x, index=index, size=4, reduce=reduce, **extra)
