"""A keyed write that is repeated on another replica, or whose key another request has too."""

import time

import numpy as np
import pytest

from tests.cluster.support import RoundRobin, ask, at_once, increment, keyed, new_session
from tests.http.helpers import ENDLESS, MIB, Wire, await_requests, is_busy, npy, problem, wait_until
from tests.support.server import Server

ADD = {"input": "x", "other": 1}


@pytest.fixture
def applied(pair):
    """A session, and the reply to a write to it with the key `k`."""
    session = new_session(pair[0])
    session.put(x=np.array(0))
    return session, increment(pair[0], session, "k").ok().body


def test_a_replica_too_small_for_the_op_answers_a_repeat(url, pair, applied):
    session, _ = applied
    session.call("ones", shape=[MIB], dtype="uint8", out="large")
    sort = "POST", f"{session.path}/ops/sort", {"input": "large", "out": ["y", None]}
    first = ask(pair[0], *sort, keyed("sort")).ok().body
    with Server("--max-memory", "4M", store=url) as small:
        problem(ask(small, *sort, keyed("unused")), 507, "out_of_memory")
        assert ask(small, *sort, keyed("sort")).ok().body == first


@pytest.mark.parametrize("chunked", [False, True])
def test_a_replica_too_small_for_the_body_answers_a_repeat(url, pair, applied, chunked):
    def upload(server, key):
        body = npy(np.ones((12, MIB), np.uint8, order="F"))  # which cannot be streamed
        path = applied[0].tensor_path("y")
        return ask(server, "PUT", path, iter([body]) if chunked else body, keyed(key))

    first = upload(pair[0], "upload").ok()
    with Server("--max-memory", "8M", store=url) as small:
        problem(upload(small, "unused"), 507, "out_of_memory")
        assert upload(small, "upload").ok().body == first.body


def test_a_repeat_whose_deadline_passes_before_it_is_run_is_answered(pair, applied):
    session, first = applied
    late = "POST", f"{session.path}/ops/add_?timeout=0.000001", ADD
    assert ask(pair[1], *late, keyed("k")).ok().body == first
    problem(ask(pair[1], *late, keyed("unused")), 504, "deadline_exceeded")


def test_a_draining_replica_leaves_a_repeat_in_doubt(url, applied):
    session, _ = applied
    with Server(store=url) as server, Wire(server) as unfinished:
        unfinished.head("PUT", session.tensor_path("y"), "Content-Length: 3")
        await_requests(RoundRobin(server), in_flight=2)
        server.process.terminate()
        wait_until(lambda: ask(server, "GET", "/v1/info").status == 503)
        problem(increment(server, session), 503, "overloaded")
        problem(increment(server, session, "k"), 503, "outcome_unknown", "shutting down")
        unfinished.send(b"[1]").reply().ok()


def test_a_repeat_is_answered_though_its_session_is_damaged(pair, sql, applied):
    session, first = applied
    sql("UPDATE tensord_descriptors SET elements = 'not this'")
    problem(increment(pair[1], session, "unused"), 503, "session_damaged")
    assert increment(pair[1], session, "k").ok().body == first


def test_a_repeat_that_runs_out_of_time_is_answered(tapped, tap, pair, applied):
    session, first = applied
    late = "POST", f"{session.path}/ops/add_?timeout=0.3", ADD
    tap.trap("hold", "SET commits = ")
    with Wire(tapped).request("PUT", session.tensor_path("y"), [1]) as holder:
        tap.await_trap()
        assert ask(pair[1], *late, keyed("k")).ok().body == first
        problem(ask(pair[1], *late, keyed("unused")), 504, "deadline_exceeded")
        tap.release()
        holder.reply().ok()


def test_a_repeat_that_times_out_behind_its_twin_is_in_doubt(tapped, tap, pair, applied):
    session, _ = applied
    path = f"{session.path}/ops/add_"
    tap.trap("hold", "SET commits = ")
    with Wire(tapped).request("POST", path, ADD, "Idempotency-Key: twin") as first:
        tap.await_trap()
        reply = ask(pair[1], "POST", f"{path}?timeout=0.3", ADD, keyed("twin"))
        problem(reply, 503, "outcome_unknown", "under way")
        tap.release()
        assert first.reply().ok().body == increment(pair[1], session, "twin").body
    assert session.get("x") == 2


@pytest.mark.parametrize("holding_replica", [0, 1])
def test_a_write_that_waits_for_its_key_holds_up_no_other(pair, holding_replica):
    busy, session = new_session(pair[holding_replica]), new_session(pair[0])
    session.put(x=np.array(0))
    path, key = f"{session.path}/ops/add_", "Idempotency-Key: contested"
    with Wire(pair[0]) as waiter:
        with Wire(pair[holding_replica]).request("POST", f"{busy.path}/run", ENDLESS, key):
            wait_until(lambda: is_busy(busy))
            waiter.request("POST", path, ADD, key)
            for _ in range(12):
                time.sleep(0.1)
                ask(pair[0], "POST", f"{path}?timeout=0.8", ADD).ok()
            assert session.get("x") == 12
        waiter.reply().ok()
    assert session.get("x") == 13


def test_a_repeat_is_answered_after_its_connection_was_lost(tapped, tap, applied):
    session, first = applied
    tap.trap("drop", "FOR NO KEY UPDATE")
    assert increment(tapped, session, "k").ok().body == first


def test_a_key_that_cannot_be_looked_up_leaves_doubt(postgres, url, pair, applied):
    session, _ = applied
    name = url.rpartition("/")[2]
    postgres.sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.end_connections(name)
    problem(increment(pair[1], session), 503, "store_unavailable")
    problem(increment(pair[1], session, "k"), 503, "outcome_unknown")
    upload = "PUT", session.tensor_path("y"), npy(np.ones(MIB // 8)), keyed("j")
    problem(ask(pair[1], *upload), 503, "outcome_unknown")
    for method in ("PUT", "DELETE"):
        problem(ask(pair[1], method, session.path, None, keyed("j")), 503, "outcome_unknown")


def assert_key_clashes_harm_nobody(servers):
    """Two sessions get each key at once, while other clients write to them with none."""

    def loads():
        pages = [ask(server, "GET", "/metrics").body.decode() for server in servers]
        return [line for page in pages for line in page.splitlines() if 'operation="load"' in line]

    homes = [(server, new_session(server)) for server in servers]
    for _, session in homes:
        session.put(x=np.zeros(20_000, np.int64))  # large, so that a load would be counted
    before, turns = loads(), 30
    for turn in range(turns):
        writes = [(*home, key) for key in (f"key{turn}", None, None) for home in homes]
        statuses = at_once(lambda write: increment(*write).status, writes)
        assert (sorted(statuses[:2]), statuses[2:]) == ([200, 422], [200] * 4)
    assert sum(session.get("x")[0] for _, session in homes) == 5 * turns
    assert loads() == before


def test_one_key_sent_to_two_replicas_at_once_harms_nobody(pair):
    assert_key_clashes_harm_nobody(pair)


def test_one_key_sent_to_two_sessions_of_a_folder_at_once_harms_nobody(tmp_path):
    with Server(store=tmp_path / "store") as server:
        assert_key_clashes_harm_nobody([server, server])
