"""Counts the exact searches of one table that many clients get done, each sending one at a time.

The peer is FAISS, with a thread in place of each client.
"""

import importlib
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from bench.faiss_forms import flat_index
from bench.gpu_search import WIDTH, K, are_the_best, is_right, random_queries, request
from bench.job import stored
from bench.load import apply_load
from bench.peers import description
from bench.report import Report, listed, machine
from bench.service import Array, Service
from bench.timing import await_idle, warmed_up
from bench.workers import Worker, workers

ROWS, CLIENTS = 400_000, 16
SECONDS = 3
TARGETS = {"float32": "≥ 4", "float16": ""}

# Runs every client for some seconds, checks the answers, and returns the searches a second.
Side = Callable[[float], float]


def expect_right(side: str, verdicts: Iterable[bool]) -> None:
    if wrong := list(verdicts).count(False):
        raise AssertionError(f"{side} gave {wrong} wrong answers")


def tensord_rate(
    service: Service, pool: list[Worker], queries: Array, exact: Array, seconds: float
) -> float:
    bodies = [[request(query, "table") for query in own] for own in queries]
    rate, replies = apply_load(service, pool, "run", bodies, seconds)
    answers = ((scores, own.items()) for scores, own in zip(exact, replies, strict=True))
    expect_right("tensord", (is_right(r, scores[n]) for scores, own in answers for n, r in own))
    return rate


def faiss_rate(
    faiss: Any, index: Any, threads_a_search: int, queries: Array, exact: Array, seconds: float
) -> float:
    def search_until(until: float, own: Array) -> list[tuple[Array, Array]]:
        faiss.omp_set_num_threads(threads_a_search)  # it applies to the calling thread
        found: list[tuple[Array, Array]] = []
        while not found or time.monotonic() < until:
            found.append(index.search(own[len(found) % len(own), None], K))
        return found

    with ThreadPoolExecutor(len(queries)) as pool:
        began = time.monotonic()
        answers = list(pool.map(partial(search_until, began + seconds), queries))
        elapsed = time.monotonic() - began
    expect_right(
        "FAISS",
        (
            are_the_best(scores[0].tolist(), rows[0].tolist(), expected)
            for own, found in zip(exact, answers, strict=True)
            for expected, (scores, rows) in zip(own, found, strict=False)
        ),
    )
    return sum(map(len, answers)) / elapsed


def fastest_faiss(table: Array, queries: Array, exact: Array) -> Side:
    """Tries one thread a search and all. A float16 table is also tried widened."""
    faiss = importlib.import_module("faiss")
    indexes = [
        flat_index(faiss, table.astype(dtype, copy=False))
        for dtype in {table.dtype.name, "float32"}
    ]
    sides: list[Side] = [
        partial(faiss_rate, faiss, index, threads, queries, exact)
        for index, threads in product(indexes, {1, len(os.sched_getaffinity(0))})
    ]
    return max(sides, key=lambda side: side(SECONDS / 3))


def measure(
    service: Service, pool: list[Worker], dtype: str, with_faiss: bool, repeats: int
) -> list[float]:
    """The searches a second of tensord, and then of FAISS."""
    queries = random_queries(len(pool))
    shape = [ROWS, WIDTH]
    unit_rows = stored(
        lambda t: t.randn(shape, seed=1, dtype="float32").normalize().cast(dtype), "table"
    )
    with service.session():
        service.post("run", unit_rows)
        table = service.get("table")
        exact = queries.reshape(-1, WIDTH) @ table.astype(np.float32, copy=False).T
        exact = exact.reshape(len(pool), -1, ROWS)
        warmed_up(service.prepare("run", request(queries[0, 0], "table")))
        sides: list[Side] = [partial(tensord_rate, service, pool, queries, exact)]
        if with_faiss:
            await_idle([service.pid])
            sides.append(fastest_faiss(table, queries, exact))

        def turn(side: Side) -> float:
            await_idle([service.pid])
            return side(SECONDS)

        rounds = [list(map(turn, sides)) for _ in range(repeats)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def run(report: Report, service: Service, only: str, peers: Sequence[str], repeats: int) -> None:
    with_faiss = "faiss" in peers
    sides = [service.description(), *([description("faiss")] if with_faiss else [])]
    report.text(
        f"{listed(sides)} on {machine()}, which the {CLIENTS} clients share; medians of {repeats} "
        f"turns of {SECONDS} s, in searches a second."
    )
    report.table("search", "tensord", *["FAISS", "times as many", "target"] * with_faiss)
    with workers(CLIENTS) as pool:
        for dtype, target in TARGETS.items():
            name = f"top {K} of {ROWS:,} x {WIDTH} {dtype}"
            if re.search(only, name):
                rates = measure(service, pool, dtype, with_faiss, repeats)
                verdict = [f"{rates[0] / rates[1]:.2f}", target] if with_faiss else []
                report.row(name, *(f"{rate:,.0f}" for rate in rates), *verdict)
