"""Memory is a cache of the store, by tensor and by chunk."""

import numpy as np
import pytest

from tests.durability.reader import CHUNK
from tests.durability.support import force_checkpoint, noise
from tests.http.helpers import MIB, info, problem, wait_until
from tests.programs.support import post, step, versions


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


def test_a_tensor_too_large_to_load_is_streamed_or_refused_and_kept(store):
    with store.serve() as server:
        server.create("large").put(x=noise(8 * MIB))
    with store.serve("--max-memory", "4M") as server:
        reply = server.request("POST", "/v1/sessions/large/ops/median", {"input": "x"})
        problem(reply, 507, "out_of_memory")
        assert np.array_equal(server.session("large").get("x"), noise(8 * MIB))
        server.create("small").put(x=noise(MIB))


@pytest.mark.parametrize("memory", ["1M", "1900K"])
def test_a_result_larger_than_a_window_but_small_enough_for_a_row(store, memory):
    """There may be too little memory for it, but then nothing changes."""
    large = np.arange(MIB, dtype=np.float32)
    steps = [
        step("slice", input="large", slice=":25000", to="part"),
        step("add", input="part", other=1, out="y"),
    ]
    with store.serve() as server:
        server.create("s").put(large=large)
    with store.serve("--max-memory", memory) as server:
        reply = server.request("POST", "/v1/sessions/s/run", {"steps": steps})
    with store.serve() as server:
        if memory == "1M" and reply.status == 507:
            assert list(versions(server.session("s"))) == ["large"]
        else:
            reply.ok()
            assert np.array_equal(server.session("s").get("y"), large[:25000] + 1)


def test_a_read_fetches_only_what_it_needs(store):
    table = noise(16 * MIB)
    with store.serve() as server:
        server.create("s").put(table=table, other=noise(4 * MIB), small=np.arange(3))
    with store.serve() as server:
        session = server.session("s")
        assert session.get("small").tolist() == [0, 1, 2]
        assert len(versions(session)) == 3
        server.request("HEAD", f"{session.tensor_path('table')}?format=raw").ok()
        server.request("DELETE", session.tensor_path("other")).ok()
        assert server.blob_bytes("read") == 0

        def read(at):
            reply = server.request("GET", f"{session.tensor_path('table')}?slice={at}")
            assert reply.json()["data"] == table[at]
            return server.blob_bytes("read")

        assert 0 < read(5 * MIB) <= CHUNK
        assert info(server)["memory"]["used"] < 2 * MIB

        # Small reads load it, once they have cost as much as that would.
        *_, total = (read(number * 99_991) for number in range(100))
        assert total <= 2 * table.size + CHUNK and read(7) == total


def test_the_least_recently_used_tensors_of_a_session_are_evicted(store):
    def is_in_memory(name):
        before = server.blob_bytes("read")
        assert session.compute("max", input=name) == 255
        return server.blob_bytes("read") == before

    with store.serve("--max-memory", "32M") as server:
        session = server.create("s")
        session.put(hot=noise(2 * MIB), cold=noise(2 * MIB))
        for number in range(20):
            session.put(**{f"t{number}": noise(2 * MIB)})
            assert is_in_memory("hot")
        assert not is_in_memory("cold")
        assert is_in_memory("cold")


@pytest.mark.parametrize("size", [12 * MIB, 20_000])
def test_clones_are_read_in_the_memory_that_they_had(store, size):
    names = [f"clone{number}" for number in range(4 if size > MIB else 2000)]
    with store.serve("--max-memory", "32M") as server:
        session = server.create("s")
        session.put(x=noise(size))
        session.call("add_", input="x", other=1)
        for half in (names[::2], names[1::2]):
            post(session, [step("clone", input="x", out=name) for name in half])
    with store.serve("--max-memory", "32M") as server:
        found = server.session("s").snapshot()
    expected = noise(size) + np.uint8(1)
    assert all(np.array_equal(found[name], expected) for name in names)


def test_a_checkpoint_needs_no_copy_of_its_tensor(store):
    with store.serve("--max-memory", "16M") as server:
        session = server.create("s")
        server.create("scratch", durable=False).put(ballast=noise(8 * MIB))
        session.put(x=noise(5 * MIB))
        force_checkpoint(store, session, "x")
        wait_until(lambda: server.checkpoints() == 1)
        assert server.errors() == []
        assert np.array_equal(session.get("x"), noise(5 * MIB))
