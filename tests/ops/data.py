"""Dtypes, shapes and seeded operands."""

import itertools
import math

import ml_dtypes
import numpy as np

from tests.support.client import DTYPES
from tests.support.settings import SMALL, SMALL_LIMIT

ALL = list(DTYPES.values())
BOOL, U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64 = ALL
HALVES = [F16, BF16]
FLOATS = [*HALVES, F32, F64]
INTEGERS = [U8, U16, U32, U64, I8, I16, I32, I64]
NUMBERS = INTEGERS + FLOATS
BY_NAME = {dtype.name: dtype for dtype in ALL}


def affordable(shapes):
    """The shapes or lengths that this run has time for."""
    return [shape for shape in shapes if not SMALL or np.prod(shape) <= SMALL_LIMIT]


# Every vector width, block and chunk is a power of two.
LENGTHS = affordable(sorted({2**power + step for power in range(2, 19) for step in (-1, 0, 1)}))
SHAPES = [(), (1,), (7,), (1, 1), (5, 1), (3, 17), (33, 5), (2, 3, 4), (3, 1, 9, 2), (2,) * 6]
EMPTY_SHAPES = [(0,), (0, 3), (3, 0), (2, 0, 4)]
BROADCASTS = [
    ((), ()),
    ((), (3, 5)),
    ((3, 37), ()),
    ((5, 33), (33,)),
    ((5, 33), (5, 1)),
    ((67, 1), (1, 3)),
    ((2, 1, 4, 1), (3, 1, 5)),
    ((1,), (2, 3, 2)),
    ((0, 3), (1, 3)),
    ((2, 1), (0,)),
    ((2, 1) * 8, (1, 1, 1, 2) + (1,) * 10),
]
# Enough for threads and streaming stores; odd, so that every split leaves a remainder.
BIG_SHAPES = {"tall": (700_001, 3), "wide": (3, 700_001), "cube": (129, 131, 127)}


def boundary_cases(rng, dtypes, lengths=LENGTHS):
    """Every boundary length once, with the dtypes taking turns."""
    return zip(lengths, itertools.cycle(rng.permutation(np.array(dtypes))), strict=False)


def dim_choices(rank):
    """No dim, each dim, and each list of dims; every other one counted from the end."""
    yield None
    for dim in range(rank):
        yield dim - rank * (dim % 2)
    for count in range(2, rank + 1):
        for first, *rest in itertools.combinations(range(rank), count):
            yield [*rest, first - rank]


def kind(dtype):
    """Orders bool, integer and float."""
    return 2 if dtype in FLOATS else int(dtype != BOOL)


def epsilon(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def computing_dtype(dtype):
    return F32 if dtype in HALVES else dtype


def widen(array):
    """16-bit floats as float32, which holds them exactly and which NumPy handles in full."""
    return array.astype(computing_dtype(array.dtype), copy=False)


def specials(dtype):
    """The values at which arithmetic changes its behaviour."""
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([0, 1, 2, high, high - 1, *([low, low + 1, -1] if low else [])], dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0.0, 1.0, 0.5, 2.5, math.inf, float(info.max), float(info.smallest_subnormal)]
    return np.array([math.nan, *sizes, *(-size for size in sizes)]).astype(dtype)


def tame(rng, shape, dtype):
    """Small integers, or quarters: exact in every dtype, with exact sums and many ties."""
    if dtype == BOOL:
        return np.asarray(rng.integers(0, 2, shape), BOOL)
    if dtype in FLOATS:
        return np.asarray(rng.integers(-20, 21, shape) / 4).astype(dtype)
    return np.asarray(rng.integers(-9 if dtype.kind == "i" else 0, 10, shape), dtype)


def plain(rng, shape, dtype):
    """Finite values that use every bit: normal floats, or integers of the whole range."""
    if dtype in FLOATS:
        return np.asarray(rng.standard_normal(shape, computing_dtype(dtype))).astype(dtype)
    if dtype == BOOL:
        return tame(rng, shape, dtype)
    info = np.iinfo(dtype)
    return np.asarray(rng.integers(info.min, info.max, shape, dtype, endpoint=True))


def sprinkle(rng, array, values, share):
    """Overwrites about `share` of the array with picks from `values`."""
    count = rng.binomial(array.size, share)
    if count:
        picks = np.asarray(values, array.dtype)[rng.integers(0, len(values), count)]
        array.reshape(-1)[rng.integers(0, array.size, count)] = picks
    return array


def wild(rng, shape, dtype):
    """Plain values mixed with small ones, limits, NaN, infinities and both zeros."""
    pool = np.concatenate([specials(dtype), tame(rng, 12, dtype)])
    return sprinkle(rng, plain(rng, shape, dtype), pool, 0.3)


def nonzero(array):
    """A safe integer divisor."""
    return np.where(array == 0, np.ones_like(array), array)


def indices(rng, shape, size):
    """With duplicates, and about half of them negative."""
    return np.asarray(rng.integers(-size, size, shape))
