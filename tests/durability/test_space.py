"""The disk holds little more than what is live, and a write saves little more than it changes."""

import time

import numpy as np
import pytest

from tests.durability.reader import CHUNK, Reader
from tests.durability.support import Stall, noise
from tests.http.helpers import MIB, npy, wait_until
from tests.programs.support import post, rename, step


@pytest.mark.parametrize("rows", [512, 7], ids=["blobs", "patches"])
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


def test_deleting_frees_the_space_and_erases_the_bytes(store):
    """Some of what is deleted has reached the database, and some is only in SQLite's log."""
    needles = []

    def secret(size):
        array = noise(size, 100 + len(needles))
        needles.append(array[size // 2 :][:24].tobytes())
        return array

    def fill(session, suffix):
        sizes = {"tiny": 48, "small": 100_000, "large": 4 * MIB}
        session.put(**{name + suffix: secret(size) for name, size in sizes.items()})
        session.store("append_", input="large" + suffix, other=secret(2000))
        session.put(**{"tiny" + suffix: secret(48)})
        return [name + suffix for name in sizes]

    with store.serve() as server:
        server.create("s").put(kept=noise(5 * MIB), tiny_kept=noise(48))
        names = fill(server.session("s"), " old")
        fill(server.create("doomed"), " old")
    with store.serve() as server:
        session, doomed = server.session("s"), server.session("doomed")
        names += fill(session, " new")
        fill(doomed, " new")
        assert len(store.files_holding(*needles)) == 6

        began = time.monotonic()
        for name in names:
            server.request("DELETE", session.tensor_path(name)).ok()
        wait_until(lambda: store.files_holding(*needles[:5], *needles[10:15]) == [])
        doomed.delete()
        wait_until(lambda: store.files_holding(*needles) == [])
        assert time.monotonic() - began < 40
        assert store.blobs() == store.blobs_of("s", "kept")
        assert np.array_equal(session.get("kept"), noise(5 * MIB))


def test_an_expired_sessions_bytes_are_erased(store):
    with store.serve() as server:
        server.create("s").put(x=noise(48))
        assert store.files_holding(noise(48).tobytes())
        server.create("s", ttl_seconds=0.001)
        wait_until(lambda: store.files_holding(noise(48).tobytes()) == [])


def test_a_shared_blob_lasts_as_long_as_its_last_tensor(store):
    with store.serve() as server:
        session = server.create("s")
        session.put(x=noise(MIB), gone=noise(MIB, 1))
        written = server.blob_bytes("written")
        session.call("clone", input="x", out="clone")
        session.call("reshape", input="x", shape=[2, -1], out="reshaped")
        post(session, [rename("clone", "renamed")])
        assert server.blob_bytes("written") == written
        post(session, [step("delete", input=name) for name in ("x", "reshaped", "gone")])
        wait_until(lambda: len(store.blobs()) == 1)
    assert Reader(store).sessions()["s"][1]["renamed"][1] == noise(MIB).tobytes()


def test_a_write_saves_only_what_it_changes(store):
    with store.serve() as server:
        session = server.create("s")
        session.put(table=noise(8 * MIB).reshape(-1, 512))
        written = server.blob_bytes("written")
        session.call("index_add_", input="table", dim=0, index=[3, 9000], source=1)
        session.call("slice_put_", input="table", slice="5", values=0)
        session.store("append_", input="table", other=noise(512).reshape(1, -1))
        assert server.blob_bytes("written") == written
        assert store.descriptor("s", "table").weight < 4 * 512 + 3 * 256

        session.put(table=noise(8 * MIB).reshape(-1, 512))
        written = server.blob_bytes("written")
        session.call("slice_put_", input="table", slice="1024:3072", values=0)
        assert server.blob_bytes("written") - written == 2 * CHUNK


def test_a_checkpoint_writes_only_patched_chunks_and_keeps_the_version(store):
    table = noise(8 * MIB).copy()
    with store.serve() as server:
        session = server.create("s")
        session.put(x=table)
        written = server.blob_bytes("written")
        for number in range(11):  # the last takes the patches past an eighth of the tensor
            assert server.checkpoints() == 0 and store.descriptor("s", "x").patches == number
            start = 3 * CHUNK * (number % 2)
            table[start : start + 100_000] = values = noise(100_000, number)
            part = f"{start}:{start + 100_000}"
            version = session.store("slice_put_", input="x", slice=part, values=values)["version"]
        wait_until(lambda: server.checkpoints() == 1)
        assert server.blob_bytes("written") - written == 2 * CHUNK
    descriptor, elements = Reader(store).sessions()["s"][1]["x"]
    assert (descriptor.patches, descriptor.version) == (0, version)
    assert elements == table.tobytes()


def test_a_blob_that_is_less_than_half_used_is_given_up(store):
    with store.serve() as server:
        session = server.create("s")
        session.put(x=noise(4 * MIB))
        [first] = store.blobs()
        for chunk in range(5):
            assert first in store.blobs_of("s", "x")
            part = f"{chunk * CHUNK}:{(chunk + 1) * CHUNK}"
            session.call("slice_put_", input="x", slice=part, values=0)
        assert first not in store.blobs_of("s", "x")
        assert np.array_equal(session.get("x")[5 * CHUNK :], noise(4 * MIB)[5 * CHUNK :])


@pytest.mark.parametrize("meanwhile", ["patch", "replace", "delete"])
def test_a_write_during_a_checkpoint_is_kept_and_the_garbage_is_collected(
    store, shim, tmp_path, meanwhile
):
    stall, table = Stall(shim, tmp_path, "*/blobs/*"), noise(MIB).copy()
    with store.serve_and_kill(env=stall.env) as server:
        session = server.create("s")
        session.put(x=table)
        with stall:
            session.call("slice_put_", input="x", slice=":140000", values=0)
            table[:140_000] = 0
            stall.await_sync()
            if meanwhile == "patch":
                session.call("slice_put_", input="x", slice="7", values=9)
                table[7] = 9
            elif meanwhile == "replace":
                session.put(x=(table := noise(5)))
            else:
                session.call("delete", input="x")
        wait_until(lambda: server.checkpoints() == 1)
        if meanwhile == "patch":
            assert store.descriptor("s", "x").patches == 1
        else:
            wait_until(lambda: store.blobs() == [])
    found = {name: data for name, (_, data) in Reader(store).sessions()["s"][1].items()}
    assert found == ({} if meanwhile == "delete" else {"x": table.tobytes()})
