"""A replica that stands still loses its locks. One that is only busy keeps them."""

import subprocess
import time
from contextlib import ExitStack

import numpy as np

from tests.cluster.support import (
    BLOB,
    await_row_lock,
    cause_checkpoint,
    frozen,
    increment,
    new_session,
    patch,
    patched,
    through,
)
from tests.http.helpers import Wire, npy, problem, wait_until
from tests.programs.support import step
from tests.support.postgres import program
from tests.support.server import Server

IDLE_TIMEOUT = 5  # seconds, as the driver sets it
WRITER_CONNECTIONS = 16


def slow_increment(products):
    return {
        "steps": [
            step("eye", "m", n=512, dtype="float64"),
            *[step("matmul", "m", input="m", other="m")] * products,
            step("amax", "one", input="m"),
            step("add_", input="x", other="one"),
        ]
    }


def test_a_resumed_replica_serves_nothing_stale(pair, sql):
    awake = new_session(pair[0])
    sleeper = through(awake, pair[1])
    sleeper.put(x=BLOB)
    with Wire(pair[1]) as wire:
        with frozen(pair[1]):
            patch(awake)
            cause_checkpoint(sql, awake)
            wire.request("GET", awake.tensor_path("x"))
        assert wire.reply().json()["data"] == patched(BLOB).tolist()
    increment(pair[1], sleeper).ok()
    assert np.array_equal(awake.get("x"), patched(BLOB) + 1)


def test_a_replica_frozen_while_it_holds_the_row_loses_it(tapped, tap, pair, sql):
    session = new_session(tapped)
    session.put(x=np.array(0))
    tap.trap("hold halfway", "FOR NO KEY UPDATE")
    body = {"input": "x", "other": 100}
    with Wire(tapped).request("POST", f"{session.path}/ops/add_", body) as wire:
        tap.await_trap()
        with frozen(tapped):
            tap.release()
            await_row_lock(sql)
            assert through(session, pair[0]).get("x") == 0
            increment(pair[0], session).ok()
        problem(wire.reply(), 503, "store_unavailable")
    assert session.get("x") == 1
    increment(tapped, session).ok()
    assert through(session, pair[1]).get("x") == 2


def test_a_replica_that_stops_in_the_middle_of_a_statement_loses_the_row(tapped, tap, pair):
    session = new_session(tapped)
    session.put(x=np.array(0))
    tap.trap("hold halfway", "INSERT INTO tensord_descriptors")
    with Wire(tapped).request("PUT", session.tensor_path("x"), [100]) as wire:
        tap.await_trap()
        increment(pair[0], session).ok()
        problem(wire.reply(), 503, "store_unavailable")
    assert session.get("x") == 1


def test_an_op_longer_than_the_idle_timeout_commits(url):
    with Server("--threads", 1, "--timeout", 600, store=url) as server:
        session = new_session(server)
        session.put(x=np.array(0.0))
        products, seconds, runs = 20, 0, 0
        while seconds < IDLE_TIMEOUT + 1:
            began = time.monotonic()
            session.client.request("POST", f"{session.path}/run", slow_increment(products)).ok()
            seconds, runs = time.monotonic() - began, runs + 1
            products = int(products * min(8, (IDLE_TIMEOUT + 2.5) / seconds))
    with Server(store=url) as server:
        assert through(session, server).get("x") == runs


def test_uploads_wait_for_a_locked_table_and_the_lease_is_renewed_meanwhile(url, sql):
    def count(locks):
        return int(sql(f"SELECT count(*) FROM pg_locks WHERE {locks}"))

    chunks = "relation = 'tensord_chunks'::regclass"
    with Server(store=url) as server, ExitStack() as wires:
        sessions = [new_session(server) for _ in range(WRITER_CONNECTIONS + 4)]
        with subprocess.Popen([program("psql"), "-Xq", url], stdin=subprocess.PIPE) as locker:
            locker.stdin.write(b"BEGIN; LOCK tensord_chunks IN SHARE MODE;\n")
            locker.stdin.flush()
            wait_until(lambda: count(f"{chunks} AND mode = 'ShareLock' AND granted"))
            uploads = [
                wires.enter_context(Wire(server)).request("PUT", one.tensor_path("x"), npy(BLOB))
                for one in sessions
            ]
            wait_until(lambda: count(f"{chunks} AND NOT granted") == WRITER_CONNECTIONS)
            lease = int(sql("SELECT alive_until FROM tensord_leases"))
            wait_until(lambda: int(sql("SELECT alive_until FROM tensord_leases")) > lease + 6e5)
        assert [upload.reply().status for upload in uploads] == [201] * len(sessions)
