"""A database that goes back in time, as after an asynchronous fail-over, or that goes silent."""

import pytest

from tests.cluster.support import ask, new_session, row_of, through
from tests.http.helpers import problem

HEAD = "head, writes, tensors, bytes, digest, chain"


@pytest.mark.parametrize("later_writes", [0, 1, 2])
def test_a_replica_forgets_writes_that_the_database_has_lost(pair, sql, later_writes):
    first, second = pair
    session = new_session(first)
    session.call("full", shape=[1000], value=1, out="x")
    sql(f"CREATE TABLE earlier AS SELECT {HEAD} FROM tensord_sessions WHERE {row_of(session)}")
    session.call("add_", input="x", other=10)
    sql(
        f"UPDATE tensord_sessions SET ({HEAD}) = (SELECT * FROM earlier);"
        "DELETE FROM tensord_batches WHERE number > (SELECT head FROM earlier)"
    )

    for _ in range(later_writes):
        through(session, second).call("add_", input="x", other=100)
    assert session.get("x")[0] == 1 + 100 * later_writes


def test_a_silent_database_does_not_hold_a_request_past_its_deadline(tap, tapped):
    session = new_session(tapped)
    session.call("ones", shape=[1], out="x")
    tap.trap("hold", "FROM tensord_sessions WHERE name")
    problem(ask(tapped, "GET", f"{session.tensor_path('x')}?timeout=0.1"), 503, "store_unavailable")
