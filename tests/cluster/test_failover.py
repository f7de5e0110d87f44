"""Standbys, switch-overs, read-only spells, and settings that would lose a commit."""

import os
import socket
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    ask,
    await_readiness,
    increment,
    messages,
    new_session,
    reached,
    refusal_to_start,
    through,
)
from tests.cluster.tap import Tap
from tests.http.helpers import Wire, problem, wait_until
from tests.support.postgres import Postgres
from tests.support.server import Server

pytestmark = pytest.mark.xdist_group("failover")


@pytest.fixture(scope="module")
def own_postgres():
    """For tests that reconfigure or crash it. A crash loses what was committed asynchronously."""
    with Postgres(fsync="off", wal_writer_delay="10s") as running:
        yield running


def assert_serves_nothing(server, session, reason):
    for _ in range(3):  # on old connections, and on new ones
        problem(ask(server, "GET", session.tensor_path("x")), 503, "store_unavailable")
        problem(increment(server, session), 503, "store_unavailable")
    await_readiness(server, 503)
    assert messages(server, reason)


def joined(first, second):
    """One URL with the hosts of two."""
    port = urlsplit(first).port
    return first.replace(f":{port}/", f":{port},127.0.0.1:{urlsplit(second).port}/")


def test_replicas_follow_a_switch_over_and_never_read_a_standby():
    with ExitStack() as stack:
        old = stack.enter_context(Postgres(fsync="off"))
        new = stack.enter_context(Postgres(old, fsync="off"))
        both = joined(old.url, new.url)
        pooled, *poolers = (
            stack.enter_context(reached(one.url, mode, server_login_retry=0))
            for one, mode in ((old, "transaction"), (old, "session"), (new, "session"))
        )
        assert new.sql("SELECT pg_is_in_recovery()", poolers[1]) == "t"  # which PgBouncer remembers
        insistent = f"{both}?target_session_attrs=prefer-standby&options=-c%20work_mem%3D8MB"
        urls = both, insistent, joined(*poolers)
        followers = [stack.enter_context(Server(store=url)) for url in urls]
        stranded = [stack.enter_context(Server(store=url)) for url in (old.url, pooled)]
        session = new_session(*followers, *stranded)
        session.put(x=np.array(0))
        for server in followers + stranded:
            increment(server, session).ok()
        assert "standby" in refusal_to_start("--store", new.url)

        wait_until(lambda: old.sql("SELECT state FROM pg_stat_replication") == "streaming")
        old.stop()
        new.promote()
        old.start_as_standby(new)
        old.sql("SELECT pg_wal_replay_pause()")

        for server in followers:
            await_readiness(server, 200)
        for turn, server in enumerate(followers):
            increment(server, session).ok()
            assert [through(session, one).get("x") for one in followers] == [6 + turn] * 3
        for server in stranded:
            wait_until(lambda server=server: messages(server, "is a standby"))
            assert_serves_nothing(server, session, "is a standby")

        old.sql("SELECT pg_wal_replay_resume()")  # and back again
        wait_until(lambda: new.sql("SELECT state FROM pg_stat_replication") == "streaming")
        new.stop()
        old.promote()
        new.start_as_standby(old)
        for server in followers + stranded:
            await_readiness(server, 200)
            increment(server, session).ok()
        assert session.get("x") == 13


@pytest.mark.parametrize("form", ["default ports", "hostaddr"])
def test_a_silent_first_host_is_waited_for_only_once(tmp_path, form):
    with ExitStack() as stack:
        sockets = stack.enter_context(TemporaryDirectory())
        os.chmod(sockets, 0o777)
        postgres = stack.enter_context(Postgres(fsync="off", unix_socket_directories=sockets))
        if form == "hostaddr":
            silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            hosts = f"hostaddr=127.0.0.1,127.0.0.1&port={silent.getsockname()[1]},{postgres.port}"
        else:  # what libpq makes of `db1,db2`, but with sockets of the test's own
            silent = stack.enter_context(socket.socket(socket.AF_UNIX))
            silent.bind(str(tmp_path / ".s.PGSQL.5432"))
            silent.listen()
            os.symlink(f"{sockets}/.s.PGSQL.{postgres.port}", f"{sockets}/.s.PGSQL.5432")
            hosts = f"host={tmp_path},{sockets}&port=,"
        url = f"postgresql://tensord:{postgres.password}@/postgres?connect_timeout=2&{hosts}"
        with Server(store=url) as server:
            new_session(server).put(x=BLOB)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.parametrize("route", ["direct", "session", "transaction"])
def test_a_database_that_is_read_only_for_a_while(postgres, route):
    name, url = postgres.new_owned_database()
    with reached(url, route) as store, Server(store=store) as server:
        session = new_session(server)
        session.put(x=np.array(0))
        postgres.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        postgres.end_connections(name)
        assert_serves_nothing(server, session, "read-only")
        postgres.sql(f"ALTER DATABASE {name} RESET ALL")
        await_readiness(server, 200)
        for _ in range(5):
            increment(server, session).ok()
        assert session.get("x") == 5


@pytest.mark.parametrize("route", ["direct", "transaction"])
def test_a_primary_that_a_reload_has_fenced_serves_no_reads(own_postgres, route):
    with reached(own_postgres.new_database(), route) as url, Server(store=url) as server:
        session = new_session(server)
        session.put(x=np.array(0))
        own_postgres.reload("default_transaction_read_only", "on")
        try:
            assert_serves_nothing(server, session, "read-only")
        finally:
            own_postgres.reload("default_transaction_read_only", "off")
        await_readiness(server, 200)
        increment(server, session).ok()
        assert session.get("x") == 1


def test_a_write_under_way_as_the_primary_is_fenced_keeps_its_session(own_postgres):
    url = own_postgres.new_database()
    with Server(store=url) as maker:
        session = new_session(maker)
        session.put(x=np.array(0))
    with Tap(url) as tap, Server(store=tap.url) as server:
        tap.trap("hold", "FOR NO KEY UPDATE")  # as it is first prepared
        with Wire(server).request("PUT", session.tensor_path("y"), [1]) as wire:
            tap.await_trap()
            own_postgres.reload("default_transaction_read_only", "on")
            try:
                await_readiness(server, 503)
            finally:
                own_postgres.reload("default_transaction_read_only", "off")
                tap.release()
            wire.reply().ok()


def test_a_reload_that_turns_synchronous_commit_off_loses_nothing(own_postgres):
    url = own_postgres.new_database()
    with Server(store=url) as server:
        session = new_session(server)
        session.put(x=BLOB)
        own_postgres.reload("synchronous_commit", "off")
        for _ in range(5):
            increment(server, session).ok()
        own_postgres.restart("immediate")
        own_postgres.reload("synchronous_commit", "on")
        await_readiness(server, 200)
        assert np.array_equal(session.get("x"), BLOB + 5)


@pytest.mark.parametrize(
    ("route", "scope", "asked", "used"),
    [
        ("direct", "ROLE", "off", "on"),
        ("transaction", "DATABASE", "off", "on"),
        ("direct", "DATABASE", "remote_apply", "remote_apply"),
        ("transaction", "ROLE", "remote_apply", "remote_apply"),
        ("direct", "reload", "remote_apply", "remote_apply"),
    ],
)
def test_every_commit_is_synchronous_and_none_is_weakened(own_postgres, route, scope, asked, used):
    name, url = own_postgres.new_owned_database()
    if scope != "reload":
        own_postgres.sql(f"ALTER {scope} {name} SET synchronous_commit = {asked}")
    triggers = [
        f"CREATE CONSTRAINT TRIGGER note AFTER INSERT ON tensord_{table} INITIALLY DEFERRED"
        " FOR EACH ROW EXECUTE FUNCTION note();"
        for table in ("sessions", "descriptors", "chunks")
    ]
    with reached(url, route) as store, Server(store=store) as server:
        own_postgres.reload("synchronous_commit", asked if scope == "reload" else "on")
        own_postgres.sql(
            "CREATE TABLE noted (setting text);"
            "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN"
            " INSERT INTO noted VALUES (current_setting('synchronous_commit')); RETURN NULL; END$$;"
            + "".join(triggers),
            url,
        )
        new_session(server).put(x=BLOB)
    rows = 4  # the session, the tensor and its two chunks
    assert own_postgres.sql("SELECT setting FROM noted", url).split() == [used] * rows


def test_a_commit_that_no_synchronous_standby_confirmed_is_not_acknowledged(own_postgres):
    waiters = "FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query = 'COMMIT'"
    with Server(store=own_postgres.new_database()) as server:
        session = new_session(server)
        own_postgres.reload("synchronous_standby_names", "absent")
        try:
            wait_until(lambda: "SyncRep" in own_postgres.sql("TABLE pg_stat_activity"))
            with Wire(server).request("PUT", session.tensor_path("x"), [1]) as wire:
                wait_until(lambda: own_postgres.sql(f"SELECT pg_cancel_backend(pid) {waiters}"))
                problem(wire.reply(), 503, "outcome_unknown")
        finally:
            own_postgres.reload("synchronous_standby_names", "")
        assert messages(server, "canceling wait for synchronous replication")
