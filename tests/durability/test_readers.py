"""Reads wait for no work on other tensors, and writers wait for no reader."""

import zlib
from contextlib import ExitStack

import numpy as np
import pytest

from tests.durability.random_writes import NAMES, RandomWriter
from tests.durability.support import Stall, await_collection, force_checkpoint, noise, upload
from tests.http.helpers import MIB, Wire, await_requests, npy, wait_until
from tests.http.test_concurrency import together
from tests.programs.support import state, step, versions
from tests.support.client import unpack
from tests.support.settings import SEED

EITHER_KIND = pytest.mark.parametrize("durable", [True, False], ids=["durable", "scratch"])
HIT = {"dim": 0, "index": [3], "source": 1}


def for_hours(name, size, **result):
    """Steps that read the tensor, and end only when their client leaves."""
    return [
        step("reshape", input=name, shape=[1, -1], to="row"),
        step("expand", input="row", shape=[2**46 // size, -1], to="vast"),
        step("sum", input="vast", **result),
    ]


def begin(server, session, program):
    wire = Wire(server).request("POST", f"{session.path}/run", program)
    await_requests(server, running=1)
    return wire


def read_in_every_way(server, session, name, whole_session=True):
    """Were any of these to wait, it would miss its deadline."""
    path = session.tensor_path(name)
    total = server.request("POST", f"{session.path}/ops/sum?timeout=10", {"input": name}).ok()
    server.request("HEAD", f"{path}?timeout=10").ok()
    server.request("GET", f"{session.path}?timeout=10").ok()
    server.request("GET", f"{session.path}/tensors?timeout=10").ok()
    if whole_session:
        server.request("GET", f"{session.path}/tensors?timeout=10&format=safetensors").ok()
    data = server.request("GET", f"{path}?timeout=10&format=raw").ok().body
    assert total.json()["data"] == sum(data)
    return data


@EITHER_KIND
def test_a_read_does_not_wait_for_a_long_write(store, durable):
    """The write reads one of the tensors, and will replace another."""
    arrays = {"read": noise(4), "replaced": noise(5), "one": noise(1), "large": noise(MIB)}
    with store.serve() as server:
        session = server.create("s", durable=durable)
        session.put(**arrays)
        saved = state(session)
        with begin(server, session, {"steps": for_hours("read", 4, out="replaced")}):
            for name, array in arrays.items():
                assert read_in_every_way(server, session, name) == array.tobytes()
            assert state(session) == saved
            await_requests(server, running=1)


@pytest.mark.parametrize("size", [8, MIB])
@pytest.mark.parametrize("is_loaded", [True, False], ids=["in memory", "on disk"])
def test_a_read_neither_waits_for_a_sync_nor_sees_its_write(store, shim, tmp_path, size, is_loaded):
    stall = Stall(shim, tmp_path, "*-wal")
    with store.serve() as server:
        server.create("s").put(replaced=noise(size), other=noise(size, 1))
    with store.serve(env=stall.env) as server, Wire(server) as wire:
        session = server.session("s")
        before = state(session)[1] if is_loaded else versions(session)
        with stall:
            wire.request("PUT", session.tensor_path("replaced"), [7])
            stall.await_sync()
            assert read_in_every_way(server, session, "other") == noise(size, 1).tobytes()
            assert read_in_every_way(server, session, "replaced") == noise(size).tobytes()
            assert versions(session) == before
        assert wire.reply().status == 200
        assert session.get("replaced").tolist() == [7]


@pytest.mark.parametrize("size", [8, MIB])
def test_a_change_in_place_is_not_seen_before_its_sync(store, shim, tmp_path, size):
    stall = Stall(shim, tmp_path, "*-wal")
    with store.serve(env=stall.env) as server, Wire(server) as wire:
        session = server.create("s")
        session.put(x=np.zeros(size, np.uint8), other=noise(5))
        with stall:
            wire.request("POST", f"{session.path}/ops/index_add_", HIT | {"input": "x"})
            stall.await_sync()
            assert read_in_every_way(server, session, "other", False) == noise(5).tobytes()
            early = server.request("GET", f"{session.tensor_path('x')}?slice=3&timeout=0.1")
            assert early.status == 504 or early.json()["data"] == 0
        assert wire.reply().status == 200
        assert session.get("x")[3] == 1


@EITHER_KIND
@pytest.mark.parametrize("size", [8, MIB // 4])
def test_no_write_waits_for_a_long_read(store, durable, size):
    with store.serve() as server:
        session = server.create("s", durable=durable)
        session.put(x=np.zeros(size, np.uint8), other=noise(1))
        program = {"steps": for_hours("x", size, to="total"), "return": ["total"]}
        with begin(server, session, program):
            for op, params in [
                ("add_", {"input": "other", "other": 1}),
                ("append_", {"input": "x", "other": [5]}),
                ("index_add_", HIT | {"input": "x"}),
                ("add_", {"input": "x", "other": 1}),
            ]:
                server.request("POST", f"{session.path}/ops/{op}?timeout=10", params).ok()
            assert sum(read_in_every_way(server, session, "x")) == size + 7
            server.request("DELETE", f"{session.tensor_path('x')}?timeout=10").ok()
            await_requests(server, running=1)


@pytest.mark.parametrize(("seed", "memory"), [(0, "48M"), (1, "256M")])
def test_reads_beside_random_writes_get_the_bytes_of_their_version(store, seed, memory):
    writer, written, has_ended = RandomWriter(np.random.default_rng([SEED, seed])), {}, []

    def write(session):
        try:
            for _ in range(200):
                writer.act(session)
                for name, version in writer.versions.items():
                    if version not in written:
                        written[version] = zlib.crc32(writer.model[name].tobytes())
        finally:
            has_ended.append(True)

    def read(session):
        seen = set()
        while not has_ended:
            for name in NAMES:
                reply = session.client.request("GET", f"{session.tensor_path(name)}?format=raw")
                if reply.status != 404:
                    seen.add((reply.ok().headers["ETag"].strip('"'), zlib.crc32(reply.body)))
        return seen

    def export(session):
        seen = set()
        while not has_ended:
            seen |= {zlib.crc32(array.tobytes()) for array in session.snapshot().values()}
        return seen

    with store.serve("--max-memory", memory) as server:
        _, reads, exported = together(server, server.create("s"), write, read, export)
        assert server.errors() == []
    assert reads and reads <= written.items()
    assert exported and exported <= set(written.values())


def replace(store, session):
    upload(session, "x", noise(MIB, 9)).ok()


def change_in_place(store, session):
    session.call("index_add_", input="x", dim=0, index=[-1], source=1)
    session.call("append_", input="x", other=[1])
    force_checkpoint(store, session, "x")
    session.call("add_", input="x", other=1)


def delete(store, session):
    session.call("delete", input="x")
    session.call("delete", input="z")


def delete_the_session(store, session):
    session.delete()


@pytest.mark.parametrize("memory", ["512M", "20M"], ids=["resident", "streamed"])
def test_slow_downloads_keep_their_version(store, memory):
    """Each is far larger than its socket's buffers. The garbage is collected while they rest."""
    array, downloads = noise(20 * MIB).copy(), []
    patched = array.copy()
    patched[-5] += np.uint8(1)
    with store.serve("--max-memory", memory) as server, ExitStack() as stack:
        for change in (replace, change_in_place, delete, delete_the_session):
            session = server.create(change.__name__)
            session.put(x=array, z=noise(5))
            session.call("index_add_", input="x", dim=0, index=[-5], source=1)
            version = versions(session)["x"]
            download, export = (
                stack.enter_context(Wire(server)).request("GET", path).response()
                for path in (
                    f"{session.tensor_path('x')}?format=raw",
                    f"{session.path}/tensors?format=safetensors",
                )
            )
            assert (download.status, export.status) == (200, 200)
            assert download.headers["ETag"] == f'"{version}"'
            downloads.append((download, export))
            change(store, session)
        await_collection(store, server)

        for download, export in downloads:
            assert download.read() == patched.tobytes()
            exported = unpack(export.read())
            assert np.array_equal(exported["x"], patched)
            assert np.array_equal(exported["z"], noise(5))
        wait_until(lambda: store.size("blobs/*") < 22 * MIB)
        assert server.errors() == []


def test_an_old_version_that_is_being_downloaded_does_not_keep_an_upload_out(store):
    with store.serve("--max-memory", "32M") as server, Wire(server) as wire:
        session = server.create("s")
        session.put(x=noise(24 * MIB))
        session.call("sum", input="x")
        download = wire.request("GET", f"{session.tensor_path('x')}?format=raw").response()
        for seed in (1, 2):
            upload(session, "x", noise(24 * MIB, seed)).ok()
        assert np.array_equal(session.get("x"), noise(24 * MIB, 2))
        assert download.read() == noise(24 * MIB).tobytes()


def test_a_slow_upload_holds_up_nothing(store):
    body = npy(noise(12 * MIB))
    with store.serve("--max-memory", "8M") as server, Wire(server) as wire:
        session = server.create("s")
        session.put(x=noise(5))
        wire.head("PUT", session.tensor_path("x"), f"Content-Length: {len(body)}").send(body[:-9])
        wait_until(store.blobs)
        server.request("PATCH", f"{session.tensor_path('x')}?timeout=10", b"1").ok()
        assert read_in_every_way(server, session, "x") == b"\1" * 5
        assert wire.send(body[-9:]).reply().status == 200
        assert np.array_equal(session.get("x"), noise(12 * MIB))
