"""The tensors that cases name. The large ones hold 64 MiB by default."""

import zlib
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator

from bench.service import Array

SIDE = 4096
SQUARE = (SIDE, SIDE)
COUNT = SIDE * SIDE
TABLE_ROWS, WIDTH, ROWS_PICKED = 131_072, 128, 65_536
TALL_ROWS, TALL_PICKED = 200_000, 100_000  # 98 MiB
PICKS = 2_000_000

Recipe = Callable[[Generator], Array]


@cache
def operand(name: str) -> Array:
    """Generates an operand, seeded by its name, so that it is the same whichever cases run."""
    return RECIPES[name](np.random.default_rng(zlib.crc32(name.encode())))


def normal(*shape: int, dtype: str = "float32") -> Recipe:
    return lambda random: random.standard_normal(shape).astype(dtype)


def integers(low: int, high: int, *shape: int, dtype: str = "int64") -> Recipe:
    return lambda random: random.integers(low, high, shape).astype(dtype)


def distinct(below: int, count: int) -> Recipe:
    """Distinct indices, since the peers leave a write's result undefined if an index repeats."""
    return lambda random: random.choice(below, count, replace=False)


RECIPES: dict[str, Recipe] = {
    "x": normal(*SQUARE),
    "y": normal(*SQUARE),
    "x_again": lambda _: operand("x").copy(),
    "near_one": lambda _: 1 + operand("x") / 1000,
    "sparse": lambda random: operand("x") * (random.random(SQUARE) < 0.1),
    "doubles": normal(SIDE, SIDE // 2, dtype="float64"),
    "halves": normal(SIDE, SIDE * 2, dtype="float16"),
    "ints": integers(-(2**20), 2**20, *SQUARE, dtype="int32"),
    "more_ints": integers(1, 2**10, *SQUARE, dtype="int32"),
    "vector": normal(SIDE),
    "a": normal(2048, 2048),
    "b": normal(2048, 2048),
    "table": normal(TABLE_ROWS, WIDTH),
    "rows": integers(0, TABLE_ROWS, ROWS_PICKED),
    "distinct_rows": distinct(TABLE_ROWS, ROWS_PICKED),
    "updates": normal(ROWS_PICKED, WIDTH),
    "centres": normal(64, WIDTH),
    "query": normal(WIDTH),
    "tall": normal(TALL_ROWS, WIDTH),
    "tall_rows": integers(0, TALL_ROWS, TALL_PICKED),
    "tall_updates": normal(TALL_PICKED, WIDTH),
    "columns": integers(0, SIDE, SIDE // 2),
    "places": distinct(COUNT, PICKS),
    "i": lambda _: operand("places") // SIDE,
    "j": lambda _: operand("places") % SIDE,
    "values": normal(PICKS),
}
