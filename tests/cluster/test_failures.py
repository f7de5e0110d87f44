"""Each failure of the database is logged with its reason, and blamed on the right thing."""

import numpy as np
import pytest

from tests.cluster.support import BLOB, ask, await_readiness, increment, messages, new_session
from tests.http.helpers import problem, wait_until
from tests.support.server import Server

RUDE = 'no "way"\n{"level": "forged"}'


def fail_on(sql, event, sqlstate, deferred=False):
    sql(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE EXCEPTION"
        f" '{RUDE} %', floor(random() * 1e6) USING ERRCODE = '{sqlstate}'; END$$;"
        f"CREATE CONSTRAINT TRIGGER fail AFTER {event} {'INITIALLY DEFERRED' * deferred}"
        " FOR EACH ROW EXECUTE FUNCTION fail()"
    )


@pytest.mark.parametrize(
    ("sqlstate", "status", "code"),
    [("XX000", 503, "store_unavailable"), ("53100", 507, "disk_full")],
)
def test_a_failure_that_repeats_is_logged_once_with_its_reason(url, sql, sqlstate, status, code):
    with Server(store=url) as server:
        session = new_session(server)
        session.put(x=np.array(0))
        fail_on(sql, "UPDATE ON tensord_descriptors", sqlstate)
        for _ in range(20):
            problem(increment(server, session), status, code, sqlstate)
        [message] = messages(server, sqlstate)
        assert RUDE.replace("\n", " ") in message
        assert session.get("x") == 0


@pytest.mark.parametrize(
    ("sqlstate", "code"),
    [("XX000", "store_unavailable"), ("XX002", "store_unavailable"), ("XX001", "session_damaged")],
)
def test_only_corrupt_data_is_called_damage(url, sql, sqlstate, code):
    with Server(store=url) as server:
        session = new_session(server)
        session.put(x=np.array(0))
    sql(
        "ALTER TABLE tensord_descriptors RENAME TO kept;"
        "CREATE FUNCTION fail() RETURNS bytea LANGUAGE plpgsql AS"
        f" $$BEGIN RAISE EXCEPTION 'trouble' USING ERRCODE = '{sqlstate}'; END$$;"
        "CREATE VIEW tensord_descriptors AS"
        " SELECT session, name, body, fail() AS elements FROM kept"
    )
    with Server(store=url) as server:
        reply = ask(server, "GET", session.tensor_path("x"))
        problem(reply, 503, code, "trouble")
        assert ("delete it" in reply.json()["detail"]) == (code == "session_damaged")


def test_an_upload_fails_if_a_chunk_does_not_commit(url, sql):
    with Server(store=url) as server:
        session = new_session(server)
        fail_on(sql, "INSERT ON tensord_chunks", "58030", deferred=True)
        reply = ask(server, "PUT", session.tensor_path("x"), BLOB.tolist())
        problem(reply, 503, "store_unavailable", "58030")
        assert session.snapshot() == {}


def test_a_collection_that_fails_is_logged_and_goes_on_later(url, sql):
    with Server(store=url) as server:
        session = new_session(server)
        session.put(x=BLOB)
        fail_on(sql, "DELETE ON tensord_chunks", "42501")
        session.delete()
        wait_until(lambda: messages(server, "cannot collect garbage"))
        assert "42501" in messages(server, "cannot collect garbage")[0]
        sql("DROP TRIGGER fail ON tensord_chunks")
        wait_until(lambda: sql("SELECT count(*) FROM tensord_chunks") == "0")


def test_a_refused_password_is_logged_but_not_told_to_clients(postgres):
    name, url = postgres.new_owned_database()
    with Server(store=url) as server:
        postgres.sql(f"ALTER ROLE {name} PASSWORD 'another'")
        postgres.end_connections(name)
        await_readiness(server, 503)
        assert name.encode() not in ask(server, "GET", "/v1/sessions").body
        assert messages(server, "terminating connection due to administrator command")
        assert len(messages(server, "password authentication failed")) == 1
        assert postgres.password not in server.log()
