"""Gathers and scatters against NumPy, with duplicate and negative indices throughout."""

import itertools
import math

import numpy as np
import pytest

from tests.ops.compare import assert_same, precise, round_to, rounded_once
from tests.ops.data import (
    ALL,
    BOOL,
    F16,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    LENGTHS,
    SHAPES,
    U8,
    affordable,
    boundary_cases,
    indices,
    plain,
    tame,
    widen,
    wild,
)
from tests.ops.fleet import big

# Rows of one element, of less than a vector, and of more than a block.
TABLES = affordable([(9, 15), (33, 17), (257, 3), (3, 257), (5, 4097), (65, 129), (7, 33, 9)])


def positions_of(x):
    """Indexing this says which elements an index touches, and in which order."""
    return np.arange(x.size).reshape(x.shape)


def written(x, positions, values):
    """The last write wins."""
    result, flat = x.copy(), positions.ravel()
    last = np.full(x.size, -1)
    np.maximum.at(last, flat, np.arange(flat.size))
    result.reshape(-1)[last >= 0] = np.broadcast_to(values, positions.shape).ravel()[
        last[last >= 0]
    ]
    return result


def accumulated(x, positions, values):
    """Floats add in index order, in float64, and round once."""
    sums = x.astype(F64 if x.dtype in FLOATS else x.dtype)
    values = np.broadcast_to(values, positions.shape).ravel().astype(sums.dtype)
    np.add.at(sums.reshape(-1), positions.ravel(), values)
    return round_to(sums, x.dtype)


def check_slices(fleet, rng, x, dim, index, name=None):
    at = np.take(positions_of(x), index, dim)
    source = plain(rng, at.shape, x.dtype)
    args = {"input": name or x, "dim": dim, "index": index}
    fleet.check("index_select", x.ravel()[at], **args)
    fleet.check("index_fill", written(x, at, np.ones((), x.dtype)), value=1, **args)
    fleet.check("index_copy", written(x, at, source), source=source, **args)
    fleet.check("index_add", accumulated(x, at, source), source=source, **args)


def check_flat(fleet, rng, x, index, name=None):
    at, source = index % x.size, plain(rng, index.shape, x.dtype)
    args = {"input": name or x, "index": index}
    fleet.check("take", x.ravel()[at], **args)
    fleet.check("put", written(x, at, source), source=source, **args)
    fleet.check("put", accumulated(x, at, source), source=source, accumulate=True, **args)


def check_axes(fleet, rng, x, entries, name=None):
    at = np.asarray(positions_of(x)[tuple(slice(None) if e is None else e for e in entries)])
    values = plain(rng, at.shape[rng.integers(2) :], x.dtype)
    args = {"input": name or x, "indices": entries}
    fleet.check("index", x.ravel()[at], **args)
    fleet.check("index_put", written(x, at, values), values=values, **args)
    fleet.check("index_put", accumulated(x, at, values), values=values, accumulate=True, **args)


def check_elements(fleet, rng, x, dim, index, name=None):
    grid = list(np.indices(index.shape, sparse=True))
    grid[dim] = index
    at, source = positions_of(x)[tuple(grid)], plain(rng, index.shape, x.dtype)
    args = {"input": name or x, "dim": dim, "index": index}
    fleet.check("gather", x.ravel()[at], **args)
    fleet.check("scatter", written(x, at, source), source=source, **args)
    fleet.check("scatter_add", accumulated(x, at, source), source=source, **args)


def test_slices_along_every_dim(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES[1:] + TABLES * 2):
        x = wild(rng, shape, dtype)
        for dim in range(-x.ndim, 0):
            count = rng.choice(
                [0, 1, 3, shape[dim], 2 * shape[dim] + 1], p=[0.1, 0.1, 0.2, 0.3, 0.3]
            )
            check_slices(fleet, rng, x, dim, indices(rng, count, shape[dim]))


def test_slices_at_every_index_length(fleet, rng):
    for length, dtype in boundary_cases(rng, ALL):
        size = int(rng.choice([1, 5, length // 2, length]))
        check_slices(fleet, rng, plain(rng, size, dtype), 0, indices(rng, length, size))


def test_rows_of_every_width(fleet, rng):
    for width, dtype in boundary_cases(rng, ALL, [n for n in LENGTHS if n <= LENGTHS[-1] // 3]):
        check_slices(fleet, rng, plain(rng, (3, width), dtype), 0, np.array([2, 0, -1]))


def test_flat_positions(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES + LENGTHS):
        x = wild(rng, TABLES[rng.integers(len(TABLES))], dtype)
        check_flat(fleet, rng, x, indices(rng, shape, x.size))


def test_every_choice_of_indexed_axes(fleet, rng):
    shapes = [(7,), (1,), (3, 1), (2, 3, 7)]
    choices = [c for n in range(1, 5) for c in itertools.product((0, 1), repeat=n) if any(c)]
    for chosen, dtype in boundary_cases(rng, ALL, choices * 2):
        x = wild(rng, (3, 4, 5, 6), dtype)
        entries = [
            indices(rng, shapes[rng.integers(4)], size) if indexed else None
            for indexed, size in zip(chosen, x.shape, strict=False)
        ]
        check_axes(fleet, rng, x, entries)


def test_masks_among_the_indices(fleet, rng):
    for dtype in ALL:
        x = wild(rng, (9, 17, 5), dtype)
        rows, cells = tame(rng, 9, BOOL), tame(rng, (17, 5), BOOL)
        for entries in [
            [rows],
            [None, cells],
            [tame(rng, x.shape, BOOL)],
            [rows, None, indices(rng, rows.sum(), 5)],
            [indices(rng, (2, 1), 9), cells],
        ]:
            check_axes(fleet, rng, x, entries)


def test_separated_indexed_axes_come_first(session):
    x, vector = np.arange(360).reshape(3, 4, 5, 6), np.array([0, 1, 2, 3, 2, 1, 0])
    got = session.compute("index", input=x, indices=[None, vector, None, [5]])
    assert got.shape == (7, 3, 5)
    assert_same(got, x[:, vector, :, [5]])


def test_elements_along_every_dim(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES[1:] + TABLES * 2):
        x = wild(rng, shape, dtype)
        for dim in range(x.ndim):
            extent = [max(1, size - rng.integers(2)) for size in shape]
            extent[dim] = rng.choice([1, 3, shape[dim] + 2])
            check_elements(fleet, rng, x, dim, indices(rng, extent, shape[dim]))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_indices_of_every_integer_dtype(fleet, rng, dtype):
    x = plain(rng, (120, 3), F32)
    index = rng.integers(-120 if dtype.kind == "i" else 0, 120, 67, dtype)
    check_slices(fleet, rng, x, 0, index)


def test_index_add_with_alpha(fleet, rng):
    for dtype in (F16, F32, F64, I32, U8):
        x, source = tame(rng, (9, 17), dtype), tame(rng, (40, 17), dtype)
        index, alpha = indices(rng, 40, 9), 3
        want = accumulated(x, positions_of(x)[index], source * alpha)
        fleet.check("index_add", want, input=x, dim=0, index=index, source=source, alpha=alpha)


def test_masked_select_and_nonzero(fleet, rng):
    for shape, dtype in boundary_cases(rng, ALL, SHAPES + TABLES + LENGTHS):
        x = wild(rng, shape, dtype)
        mask = np.asarray(rng.random(shape) < rng.choice([0, 0.01, 0.5, 0.99, 1]))
        fleet.check("masked_select", x[mask], input=x, mask=mask)
        sparse = np.where(mask, x, np.zeros((), dtype))
        fleet.check("nonzero", np.argwhere(widen(sparse)), input=sparse)


@big
@pytest.mark.parametrize(
    ("shape", "dim", "count", "dtype"),
    [
        ((20_011, 97), 0, 15_001, F32),
        ((97, 20_011), 1, 15_001, F16),
        ((1_500_007,), 0, 1_100_003, F64),
        ((5, 3), 0, 400_001, F32),
        ((3, 700_001), 0, 4, U8),
        ((61, 131, 127), 1, 200, I64),
    ],
    ids=str,
)
def test_big_slices(fleet, rng, shape, dim, count, dtype):
    x = plain(rng, shape, dtype)
    fleet.put(x=x)
    check_slices(fleet, rng, x, dim, indices(rng, count, shape[dim]), "x")


@big
def test_big_scattered_elements(fleet, rng):
    x = plain(rng, (1201, 1301), F32)
    fleet.put(x=x)
    check_flat(fleet, rng, x, indices(rng, 1_100_003, x.size), "x")
    check_axes(fleet, rng, x, [indices(rng, (601, 1), 1201), indices(rng, 999, 1301)], "x")
    for dim in (0, 1):
        check_elements(fleet, rng, x, dim, indices(rng, (701, 903), x.shape[dim]), "x")
    fleet.check("masked_select", x[x > 0], input="x", mask=x > 0)
    fleet.check("nonzero", np.argwhere(x > 1), input=x > 1)


def test_in_place_forms_touch_only_what_they_index(fleet, rng):
    """A stored tensor is updated where it lies, which is another path than returning a copy."""
    for shape, dtype in boundary_cases(rng, ALL, TABLES + affordable([(100_003,), (2053, 129)])):
        x, index = plain(rng, shape, dtype), indices(rng, shape[0] // 2 + 2, shape[0])
        at = positions_of(x)[index]
        source, flat = plain(rng, at.shape, dtype), indices(rng, 99, x.size)
        want = written(accumulated(x, at, source), at[:1], source[:1])
        want = written(want, flat % x.size, np.ones((), dtype))
        fleet.put(x=x)
        for session in (member.session for member in fleet.members):
            session.store("index_add_", input="x", dim=0, index=index, source=source)
            session.store("index_put_", input="x", indices=[index[:1]], values=source[:1])
            session.store("put_", input="x", index=flat, source=np.ones(99, dtype))
            assert_same(session.get("x"), want)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_embedding_bag(fleet, rng, mode):
    sizes = affordable([(1, 1), (9, 3), (40, 17), (300, 65), (33, 513), (5000, 129)])
    for (count, width), dtype in boundary_cases(rng, FLOATS, sizes * 2):
        table, index = plain(rng, (29, width), dtype), indices(rng, count, 29)
        offsets = np.sort([0, *rng.integers(0, count + 1, math.isqrt(count) + 1)])
        bags = np.split(precise(table)[index], offsets[1:])
        reduce = getattr(np, mode)
        exact = np.stack([reduce(bag, 0) if len(bag) else np.zeros(width) for bag in bags])
        want = rounded_once(exact, dtype, count, np.stack([abs(bag).sum(0) for bag in bags]))
        fleet.check("embedding_bag", want, input=table, index=index, offsets=offsets, mode=mode)
