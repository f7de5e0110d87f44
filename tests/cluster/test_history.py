"""A database that goes back in time, as after an asynchronous fail-over, or that goes silent."""

from contextlib import ExitStack

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    ask,
    await_readiness,
    increment,
    new_session,
    patch,
    patched,
    replicas,
    through,
)
from tests.cluster.test_failover import joined
from tests.http.helpers import problem
from tests.programs.support import state, versions
from tests.support.postgres import Postgres

TABLES = [f"tensord_{table}" for table in ("sessions", "descriptors", "parts")]


@pytest.mark.parametrize("first_use", ["read", "write"])
@pytest.mark.parametrize("later_writes", [0, 1, 2])
@pytest.mark.parametrize("size", [1000, BLOB.size], ids=["small", "patched"])
def test_a_replica_forgets_writes_that_the_database_has_lost(
    pair, sql, size, later_writes, first_use
):
    first, second = pair
    session = new_session(first)
    session.put(x=BLOB[:size])
    sql("".join(f"CREATE TABLE earlier_{table} AS TABLE {table};" for table in TABLES))
    patch(session, amount=10, count=5)
    head = "commits, stamp, recent, tensors, bytes"
    sql(
        f"UPDATE tensord_sessions SET ({head}) = (SELECT {head} FROM earlier_tensord_sessions);"
        + "".join(f"DELETE FROM {t}; INSERT INTO {t} TABLE earlier_{t};" for t in TABLES[1:])
    )

    for _ in range(later_writes):
        patch(through(session, second), amount=100, count=3)
    if first_use == "write":
        patch(session, count=3)
    expected = patched(BLOB[:size], 100 * later_writes + (first_use == "write"), count=3)
    for server in pair:
        assert np.array_equal(through(session, server).get("x"), expected)


def test_no_version_recurs_after_an_asynchronous_fail_over():
    def write(server):
        increment(server, session).ok()
        patch(through(session, server), "y", count=5)
        return set(versions(through(session, server)).values())

    with ExitStack() as stack:
        old = stack.enter_context(Postgres(fsync="off"))
        with replicas(old.url, 1) as (maker,):
            session = new_session(maker)
            session.put(x=np.array(0), y=BLOB)
            before = state(session)
        new = stack.enter_context(Postgres(old, fsync="off"))
        new.stop()
        pair = stack.enter_context(replicas(joined(old.url, new.url), 2))
        session = through(session, *pair)
        lost = set().union(*map(write, pair * 3))

        old.stop("immediate")
        new.start()
        new.promote()
        for server in pair:
            await_readiness(server, 200)
        assert state(through(session, pair[0])) == before  # the other replica's cache stays ahead
        given = set().union(*map(write, pair[:1] * 6 + pair[::-1] * 2))
        assert len(given - lost - set(before[1].values())) == 20
        for server in pair:
            there = through(session, server)
            assert there.get("x") == 10
            assert np.array_equal(there.get("y"), patched(BLOB, 10, count=5))


def test_a_silent_database_does_not_hold_a_request_past_its_deadline(tap, tapped):
    session = new_session(tapped)
    session.call("ones", shape=[1], out="x")
    tap.trap("hold", "FROM tensord_sessions WHERE name")
    problem(ask(tapped, "GET", f"{session.tensor_path('x')}?timeout=0.1"), 503, "store_unavailable")
