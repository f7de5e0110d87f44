"""A PostgreSQL store of format 1 becomes one of format 2."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.cluster.support import at_once, messages, run_command
from tests.durability import format_1
from tests.durability.make_store import describe, send_keyed
from tests.durability.support import Process, Store, noise
from tests.http.helpers import MIB, problem, wait_until
from tests.programs.support import state
from tests.support.server import BINARY, Server

TABLES = [f"tensord_{table}" for table in ("sessions", "batches", "tensors", "blobs", "replies")]
UNMIGRATED = "SELECT count(*) FROM tensord_sessions WHERE commits < 0"

SCHEMA = """
SELECT attrelid::regclass || ' ' || concat_ws(' ', attname, atttypid::regtype, attnotnull,
    attstorage, pg_get_expr(adbin, adrelid))
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE relname LIKE 'tensord%' AND relkind = 'r' AND attnum > 0 AND NOT attisdropped
UNION ALL SELECT conrelid::regclass || ' ' || pg_get_constraintdef(oid)
FROM pg_constraint WHERE conname LIKE 'tensord%'
UNION ALL SELECT tablename || ' ' || indexdef FROM pg_indexes WHERE tablename LIKE 'tensord%'
UNION ALL SELECT proname || ' ' || prosrc FROM pg_proc WHERE proname LIKE 'tensord%'
"""


def copy_statement(table, rows):
    def field(value):
        return f"\\\\x{value.hex()}" if isinstance(value, bytes) else str(value)

    lines = ["\t".join("\\N" if v is None else field(v) for v in row) + "\n" for row in rows]
    return f"COPY {table} FROM STDIN;\n{''.join(lines)}\\.\n"


def chunks_of(folder):
    for blob in (folder / "blobs").iterdir():
        data = blob.read_bytes()
        for number, start in enumerate(range(0, len(data), format_1.CHUNK)):
            yield int(blob.name, 16), number, data[start : start + format_1.CHUNK]


class OldStore:
    """The specimen of format 1 and a session of larger tensors, as a script that loads them."""

    def __init__(self, folder):
        store = Store(folder)
        self.expected = store.load_specimen(1)
        shared = noise(4 * MIB + 1)
        self.large = format_1.OldSession(store, "large", a=shared, b=shared, c=noise(200_000, 1))
        self.large.add("c", 3)
        self.large.append("c", noise(400_000, 2))
        statements = [Path(__file__).with_name("format-1.sql").read_text()]
        statements += [
            copy_statement(table, store.sql(f"SELECT * FROM {table}")) for table in TABLES
        ]
        self.script = "".join([*statements, copy_statement("tensord_chunks", chunks_of(folder))])

    def check(self, server):
        assert send_keyed(server) == self.expected["replies"]
        described = describe(server)
        del described["large"]
        assert described == self.expected["sessions"]
        assert state(server.session("large")) == self.large.state()
        assert not server.errors()


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    return OldStore(tmp_path_factory.mktemp("old") / "store")


@pytest.fixture
def old(old_store, postgres, url):
    """It has been loaded into the database at `url`."""
    postgres.client("psql", "-Xq", "--set=ON_ERROR_STOP=1", url, stdin=old_store.script.encode())
    return old_store


def assert_nothing_old_is_left(url, sql, env=None):
    assert run_command("verify", "--store", url, env=env).returncode == 0
    for table in ("sessions", "tensors", "batches"):
        assert sql(f"SELECT count(*) FROM tensord_v1_{table}") == "0"
    wait_until(lambda: sql("SELECT count(*) FROM tensord_blobs WHERE uses <= 0") == "0")


def test_replicas_that_start_at_once_keep_its_bits_versions_and_replies(old, url, sql):
    started = []
    try:
        at_once(lambda _: started.append(Process("--max-memory", "16M", store=url)), range(4))
        for server in started:
            old.check(server)
        assert any(messages(server, "migrating the store") for server in started)
        assert_nothing_old_is_left(url, sql)
        stored = int(sql("SELECT sum(octet_length(data)) FROM tensord_chunks"))
        assert stored < 5 * MIB, "`a` and `b` no longer share their chunks"
        started[0].session("large").call("add_", input="a", other=1)
        found = started[1].session("large").snapshot()
        assert np.array_equal(found["a"], old.large.arrays["a"] + np.uint8(1))
        assert np.array_equal(found["b"], old.large.arrays["b"])
    finally:
        at_once(lambda server: server.__exit__(), started)


def test_it_resumes_after_a_kill_at_each_stage(old, url, sql, tap):
    stages = [
        ("hold", "LOCK TABLE"),
        ("hold", "ALTER TABLE tensord_tensors RENAME"),
        ("hold", "UPDATE tensord_format"),
        ("hold", "UPDATE tensord_format", "COMMIT"),
        ("hold", "INSERT INTO tensord_store"),
        ("hold", "FROM tensord_v1_batches"),
        ("hold", "INSERT INTO tensord_descriptors"),
        ("hold", "DELETE FROM tensord_v1_batches", "COMMIT"),
        ("hold", "INSERT INTO tensord_chunks"),
        ("hold", "INSERT INTO tensord_parts"),
        ("hold", "INSERT INTO tensord_parts", "DELETE FROM tensord_v1_tensors"),
    ]
    for stage in stages:
        tap.trap(*stage)
        with subprocess.Popen([BINARY, "--port", "0", "--store", tap.url]) as victim:
            try:
                tap.await_trap()
            finally:
                victim.kill()
        tap.release()
    assert sql(UNMIGRATED) != "0"
    sql("DELETE FROM tensord_leases")  # as a replica would, once it had seen them lapse
    with Process(store=url) as server:
        old.check(server)
        assert_nothing_old_is_left(url, sql)


def test_it_can_move_into_a_bucket_as_it_is_migrated(old, url, sql, s3):
    flags = "--blobs", f"s3://{s3.new_bucket()}/blobs"
    with Process(*flags, store=url, env=s3.env()) as server:
        old.check(server)
        assert_nothing_old_is_left(url, sql, s3.env())
        assert sql("SELECT count(*) FROM tensord_chunks") == "0"


def test_a_damaged_session_waits_for_its_repair_and_spares_the_others(old, url, sql):
    sql(
        "CREATE TABLE lost AS SELECT * FROM tensord_chunks WHERE number = 1;"
        "DELETE FROM tensord_chunks WHERE number = 1"
    )
    with Process(store=url) as server:
        assert messages(server, "cannot migrate session large")
        problem(server.request("GET", "/v1/sessions/large/tensors/c"), 503, "session_damaged")
        assert sql(UNMIGRATED) == "1"
    sql("INSERT INTO tensord_chunks TABLE lost")
    with Process(store=url) as server:
        old.check(server)


def test_the_migrated_schema_is_that_of_a_new_store(old, postgres, url):
    def schema_after_a_start(store):
        with Server(store=store):
            lines = postgres.sql(SCHEMA, store).splitlines()
        assert postgres.sql("TABLE tensord_format", store) == "2"
        return sorted(line for line in lines if not line.startswith("tensord_v1_"))

    fresh = schema_after_a_start(postgres.new_database())
    assert any(line.startswith("tensord_parts body bytea") for line in fresh)
    assert schema_after_a_start(url) == fresh
