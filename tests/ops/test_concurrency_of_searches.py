"""Searches that share a pass over a table start anywhere in it, and still give the same answers."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.data import F16, F32
from tests.ops.jobs import Steps
from tests.support.client import Session
from tests.support.server import SANITIZED, Server
from tests.support.settings import ON_CPU

# On one thread, a pass over this has two rounds.
ROWS, DEPTH, DISTINCT = 60_000, 1024, 1000


def search_for(query, masked):
    formula = Steps()
    scores = formula.matmul("table", formula.slice("queries", slice=str(query)))
    return formula.steps, formula.topk(scores, k=7, **{"mask": "live"} if masked else {})


@pytest.mark.skipif(not ON_CPU, reason="only the CPU shares passes")
def test_concurrent_searches_keep_the_first_of_equal_rows(rng):
    rows = rng.standard_normal((DISTINCT, DEPTH)).astype(F16)
    live = rng.random(ROWS) < 0.5
    with Server("--threads", "1") as server, closing(server.client()) as client:
        session = client.session(durable=False)
        session.put(table=np.resize(rows, (ROWS, DEPTH)), queries=rows[:4].astype(F32), live=live)
        alone = [session.run(*search_for(query, query % 2)) for query in range(4)]

        def search_often(query):
            steps, (scores, positions) = search_for(query, query % 2)
            copies = np.arange(query, ROWS, DISTINCT)
            with closing(server.client()) as own:
                for _ in range(2 if SANITIZED else 20):
                    got = Session(own, session.name).run(steps, [scores, positions])
                    assert_same(got[positions], (copies[live[copies]] if query % 2 else copies)[:7])
                    assert_same(got[scores], alone[query][scores])

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(search_often, range(4)))


@pytest.mark.skipif(not ON_CPU or SANITIZED, reason="it needs the CPU's shared passes, at speed")
def test_a_search_does_not_wait_for_a_costly_one_of_the_same_table(rng):
    costly, angles = Steps(), "angles"
    for _ in range(56):
        angles = costly.cos(costly.add(angles, 1e15))
    results = [costly.amax(costly.cast(angles, dtype="float32"))]
    results += costly.topk(costly.matmul("table", "query"), k=7)

    with Server("--threads", "1") as server, closing(server.client()) as client:
        session = client.session(durable=False)
        session.call("randn", shape=[400_000, 256], seed=1, dtype="float16", out="table")
        queries = rng.standard_normal((1, 256)).astype(F32)
        session.put(queries=queries, query=queries[0], angles=rng.random(400_000))
        for _ in range(5):
            session.run(*search_for(0, masked=False))

        with ThreadPoolExecutor(1) as pool, closing(server.client()) as other:
            running = pool.submit(Session(other, session.name).run, costly.steps, results)
            time.sleep(0.05)
            session.run(*search_for(0, masked=False))
            assert not running.done()
            running.result()
