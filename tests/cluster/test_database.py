"""What lies in the database: its format, damage, garbage, and backups."""

import re

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    ask,
    cause_checkpoint,
    increment,
    new_session,
    refusal_to_start,
    row_of,
    through,
)
from tests.http.helpers import problem, wait_until
from tests.programs.support import state
from tests.support.server import Server

FLIP = "set_byte({0}, length({0}) - 1, get_byte({0}, length({0}) - 1) # 1)"
ITS_ROWS = "session = (SELECT id FROM tensord_sessions WHERE {row})"
ITS_CHUNKS = f"blob IN (SELECT id FROM tensord_blobs WHERE {ITS_ROWS})"
DAMAGE = {
    "flipped chunk": f"UPDATE tensord_chunks SET data = {FLIP.format('data')} WHERE {ITS_CHUNKS}",
    "short chunk": f"UPDATE tensord_chunks SET data = substr(data, 2) WHERE {ITS_CHUNKS}",
    "missing chunk": f"DELETE FROM tensord_chunks WHERE {ITS_CHUNKS}",
    "flipped batch": f"UPDATE tensord_batches SET body = {FLIP.format('body')} WHERE {ITS_ROWS}",
    "missing batch": f"DELETE FROM tensord_batches WHERE {ITS_ROWS}",
    "flipped tensor": f"UPDATE tensord_tensors SET body = {FLIP.format('body')} WHERE {ITS_ROWS}",
    "missing tensor": f"DELETE FROM tensord_tensors WHERE number = 1 AND {ITS_ROWS}",
}


def filled_session(server, sql):
    """With a checkpoint, blobs, and batches after the checkpoint."""
    session = new_session(server)
    session.put(small=np.arange(5))
    session.put(x=BLOB)
    cause_checkpoint(sql, session)
    increment(server, session, f"fill-{session.name}").ok()
    return session


def test_a_newer_format_is_refused_untouched(postgres, url, sql):
    def dump():
        """Without the random key that newer versions of pg_dump put in."""
        return re.sub(rb"\\(un)?restrict \w+", b"", postgres.client("pg_dump", url))

    with Server(store=url) as server:
        new_session(server, ttl_seconds=3600).put(x=np.arange(5))
    newer = sql("UPDATE tensord_format SET version = version + 1 RETURNING version")
    before = dump()
    assert f"format {newer}" in refusal_to_start("--store", url)
    assert dump() == before


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_names_its_session_and_spares_the_others(url, sql, damage):
    with Server(store=url) as server:
        damaged, spared = filled_session(server, sql), new_session(server)
        spared.put(x=BLOB)
    sql(DAMAGE[damage].format(row=row_of(damaged)))
    with Server(store=url) as server:
        for reply in ask(server, "GET", damaged.tensor_path("small")), increment(server, damaged):
            problem(reply, 503, "session_damaged", damaged.name)
        increment(server, spared).ok()
        assert np.array_equal(through(spared, server).get("x"), BLOB + 1)
        through(damaged, server).delete()


def test_garbage_is_collected(pair, sql):
    def stored_bytes():
        return int(sql("SELECT coalesce(sum(octet_length(data)), 0) FROM tensord_chunks"))

    session, live = new_session(*pair), np.arange(1 << 18)
    for turn in range(20):
        session.put(x=live + turn)

    def has_shrunk():
        session.put(tick=np.array(0))  # a checkpoint is considered at each commit
        return stored_bytes() <= 3 * live.nbytes

    wait_until(has_shrunk)
    assert np.array_equal(session.get("x"), live + 19)
    session.delete()
    tables = ["sessions", "batches", "tensors", "blobs", "chunks"]
    rows = " + ".join(f"(SELECT count(*) FROM tensord_{table})" for table in tables)
    wait_until(lambda: sql(f"SELECT {rows}") == "0")


def test_a_dump_of_a_running_cluster_restores_it(postgres, url, sql, pair):
    session = filled_session(pair[0], sql)
    dump, before = postgres.client("pg_dump", "--format=custom", url), state(session)
    increment(pair[1], session).ok()

    restored = postgres.new_database()
    postgres.client("pg_restore", "--exit-on-error", "--dbname", restored, stdin=dump)
    with Server(store=restored) as server:
        increment(server, session, f"fill-{session.name}").ok()  # its key came back too
        assert state(through(session, server)) == before
        increment(server, session).ok()
        assert np.array_equal(through(session, server).get("x"), BLOB + 2)
