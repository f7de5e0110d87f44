"""Memory is a cache of the store, and the disk holds little more than what is live."""

import subprocess

import numpy as np
import pytest

from tests.durability.support import Store, force_checkpoint, noise
from tests.http.helpers import MIB, info, npy, problem, wait_until
from tests.programs.support import post, state, step


def test_a_store_several_times_the_size_of_memory(store):
    def check_and_change(server, change):
        for number in range(16):
            session = server.session(f"s{number}")
            assert np.array_equal(session.get("x"), noise(3 * MIB, number) + np.uint8(change))
            session.call("add_", input="x", other=1)

    with store.serve_and_kill("--max-memory", "12M") as server:
        scratch = server.create("scratch", durable=False)
        scratch.put(x=noise(MIB))
        for number in range(16):
            server.create(f"s{number}").put(x=noise(3 * MIB, number))
        check_and_change(server, 0)
        assert np.array_equal(scratch.get("x"), noise(MIB))

    with store.serve("--max-memory", "12M") as server:
        assert server.request("GET", "/v1/sessions/s7").json()["bytes"] == 3 * MIB
        assert info(server)["memory"]["used"] < MIB
        check_and_change(server, 1)


def test_a_session_too_large_to_load_is_refused_and_kept(store):
    with store.serve() as server:
        server.create("large").put(x=noise(8 * MIB))
    with store.serve("--max-memory", "4M") as server:
        problem(server.request("GET", "/v1/sessions/large/tensors/x"), 507, "out_of_memory")
        server.create("small").put(x=noise(MIB))
    with store.serve() as server:
        assert np.array_equal(server.session("large").get("x"), noise(8 * MIB))


@pytest.mark.parametrize("rows", [512, 7], ids=["blobs", "records"])
def test_overwritten_data_is_collected(store, rows):
    """Many times the live data is written. SQLite's own log takes up to 8 MiB, and the spare 4."""
    table = noise(2 * MIB).reshape(512, -1).copy()
    with store.serve_and_kill() as server:
        session = server.create("s")
        session.put(table=table)
        for number in range(40 if rows > 16 else 1000):
            table[:rows] = noise(table[:rows].size, number).reshape(rows, -1)
            path = f"{session.tensor_path('table')}?slice=:{rows}"
            server.request("PATCH", path, npy(table[:rows])).ok()
        wait_until(lambda: store.size() < 3 * table.nbytes + 14 * MIB)
    with store.serve() as server:
        assert np.array_equal(server.session("s").get("table"), table)
        server.session("s").delete()
        wait_until(lambda: store.blobs() == [])


def test_the_database_shrinks_when_rows_are_deleted(store):
    database = store.folder / "store.db"
    with store.serve() as server:
        session = server.create("s")
        for batch in range(8):
            session.put(**{f"t{batch}.{number}": noise(30_000) for number in range(25)})
        wait_until(lambda: database.stat().st_size > 4 * MIB)
        session.delete()
        wait_until(lambda: database.stat().st_size < MIB)


def test_a_log_that_would_be_slow_to_replay_is_checkpointed(store):
    """The estimate is brought to just under a second by hand, to spare the test that work."""
    with store.serve() as server:
        session = server.create("s")
        session.call("zeros", shape=[8 * MIB], dtype="uint8", out="x")
        store.sql("UPDATE tensord_sessions SET replay_ns = 999000000")
        session.run([{"op": "add_", "input": "x", "other": 1}] * 10)
        wait_until(lambda: store.head("s", "checkpoint") == 2)
        assert store.sql("SELECT * FROM tensord_batches") == []


# A full disk.


def check_refusals_and_reads(server, saved):
    for request in [
        ("PUT", "/v1/sessions/warm/tensors/x", npy(noise(MIB, 1))),
        ("POST", "/v1/sessions/warm/ops/add_", {"input": "x", "other": 1}),
        ("POST", "/v1/sessions/cold/ops/add_", {"input": "x", "other": 1}),
        ("PUT", "/v1/sessions/new", None),
    ]:
        problem(server.request(*request, {"Idempotency-Key": "k"}), 507, "disk_full")
    assert {name: state(server.session(name)) for name in saved} == saved
    assert server.session("warm").call("numel", input="x")["data"] == MIB
    assert len(server.request("GET", "/v1/sessions").json()["sessions"]) == 2
    assert server.request("GET", "/readyz").status == 200


def check_a_spell_of_fullness(store, fill, empty, env=None):
    with store.serve() as server:
        server.create("cold", ttl_seconds=1000).put(x=noise(MIB))
        saved = {"cold": state(server.session("cold"))}
    store.sql("UPDATE tensord_sessions SET expires_at = expires_at - 500000000")  # due a touch
    with store.serve_and_kill(env=env) as server:
        server.create("warm").put(x=noise(MIB))
        saved["warm"] = state(server.session("warm"))
        fill()
        check_refusals_and_reads(server, saved)
        empty()
        server.session("warm").call("add_", input="x", other=1)
        saved["warm"] = state(server.session("warm"))
    with store.serve() as server:
        assert {name: state(server.session(name)) for name in saved} == saved


def test_a_disk_that_says_it_is_full(store, shim, tmp_path):
    flag = tmp_path / "full"
    check_a_spell_of_fullness(store, flag.touch, flag.unlink, shim | {"SHIM_FULL": str(flag)})


@pytest.fixture
def small_disk(tmp_path):
    command = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path]
    mounting = subprocess.run(command, capture_output=True, text=True, check=False)
    if mounting.returncode != 0:
        pytest.skip(f"a small tmpfs cannot be mounted here: {mounting.stderr.strip()}")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def fill_up(disk):
    with pytest.raises(OSError, match="No space left"):
        (disk / "filler").write_bytes(bytes(16 * MIB))


def test_a_disk_that_something_else_fills(small_disk):
    store = Store(small_disk / "store")
    check_a_spell_of_fullness(store, lambda: fill_up(small_disk), (small_disk / "filler").unlink)


@pytest.mark.parametrize("ending", ["serve", "serve_and_kill"])
def test_a_server_starts_and_can_delete_on_a_full_disk(small_disk, ending):
    store = Store(small_disk / "store")
    with getattr(store, ending)() as server:
        server.create("s").put(x=noise(MIB))
    fill_up(small_disk)
    with store.serve() as server:
        assert np.array_equal(server.session("s").get("x"), noise(MIB))
        server.session("s").delete()
        wait_until(lambda: store.blobs() == [])


@pytest.mark.parametrize("size", [MIB // 4, 20_000], ids=["blobs", "records"])
def test_deleting_makes_room_on_a_disk_that_the_store_filled(small_disk, size):
    def upload(session, name):
        return server.request("PUT", session.tensor_path(name), npy(noise(size)))

    def fill(prefix):
        reply = next(r for n in range(1000) if (r := upload(hog, f"{prefix}{n}")).status != 201)
        problem(reply, 507, "disk_full")

    with Store(small_disk / "store").serve() as server:
        hog, modest = server.create("hog"), server.create("modest")
        fill("first")
    # Stopping empties SQLite's log, so there is now more to free than room to do it in.
    with Store(small_disk / "store").serve() as server:
        hog, modest = server.session("hog"), server.session("modest")
        fill("second")
        for _ in range(200):  # these take whatever room is left
            server.request("PUT", hog.tensor_path("crumb"), [1])
        hog.delete()
        wait_until(lambda: upload(modest, "x").status == 201)


@pytest.mark.parametrize("size", [12 * MIB, 20_000])
def test_clones_load_in_the_memory_that_they_had(store, size):
    names = [f"clone{number}" for number in range(2 if size > MIB else 2000)]
    with store.serve("--max-memory", "32M") as server:
        session = server.create("s")
        session.put(x=noise(size))
        session.call("add_", input="x", other=1)
        for half in (names[::2], names[1::2]):
            force_checkpoint(store, session)
            post(session, [step("clone", input="x", out=name) for name in half])
        force_checkpoint(store, session)
    with store.serve("--max-memory", "32M") as server:
        assert np.array_equal(server.session("s").get(names[-1]), noise(size) + np.uint8(1))


def test_a_checkpoint_needs_no_copy_of_small_tensors(store):
    with store.serve("--max-memory", "32M") as server:
        session = server.create("s")
        for batch in range(12):
            session.put(**{f"t{batch}-{i}": noise(28_000, i) for i in range(50)})
        for seed in range(30):
            session.put(x=noise(2 * MIB, seed))
        wait_until(lambda: store.head("s", "checkpoint") > 0)
        assert "cannot checkpoint" not in server.log()


def test_garbage_made_during_a_checkpoint_is_collected(store):
    with store.serve() as server:
        session = server.create("s")
        session.put(kept=noise(8 * MIB), first=noise(40 * MIB), second=noise(12 * MIB))
        session.call("add_", input="kept", other=1)
        session.call("delete", input="first")
        session.call("delete", input="second")
        wait_until(lambda: len(store.blobs()) == 1)


def test_the_time_to_replay_counts_copies(store):
    with store.serve() as server:
        session = server.create("s")
        session.call("zeros", shape=[8 * MIB], dtype="uint8", out="x")
        costs = []
        for op, out in [("index_add_", {}), ("index_add", {"out": "y"})]:
            before = store.head("s", "replay_ns")
            session.call(op, input="x", dim=0, index=[0], source=1, **out)
            costs.append(store.head("s", "replay_ns") - before)
        assert costs[1] > 20 * costs[0]
