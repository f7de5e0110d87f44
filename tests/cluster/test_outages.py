"""The database goes away, and comes back."""

import numpy as np
import pytest

from tests.cluster.support import BLOB, NOT_A_MAP, ask, increment, new_session, replicas, through
from tests.http.helpers import problem, wait_until
from tests.support.postgres import Postgres


@pytest.mark.parametrize("mode", ["fast", "immediate"])
def test_replicas_ride_out_a_restart(mode):
    # With these settings a crash loses the latest commits, unless a client asks for better.
    careless = {"synchronous_commit": "off", "wal_writer_delay": "10s", "fsync": "off"}
    with Postgres(**careless) as postgres, replicas(postgres.url, 2) as pair:
        session = new_session(*pair)
        session.put(x=BLOB)
        increment(pair[0], session).ok()
        postgres.stop(mode)

        for server in pair:
            wait_until(lambda server=server: ask(server, "GET", "/readyz").status == 503)
            routes = [session.tensor_path("x"), "/v1/sessions", "/readyz"]
            refused = [ask(server, "GET", route) for route in routes]
            refused += [increment(server, session), ask(server, "PUT", "/v1/sessions/new")]
            for reply in refused:
                problem(reply, 503, "store_unavailable")
                assert int(reply.headers["Retry-After"]) > 0
                assert postgres.password.encode() not in reply.body
            ask(server, "GET", "/healthz").ok()
            ask(server, "POST", "/v1/ops/neg", {"input": [1]}).ok()

        postgres.start()
        for server in pair:
            wait_until(lambda server=server: ask(server, "GET", "/readyz").status == 200)
            increment(server, session).ok()
        assert np.array_equal(session.get("x"), BLOB + 3)

        postgres.restart(mode)  # now with idle connections that no request has found dead
        for server in pair:
            assert np.array_equal(through(session, server).get("x"), BLOB + 3)
            assert "lost touch" in server.log()
            assert postgres.password not in server.log()


@pytest.mark.parametrize(
    ("action", "statement", "code", "applied"),
    [
        ("drop", "FOR NO KEY UPDATE", "store_unavailable", 0),
        ("drop", "SET commits = ", "store_unavailable", 0),
        ("drop its answer", "INSERT INTO tensord_descriptors", "store_unavailable", 0),
        ("drop its answer", "INSERT INTO tensord_replies", "store_unavailable", 0),
        ("drop", "COMMIT", "outcome_unknown", 0),
        ("drop its answer", "COMMIT", "outcome_unknown", 1),
    ],
)
def test_only_a_lost_commit_leaves_doubt(tapped, tap, pair, action, statement, code, applied):
    session = new_session(tapped)
    session.put(x=np.array(0))
    tap.trap(action, statement)
    problem(increment(tapped, session, "key"), 503, code)
    assert session.get("x") == through(session, pair[0]).get("x") == applied
    assert increment(pair[0], session, "key").ok().body == increment(tapped, session, "key").body
    assert session.get("x") == 1


def test_an_upload_whose_commit_was_in_doubt_keeps_its_blob(tapped, tap, pair, sql):
    session = new_session(tapped)
    tap.trap("drop its answer", "INSERT INTO tensord_descriptors", "COMMIT")
    problem(ask(tapped, "PUT", session.tensor_path("x"), BLOB.tolist()), 503, "outcome_unknown")
    bystander = new_session(tapped)
    bystander.put(x=BLOB)
    bystander.delete()
    blobs = f"SELECT count(*) FROM tensord_blobs WHERE {NOT_A_MAP}"
    wait_until(lambda: sql(blobs) == "1")  # a collection has run
    assert np.array_equal(through(session, pair[0]).get("x"), BLOB)
