"""What is cached for a stored tensor changes no result, and does not outlive its elements."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.data import BF16, F16, F32
from tests.ops.fleet import big
from tests.ops.jobs import Steps, normal
from tests.support.client import Refused, Session
from tests.support.server import Server
from tests.support.settings import ON_CPU

pytestmark = [big, pytest.mark.skipif(not ON_CPU, reason="only the CPU caches packed tensors")]

ROWS, DEPTH = 12_007, 93
USES = 5  # enough for any form to be cached, and then used
LONGEST_WAIT = 0.25  # in seconds, for a form that is in use


def cached_bytes(session):
    metrics = session.client.request("GET", "/metrics").ok().body.decode()
    return float(re.search(r"^tensord_memory_cached_bytes (\S+)$", metrics, re.MULTILINE)[1])


def quantizes(session):
    return session.client.request("GET", "/v1/info").json()["cpu_level"] != "baseline"


def formula_of(search):
    formula = Steps()
    return formula.steps, search(formula)


SEARCHES = {
    "one query": lambda s: s.topk(s.matmul("table", "query"), k=10),
    "many queries": lambda s: s.topk(s.matmul("queries", s.t("table")), k=5),
    "table first": lambda s: s.topk(s.matmul("table", s.t("queries")), k=5, dim=0, largest=False),
    "nearest": lambda s: s.topk(s.cdist("queries", "table"), k=5, largest=False),
    "furthest": lambda s: s.topk(s.match("queries", "table"), k=5),
    "masked": lambda s: s.topk(s.matmul("table", "query"), k=10, mask="live"),
    "scaled": lambda s: s.topk(s.mul(s.matmul("queries", s.t("table")), "scales"), k=5),
    "scaled twice": lambda s: s.topk(
        s.mul(s.mul(s.matmul("table", "query"), 1e38), "scales"), k=10, largest=False
    ),
}


def tables(rng, kind):
    table = normal(rng, ROWS, DEPTH)
    if kind == "near ties":  # they differ by far less than a step of int8
        table[::3] = table[0] * 3 + table[::3] * 1e-6
        table[1::7] = table[0]
    elif kind == "extremes":
        for first, factor in enumerate([0, 1e-42, 1e-13, 1e13, 1e37]):
            table[first::1009] *= np.float32(factor)
        table[[17, 7000], 3] = np.nan
        table[[18, 9000], 5] = [np.inf, -np.inf]
    elif kind == "one large column":
        table[:, 0] = 300
    return table.astype({"float16": F16, "bfloat16": BF16}.get(kind, F32))


@pytest.mark.parametrize(
    "kind", ["plain", "near ties", "extremes", "one large column", "float16", "bfloat16"]
)
def test_a_repeated_search_stays_exact(fleet, rng, kind):
    table = tables(rng, kind)
    queries = np.concatenate([normal(rng, 6, DEPTH), table[24:25].astype(F32)])
    scales = rng.choice(np.array([1, -1, 0.5, 0, 1e-30], F32), ROWS)
    for member in fleet.members[:2]:
        session = member.session
        session.put(query=queries[-1], queries=queries, scales=scales, live=rng.random(ROWS) < 0.3)
        session.put(table=table)
        formulas = [formula_of(search) for search in SEARCHES.values()]
        wants = [
            session.run(*formula, table=table) for formula in formulas
        ]  # a literal is never cached
        for _ in range(USES):
            session.run(*formulas[0])
        assert (cached_bytes(session) > table.size) == quantizes(session)
        for formula, want in zip(formulas, wants, strict=True):
            assert_same(session.run(*formula), want)


WRITES = {
    "in place": {"op": "neg_", "input": "table"},
    "indexed": {"op": "index_copy_", "input": "table", "dim": 0, "index": [5], "source": "large"},
    "sliced": {"op": "slice_put_", "input": "table", "slice": "9:10", "values": "large"},
    "appended": {"op": "append_", "input": "table", "other": "large"},
    "replaced": {"op": "mul", "input": "table", "other": -2, "out": "table"},
}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_drops_what_was_cached(fleet, rng, write):
    session = fleet.members[0].session
    queries = normal(rng, 7, DEPTH)
    session.put(table=normal(rng, ROWS, DEPTH), queries=queries, large=queries[:1] * 100)
    formulas = [
        formula_of(SEARCHES["many queries"]),
        formula_of(lambda s: [s.amax(s.matmul("queries", s.t("table")), dim=1)]),
    ]
    for formula in formulas * USES:
        session.run(*formula)
    assert cached_bytes(session) > 4 * ROWS * DEPTH
    session.run([WRITES[write]])
    assert cached_bytes(session) == 0
    for formula in formulas:
        assert_same(session.run(*formula), session.run(*formula, table=session.get("table")))


def test_a_write_that_is_undone_leaves_nothing_cached(session, rng):
    table, queries = normal(rng, 523, DEPTH), normal(rng, 7, DEPTH)
    session.put(table=table, queries=queries, large=queries[:1] * 100, bad=np.array([10**6] * 300))
    product = {"op": "linear", "input": "queries", "weight": "table"}
    failing = [
        WRITES["indexed"],
        product | {"as": "y"},
        {"op": "take", "input": "y", "index": "bad", "out": "z"},
    ]
    for _ in range(USES):
        with pytest.raises(Refused):
            session.run(failing)
    want = session.compute("linear", input=queries, weight=table)
    assert_same(session.compute("linear", input="queries", weight="table"), want)


def test_the_cache_gives_way_to_a_tensor(rng):
    with Server("--max-memory", "32M") as server:
        client = server.client()
        session = client.session(durable=False)
        session.put(table=normal(rng, 2048, 1024), queries=normal(rng, 7, 1024))
        products = [session.compute("linear", input="queries", weight="table") for _ in range(USES)]
        assert cached_bytes(session) >= 8 << 20
        session.call("ones", shape=[20 << 20], dtype="uint8", out="filler")
        products += [
            session.compute("linear", input="queries", weight="table") for _ in range(USES)
        ]
        assert cached_bytes(session) == 0
        client.close()
    for product in products:
        assert_same(product, products[0])


def test_scores_that_are_kept_are_exact(session, rng):
    session.put(table=normal(rng, ROWS, DEPTH), query=normal(rng, DEPTH))
    formula = Steps()
    scores = formula.mul(formula.matmul("table", "query"), 2)
    names = [scores, *formula.topk(scores, k=5)]
    first, *later = (session.run(formula.steps, names) for _ in range(USES))
    for got in later:
        assert_same(got, first)


def test_a_cast_keeps_its_elements_after_its_input_is_overwritten(session):
    session.put(x=np.ones((128, 128), F16), w=np.ones((2, 128), F32))
    steps = [
        {"op": "cast", "input": "x", "dtype": "float32", "as": "wide"},
        {"op": "index_fill_", "input": "x", "dim": 0, "index": [0], "value": 7},
        {"op": "nonzero", "input": "x", "as": "positions"},  # this runs the steps so far
        {"op": "linear", "input": "w", "weight": "wide", "as": "y"},
    ]
    assert_same(session.run(steps, ["y"])["y"], np.full((2, 128), 128, F32))


def test_a_form_that_is_in_use_gives_way_too(rng):
    with Server("--max-memory", "64M") as server, closing(server.client()) as client:
        session = client.session(durable=False)
        session.put(table=normal(rng, 4096, 1024), queries=normal(rng, 20, 1024))
        steps, names = formula_of(lambda s: [s.amax(s.linear("queries", weight="table"))])
        done = Event()
        filler = client.session(durable=False)

        def fill():
            filler.call("ones", shape=[36 << 20], dtype="uint8", out="filler")

        def multiply():
            with closing(server.client()) as other:
                while not done.is_set():
                    Session(other, session.name).run(steps, names)

        with ThreadPoolExecutor() as pool:
            running = pool.submit(multiply)
            try:
                while cached_bytes(session) == 0 and not running.done():
                    pass
                start = time.monotonic()
                fill()
            except Refused as refusal:
                # On a busy machine, one product can outlast the wait.
                if refusal.status != 507 or time.monotonic() - start < LONGEST_WAIT:
                    raise
                done.set()
                running.result()
                fill()
            finally:
                done.set()
            running.result()
