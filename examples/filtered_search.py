"""Exact top-10 cosine search with a filter, in one request, on a float32 and a float16 table.

With tensord running (the full size needs about 3 GiB there, and as much here):
    python -m examples.filtered_search [--url URL] [--rows N]
"""

import argparse
import statistics
import timeit
from functools import partial

import numpy as np

from examples.client import DEFAULT_URL, Array, Json, Session, scratch_session

WIDTH, K, MAX_PRICE = 384, 10, 30

# Run once for a table.
PREPARE: list[Json] = [
    {"op": "cast", "input": "table", "dtype": "float32", "as": "wide"},
    {"op": "norm", "input": "wide", "dim": 1, "out": "lengths"},
]

# The query is float32, so a float16 table is scored in float32 too.
SEARCH: list[Json] = [
    {"op": "normalize", "input": "query", "as": "direction"},
    {"op": "matmul", "input": "table", "other": "direction", "as": "dots"},
    {"op": "div", "input": "dots", "other": "lengths", "as": "cosines"},
    {"op": "lt", "input": "prices", "other": MAX_PRICE, "as": "cheap"},
    {"op": "topk", "input": "cosines", "k": K, "mask": "cheap", "as": ["best", "ids"]},
]


def search(session: Session, query: Array) -> Array:
    return session.run(SEARCH, ["best", "ids"], query=query)["ids"]


def search_with_numpy(table: Array, prices: Array, query: Array) -> Array:
    wide = table.astype(np.float32, copy=False)
    cosines = wide @ (query / np.linalg.norm(query)) / np.sqrt(np.vecdot(wide, wide))
    cheap = np.flatnonzero(prices < MAX_PRICE)
    return cheap[np.argsort(-cosines[cheap], kind="stable")[:K]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default=DEFAULT_URL)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()

    random = np.random.default_rng(0)
    table: Array = random.standard_normal((options.rows, WIDTH), dtype=np.float32)
    prices = random.uniform(0, 100, options.rows)
    query = random.standard_normal(WIDTH, dtype=np.float32)

    for dtype in ("float32", "float16"):
        table = table.astype(dtype, copy=False)
        with scratch_session(options.url) as session:
            session.put("table", table)
            session.put("prices", prices)
            session.run(PREPARE, [])
            ids = search(session, query)
            times = timeit.repeat(partial(search, session, query), number=1, repeat=9)
        print(f"{dtype}, {options.rows:,} x {WIDTH}: {statistics.median(times) * 1000:.1f} ms")
        expected = search_with_numpy(table, prices, query)
        print(f"  tensord: {ids.tolist()}\n  NumPy:   {expected.tolist()}")
        if not np.array_equal(ids, expected):
            raise SystemExit("the ids differ")


if __name__ == "__main__":
    main()
