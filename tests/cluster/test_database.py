"""What lies in the database: its format, damage, garbage, and backups."""

import re

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    ask,
    cause_checkpoint,
    in_session,
    increment,
    keyed,
    new_session,
    patched,
    refusal_to_start,
    run_command,
    through,
)
from tests.http.helpers import problem, wait_until
from tests.programs.support import state
from tests.support.postgres import Postgres
from tests.support.server import Server

FLIP = "set_byte({0}, length({0}) - 1, get_byte({0}, length({0}) - 1) # 1)"
BLOBS = "(SELECT id FROM tensord_blobs WHERE {rows})"
CHUNKS = f"blob IN {BLOBS}"
MAP, PATCH = f"map IN {BLOBS} AND number = 0", f"map IN {BLOBS} AND number = 1"
ROW = "{rows} AND name = 'x'"
DAMAGE = {
    "flipped chunk": f"UPDATE tensord_chunks SET data = {FLIP.format('data')} WHERE {CHUNKS}",
    "short chunk": f"UPDATE tensord_chunks SET data = substr(data, 2) WHERE {CHUNKS}",
    "missing chunk": f"DELETE FROM tensord_chunks WHERE {CHUNKS}",
    "flipped map": f"UPDATE tensord_parts SET body = {FLIP.format('body')} WHERE {MAP}",
    "missing map": f"DELETE FROM tensord_parts WHERE {MAP}",
    "flipped patch": f"UPDATE tensord_parts SET body = {FLIP.format('body')} WHERE {PATCH}",
    "missing patch": f"DELETE FROM tensord_parts WHERE {PATCH}",
    "flipped row": f"UPDATE tensord_descriptors SET body = {FLIP.format('body')} WHERE {ROW}",
}


def filled_session(server, sql, **settings):
    """`x` has had a checkpoint, and has a patch since, which was sent with a key."""
    session = new_session(server, **settings)
    session.put(small=np.arange(5), x=BLOB)
    cause_checkpoint(sql, session)
    patch_with_a_key(server, session)
    return session


def patch_with_a_key(server, session):
    body = {"input": "x", "dim": 0, "index": [0], "source": 1}
    ask(server, "POST", f"{session.path}/ops/index_add_", body, keyed(session.name)).ok()


def restore(postgres, dump, url=None):
    """The URL of the database, which is by default a new one."""
    url = url or postgres.new_database()
    postgres.client("pg_restore", "--exit-on-error", "--dbname", url, stdin=dump)
    return url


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
def test_damage_names_its_tensor_and_spares_the_others(url, sql, damage):
    with Server(store=url) as server:
        damaged, spared = filled_session(server, sql), new_session(server)
        spared.put(x=BLOB)
    sql(DAMAGE[damage].format(rows=in_session(damaged)))
    verified = run_command("verify", "--store", url)
    assert (verified.returncode, verified.stdout.count(damaged.name)) == (1, 1), verified
    with Server(store=url) as server:
        read = ask(server, "POST", f"{damaged.path}/ops/sum", {"input": "x"})
        for reply in read, increment(server, damaged):
            problem(reply, 503, "session_damaged", damaged.name, "'x'")
        assert through(damaged, server).get("small").tolist() == [0, 1, 2, 3, 4]
        increment(server, spared).ok()
        assert np.array_equal(through(spared, server).get("x"), BLOB + 1)
        ask(server, "DELETE", damaged.tensor_path("x")).ok()
        assert run_command("verify", "--store", url).returncode == 0
        through(damaged, server).delete()


def test_an_export_and_verify_notice_a_missing_row(url, sql):
    with Server(store=url) as server:
        session = filled_session(server, sql)
    sql("DELETE FROM tensord_descriptors WHERE name = 'small'")
    assert run_command("verify", "--store", url).returncode == 1
    with Server(store=url) as server:
        export = ask(server, "GET", f"{session.path}/tensors?format=safetensors")
        problem(export, 503, "session_damaged", session.name)


def test_garbage_is_collected_and_its_space_is_freed(pair, sql):
    def stored_bytes():
        return int(sql("SELECT coalesce(sum(octet_length(data)), 0) FROM tensord_chunks"))

    session, live = new_session(*pair), np.arange(1 << 18)
    for turn in range(20):
        session.put(x=live + turn)
    session.call("clone", input="x", out="y")
    session.call("delete", input="x")
    wait_until(lambda: stored_bytes() == live.nbytes)
    assert np.array_equal(session.get("y"), live + 19)
    session.delete()
    tables = ["sessions", "descriptors", "parts", "blobs", "chunks"]
    rows = " + ".join(f"(SELECT count(*) FROM tensord_{table})" for table in tables)
    wait_until(lambda: sql(f"SELECT {rows}") == "0")
    wait_until(lambda: int(sql("SELECT pg_table_size('tensord_chunks')")) < live.nbytes / 2)


def test_a_dump_of_a_running_cluster_restores_it_and_no_version_recurs(postgres, url, sql, pair):
    session = filled_session(pair[0], sql)
    dump, before = postgres.client("pg_dump", "--format=custom", url), state(session)
    lost = {increment(server, session).ok().json()["version"] for server in pair * 3}

    with Server(store=restore(postgres, dump)) as server:
        patch_with_a_key(server, session)  # its key came back too
        assert state(through(session, server)) == before
        given = {increment(server, session).ok().json()["version"] for _ in range(9)}
        assert len(given - lost - set(before[1].values())) == 9
        assert np.array_equal(through(session, server).get("x"), patched(BLOB, count=1) + 9)


def test_a_restored_dump_starts_its_ttls_again_but_only_once(postgres, url, sql):
    age = "UPDATE tensord_sessions SET expires_at = expires_at - 2 * ttl"
    with Server(store=url) as server:
        session = filled_session(server, sql, ttl_seconds=3600)
    sql(age)
    restored = restore(postgres, postgres.client("pg_dump", "--format=custom", url))
    with Server(store=restored) as server:
        assert through(session, server).get("small").size == 5
    postgres.sql(age, restored)
    for store in (url, restored):
        with Server(store=store) as server:
            problem(ask(server, "GET", session.path), 404, "session_not_found")


def test_ttls_start_again_each_time_that_a_store_is_restored_to_a_new_server(postgres, url):
    """New servers number their databases and tables alike."""
    with Server(store=url) as server:
        session = new_session(server, ttl_seconds=3600)
    dump = postgres.client("pg_dump", "--format=custom", url)
    for _ in range(2):
        with Postgres(fsync="off") as new:
            with Server(store=restore(new, dump, new.url)) as server:
                assert ask(server, "GET", session.path).status == 200
            new.sql("UPDATE tensord_sessions SET expires_at = expires_at - 2 * ttl")
            dump = new.client("pg_dump", "--format=custom", new.url)
