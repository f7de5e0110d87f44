"""Scratch sessions, whose names are leased, and sessions that expire."""

import numpy as np
import pytest

from tests.cluster.support import (
    ask,
    await_row_lock,
    frozen,
    kill,
    new_session,
    replicas,
    through,
)
from tests.http.helpers import ENDLESS, Wire, problem, wait_until
from tests.support.server import Server

HOUR = 3600


@pytest.fixture
def set_clock(sql):
    """Puts the database's clock, by which sessions expire, so many seconds ahead."""
    return lambda seconds: sql(
        "CREATE OR REPLACE FUNCTION tensord_now() RETURNS bigint LANGUAGE sql STABLE AS"
        f" 'SELECT ((extract(epoch FROM statement_timestamp()) + {seconds}) * 1e6)::bigint'"
    )


def test_a_scratch_session_is_421_elsewhere(trio):
    session = new_session(trio[0], durable=False)
    session.put(x=np.array(1))
    requests = [
        ("GET", session.path),
        ("PUT", session.path),
        ("PUT", session.path, {"durable": False}),
        ("DELETE", session.path),
        ("GET", f"{session.path}/tensors"),
        ("PUT", session.tensor_path("x"), [2]),
        ("POST", f"{session.path}/ops/neg", {"input": "x"}),
    ]
    for request in requests:
        problem(ask(trio[1], *request), 421, "session_elsewhere", session.name)
    assert session.get("x") == 1
    session.delete()
    assert ask(trio[1], "PUT", session.path, {"durable": False}).status == 201
    problem(ask(trio[0], "GET", session.path), 421, "session_elsewhere")


def test_another_replica_can_read_a_durable_session_but_not_a_scratch_one(trio):
    reader = new_session(trio[1])
    durable, scratch = new_session(trio[0]), new_session(trio[0], durable=False)
    for value in (1, 2):
        durable.put(x=np.array(value))
        assert reader.compute("neg", input={"session": durable.name, "tensor": "x"}) == -value
    scratch.put(x=np.array(1))
    request = {"input": {"session": scratch.name, "tensor": "x"}}
    for path in (f"{reader.path}/ops/neg", "/v1/ops/neg"):
        problem(ask(trio[1], "POST", path, request), 421, "session_elsewhere", scratch.name)


def test_a_clean_exit_frees_the_name_at_once(pair, url):
    with Server(store=url) as owner:
        session = new_session(owner, durable=False)
    assert ask(pair[0], "PUT", session.path).status == 201


def test_a_killed_or_frozen_owner_loses_the_name_and_a_live_one_keeps_it(pair, url):
    living, sleeper, victim = *pair, Server(store=url)
    try:
        kept, slept, lost = (new_session(one, durable=False) for one in (living, sleeper, victim))
        for session in (kept, slept):
            session.put(x=np.array(1))
    finally:
        kill(victim)
    with frozen(sleeper):
        for session in (lost, slept):
            wait_until(lambda path=session.path: ask(living, "PUT", path).status == 201)
        through(slept, living).put(x=np.array(2))
    assert slept.get("x") == 2
    assert kept.get("x") == 1
    wait_until(lambda: ask(sleeper, "GET", "/readyz").status == 200)
    problem(ask(living, "GET", new_session(sleeper, durable=False).path), 421, "session_elsewhere")


def test_a_step_of_the_databases_clock_neither_ends_a_lease_nor_prolongs_one(url, sql, set_clock):
    def renewals():
        return set(sql("SELECT alive_until FROM tensord_leases").split())

    with replicas(url, 2) as (judge, owner):
        kept = new_session(owner, durable=False)
        kept.put(x=np.array(1))
        set_clock(HOUR)
        victim = Server(store=url)
        try:
            lost = new_session(victim, durable=False)
        finally:
            kill(victim)
        set_clock(0)
        wait_until(lambda: ask(judge, "PUT", lost.path).status == 201)

        with frozen(owner):  # for far less than a lease, while the judge renews its own twice
            set_clock(HOUR)
            for _ in range(2):
                earlier = renewals()
                wait_until(lambda earlier=earlier: renewals() != earlier)
        assert kept.get("x") == 1
        problem(ask(judge, "GET", kept.path), 421, "session_elsewhere")


def test_reads_on_any_replica_keep_a_session_alive(pair, sql, set_clock):
    session = new_session(pair[0], ttl_seconds=HOUR)
    session.put(x=np.array(1))
    for turn, reader in enumerate([pair[1], pair[1], pair[0], pair[1]], 1):
        set_clock(turn * 0.9 * HOUR)
        assert through(session, reader).get("x") == 1
    set_clock(4.7 * HOUR)
    for server in pair:
        problem(ask(server, "GET", session.tensor_path("x")), 404, "session_not_found")


def test_an_unused_session_is_removed_unasked(pair, sql):
    new_session(pair[0], ttl_seconds=0.1)
    wait_until(lambda: sql("SELECT count(*) FROM tensord_sessions") == "0")


def test_a_session_does_not_expire_under_a_long_write(pair, sql, set_clock):
    session = new_session(pair[1], ttl_seconds=HOUR)
    session.put(x=np.array(1))
    with Wire(pair[0]).request("POST", f"{session.path}/run", ENDLESS):
        await_row_lock(sql)
        set_clock(2 * HOUR)
        assert session.get("x") == 1
        ask(pair[0], "GET", session.path).ok()
    session.put(y=np.array(2))  # waits for the abandoned write
    assert session.get("x") == 1
