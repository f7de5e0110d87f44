"""Limits on connections, poolers, and the time-outs that administrators set."""

from contextlib import ExitStack

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    ask,
    at_once,
    await_readiness,
    cause_checkpoint,
    increment,
    messages,
    new_session,
    other_client,
    reached,
    replicas,
    through,
)
from tests.http.helpers import Wire, npy, wait_until
from tests.support.postgres import Postgres
from tests.support.server import Server

WRITERS, TURNS = 24, 5


def assert_all_writes_succeed(servers):
    def write(number):
        server = servers[number % len(servers)]
        session = new_session(server)
        session.put(x=np.array(0))
        for turn in range(TURNS):
            increment(server, session, f"{session.name}-{turn}").ok()
            ask(server, "GET", "/readyz").ok()
        return through(session, servers[0]).get("x")

    assert at_once(write, range(WRITERS)) == [TURNS] * WRITERS


def connections(postgres, role, condition="true"):
    query = f"SELECT count(*) FROM pg_stat_activity WHERE usename = '{role}' AND {condition}"
    return int(postgres.sql(query))


def begin_blocked_uploads(stack, server, url):
    """Each wants a connection until the stack that is returned with them is closed."""
    sessions = [new_session(server) for _ in range(WRITERS)]
    lock = stack.enter_context(ExitStack())
    lock.enter_context(other_client(url, "BEGIN; LOCK tensord_chunks IN SHARE MODE"))
    body = npy(BLOB[:20_000])
    wires = [stack.enter_context(Wire(server)) for _ in sessions]
    for wire, session in zip(wires, sessions, strict=True):
        wire.request("PUT", session.tensor_path("x"), body)
    return lock, wires


@pytest.mark.parametrize(("limited", "count"), [("ROLE", 1), ("DATABASE", 3)])
def test_writers_queue_under_a_connection_limit(postgres, limited, count):
    name, url = postgres.new_owned_database()
    postgres.sql(f"ALTER {limited} {name} CONNECTION LIMIT 10")
    with replicas(url, count) as servers:
        assert_all_writes_succeed(servers)
        wait_until(lambda: messages(servers[0], "too many connections"))


def test_writers_queue_under_max_connections():
    with Postgres(fsync="off", max_connections=9) as postgres, replicas(postgres.url, 2) as pair:
        assert_all_writes_succeed(pair)


def test_a_replica_waits_for_connections_that_other_clients_hold(postgres):
    name, url = postgres.new_owned_database()
    postgres.sql(f"ALTER ROLE {name} CONNECTION LIMIT 6")
    with Server(store=url) as server, ExitStack() as others:
        wait_until(lambda: connections(postgres, name) == 2)
        for _ in range(4):
            others.enter_context(other_client(url))
        assert_all_writes_succeed([server])
        assert len(messages(server, f'too many connections for role "{name}"')) in (1, 2)


@pytest.mark.parametrize("catalogue", ["pg_roles", "pg_database"])
def test_a_role_that_may_not_read_its_limits_queues_all_the_same(postgres, catalogue):
    name, url = postgres.new_owned_database()
    postgres.sql(f"ALTER ROLE {name} CONNECTION LIMIT 4")
    postgres.sql(f"REVOKE SELECT ON {catalogue} FROM PUBLIC", postgres.url_of(name))
    with Server(store=url) as server:
        assert_all_writes_succeed([server])
        assert not messages(server, "permission denied")


def test_a_replica_with_no_connection_for_requests_is_not_ready(postgres):
    name, url = postgres.new_owned_database()
    with Server(store=url) as server:
        postgres.sql(f"ALTER ROLE {name} CONNECTION LIMIT 1")
        postgres.end_connections(name)
        await_readiness(server, 503)
        postgres.sql(f"ALTER ROLE {name} CONNECTION LIMIT 2")
        await_readiness(server, 200)
        new_session(server).put(x=BLOB)


def test_a_crowded_replica_keeps_its_lease_makes_room_and_gives_connections_back(postgres):
    name, url = postgres.new_owned_database()
    postgres.sql(f"ALTER ROLE {name} CONNECTION LIMIT 10")
    as_admin = postgres.url_of(name)

    def lease():
        return int(postgres.sql("SELECT min(alive_until) FROM tensord_leases", as_admin))

    with Server(store=url) as server, ExitStack() as stack:
        lock, uploads = begin_blocked_uploads(stack, server, as_admin)
        wait_until(lambda: connections(postgres, name, "wait_event = 'relation'") >= 4)
        ask(server, "GET", "/v1/sessions").ok()
        with Server(store=url) as newcomer:
            new_session(newcomer).put(x=np.array(1))
            postgres.sql(f"ALTER ROLE {name} CONNECTION LIMIT 8")  # less than it has in use
            earlier = lease()
            wait_until(lambda: lease() > earlier + 1.2e6)
        lock.close()
        assert [upload.reply().status for upload in uploads] == [201] * WRITERS
        wait_until(lambda: connections(postgres, name) == 2)


@pytest.mark.parametrize(("mode", "size"), [("session", 8), ("transaction", 3)])
def test_two_replicas_share_a_small_pool(url, sql, mode, size):
    with reached(url, mode, default_pool_size=size) as pooled, replicas(pooled, 2) as pair:
        assert_all_writes_succeed(pair)
        session = new_session(*pair)
        session.put(x=BLOB)
        cause_checkpoint(sql, session)
        with Server(store=pooled) as newcomer:
            assert np.array_equal(through(session, newcomer).get("x"), BLOB)


def test_uploads_queue_for_a_default_pool_in_session_mode(url):
    with reached(url, "session") as pooled, replicas(pooled, 2) as pair, ExitStack() as stack:
        first_lock, uploads = begin_blocked_uploads(stack, pair[0], url)
        second_lock, more_uploads = begin_blocked_uploads(stack, pair[1], url)
        wait_until(lambda: any(messages(server, "as a pooler does") for server in pair))
        first_lock.close()
        second_lock.close()
        assert {upload.reply().status for upload in uploads + more_uploads} == {201}


def test_nothing_leaks_to_a_poolers_other_clients(postgres, url):
    state = (
        "SELECT name, setting FROM pg_settings"
        " UNION ALL SELECT name, '' FROM pg_prepared_statements"
        " UNION ALL SELECT locktype, '' FROM pg_locks"
        " WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    )
    with reached(url, "transaction", default_pool_size=1) as pooled:
        before = postgres.sql(state, pooled)
        with replicas(pooled, 2) as pair:
            session = new_session(*pair)
            session.put(x=BLOB)
            increment(pair[0], session, "key").ok()
            assert np.array_equal(through(session, pair[1]).get("x"), BLOB + 1)
            assert postgres.sql(state, pooled) == before


@pytest.mark.parametrize("route", ["direct", "transaction"])
def test_the_roles_time_outs_stop_nothing(postgres, route):
    name, url = postgres.new_owned_database()

    def sql(statement):
        return postgres.sql(statement, postgres.url_of(name))

    for kind in ("statement", "lock", "idle_in_transaction_session"):
        sql(f"ALTER ROLE {name} SET {kind}_timeout = '50ms'")
    sql(f"ALTER ROLE {name} SET default_transaction_isolation = serializable")
    with reached(url, route) as store, replicas(store, 2) as pair:
        sql(
            "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS"
            " $$BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END$$;"
            "CREATE TRIGGER dawdle AFTER INSERT OR DELETE ON tensord_chunks"
            " EXECUTE FUNCTION dawdle()"
        )
        session = new_session(*pair)
        session.put(x=BLOB)
        at_once(lambda server: increment(server, session).ok(), pair * 4)
        assert np.array_equal(session.get("x"), BLOB + 8)
        session.delete()
        wait_until(lambda: sql("SELECT count(*) FROM tensord_chunks") == "0")
