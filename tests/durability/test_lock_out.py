"""Whatever was acknowledged can be read, exported and deleted, with the same memory or far less."""

import numpy as np
import pytest

from tests.durability.random_writes import RandomWriter
from tests.durability.reader import Reader
from tests.durability.support import await_collection, noise, upload
from tests.http.helpers import MIB, Wire, problem, wait_until
from tests.programs.support import bits, state
from tests.support.client import SAFETENSORS, pack, unpack
from tests.support.settings import SEED

LITTLE = "4M"


def assert_holds(found, expected):
    assert found.keys() == expected.keys()
    assert [name for name in expected if bits(found[name]) != bits(expected[name])] == []


def read_export_and_delete(server, name, expected, imports=True):
    session = server.session(name)
    some = list(expected)[:: 1 + len(expected) // 50]
    assert_holds({key: session.get(key) for key in some}, {key: expected[key] for key in some})
    export = server.request("GET", f"{session.path}/tensors?format=safetensors").ok().body
    assert_holds(unpack(export), expected)
    if imports:
        copy = server.create("copy")
        server.request("POST", f"{copy.path}/tensors", export, {"Content-Type": SAFETENSORS}).ok()
        assert_holds(copy.snapshot(), expected)
        copy.delete()
    for key in some:
        server.request("DELETE", session.tensor_path(key)).ok()
    assert server.request("GET", session.path).json()["tensors"] == len(expected) - len(some)
    session.delete()


def check_no_lock_out(store, memory, **sessions):
    """On a copy of the store for each budget."""
    original = store.folder.rename(store.folder.with_name("original"))
    for budget in (memory, LITTLE):
        store.copy_from(original)
        with store.serve("--max-memory", budget) as server:
            for name, expected in sessions.items():
                read_export_and_delete(server, name, expected)
            assert server.errors() == []


def squeeze(server, size):
    """Takes that much memory for a moment, in a way that cannot be streamed."""
    scratch = server.create("scratch", durable=False)
    scratch.call("ones", shape=[size], dtype="uint8", out="ballast")
    scratch.delete()


@pytest.mark.parametrize(("seed", "mib"), [(0, 6), (1, 8), (2, 16)])
def test_random_writes(store, seed, mib):
    memory = f"{mib}M"
    rng = np.random.default_rng([SEED, seed])
    writers = {name: RandomWriter(rng) for name in ("a", "b")}
    evictions = 0
    for life in range(4):
        with (store.serve if life % 2 else store.serve_and_kill)("--max-memory", memory) as server:
            sessions = {name: server.create(name) for name in writers}
            for number, name in enumerate(rng.choice(list(writers), 70)):
                writers[name].act(sessions[name])
                if number % 20 == 19:
                    squeeze(server, mib * MIB * 2 // 3)
            evictions += server.metric("store_evictions_total")
            assert server.errors() == []
    assert evictions > 0
    for name, (_, tensors) in Reader(store).sessions().items():
        stored = {key: (row.dtype, row.shape, data) for key, (row, data) in tensors.items()}
        assert stored == {key: bits(array) for key, array in writers[name].model.items()}
        assert {key: row.version for key, (row, _) in tensors.items()} == writers[name].versions
    check_no_lock_out(store, memory, **{name: writer.model for name, writer in writers.items()})


def test_an_op_in_place_on_over_half_of_memory(store):
    with store.serve_and_kill("--max-memory", "16M") as server:
        session = server.create("s")
        session.put(x=noise(9 * MIB // 4).astype(np.float32) / 256)
        session.call("tanh_", input="x")
        expected = session.snapshot()
    check_no_lock_out(store, "16M", s=expected)


def test_an_append_while_memory_is_short(store):
    table, rows, other = noise(15 * MIB // 2).reshape(-1, 512), noise(1024, 1), noise(7 * MIB, 2)
    with store.serve_and_kill("--max-memory", "16M") as server:
        session, scratch = server.create("s"), server.create("scratch", durable=False)
        session.put(table=table)
        scratch.put(ballast=noise(7 * MIB))
        session.store("append_", input="table", other=rows.reshape(2, 512))
        scratch.delete()
        session.put(other=other)
    table = np.vstack([table, rows.reshape(2, 512)])
    check_no_lock_out(store, "16M", s={"table": table, "other": other})


def test_what_was_deleted_is_not_needed_again(store):
    with store.serve_and_kill() as server:
        session = server.create("s")
        session.put(kept=np.arange(3), gone=noise(20 * MIB))
        session.call("delete", input="gone")
    with store.serve("--max-memory", LITTLE) as server:
        read_export_and_delete(server, "s", {"kept": np.arange(3)})
        assert server.blob_bytes("read") == 0


@pytest.mark.parametrize("percent", [35, 60, 95])
def test_old_versions_never_stand_in_an_uploads_way(store, percent):
    size = 12 * MIB * percent // 100
    for life in range(2):
        with store.serve_and_kill("--max-memory", "12M") as server:
            session = server.create("s")
            for seed in (life, life + 2):
                upload(session, "x", noise(size, seed)).ok()
                assert np.array_equal(session.get("x"), noise(size, seed))


def test_a_tensor_in_memory_does_not_keep_an_export_out(store):
    """Reading the first loads it, which leaves too little room to stream the second."""
    tensors = {"fits": noise(3300 * 1024), "larger": noise(7 * MIB)}
    with store.serve() as server:
        server.create("s").put(**tensors)
    with store.serve("--max-memory", LITTLE) as server:
        session = server.session("s")
        session.get("fits")
        assert_holds(session.snapshot(), tensors)


def test_more_patches_than_memory_holds(store):
    """Each of the tensors has as many as it can have without a checkpoint."""
    tables = {"large": noise(40 * MIB).copy()} | {f"t{n}": noise(MIB, n).copy() for n in range(4)}
    with store.serve_and_kill("--max-memory", "512M") as server:
        session = server.create("s")
        session.put(**tables)
        for name, table in tables.items():
            for number, start in enumerate(range(0, table.size, table.size // 32)):
                values = noise(table.size // 280, number)
                table[start : start + values.size] = values
                part = f"{start}:{start + values.size}"
                session.store("slice_put_", input=name, slice=part, values=values)
    assert store.descriptor("s", "large").weight > 4 * MIB
    with store.serve_and_kill("--max-memory", LITTLE) as server:
        session = server.session("s")
        assert_holds(session.snapshot(), tables)
        rows = session.compute("index_select", input="large", dim=0, index=[7, 30 * MIB + 1])
        assert np.array_equal(rows, tables["large"][[7, 30 * MIB + 1]])
        session.call("index_add_", input="large", dim=0, index=[7], source=1)
        tables["large"][7:8] += 1
        read_export_and_delete(server, "s", tables, imports=False)


def test_a_download_of_more_patches_than_memory_holds_outlasts_their_checkpoint(store):
    table = noise(40 * MIB).copy()
    with store.serve("--max-memory", "512M") as server:
        session = server.create("s")
        session.put(x=table)
        for start in range(0, table.size, 2 * MIB):
            table[start : start + 200_000] = 1
            session.call("slice_put_", input="x", slice=f"{start}:{start + 200_000}", values=1)
    patched = store.descriptor("s", "x")
    assert patched.patches == 20
    with store.serve("--max-memory", "12M") as server, Wire(server) as wire:
        path = "/v1/sessions/s/tensors/x"
        download = wire.request("GET", f"{path}?format=raw").response()
        assert server.request("GET", f"{path}?slice=5").json()["data"] == 1
        server.request("PATCH", f"{path}?slice=-1", b"7").ok()
        wait_until(lambda: store.descriptor("s", "x").map_id != patched.map_id)
        await_collection(store, server)
        assert download.read() == table.tobytes()
        assert server.errors() == []
        query = "SELECT number FROM tensord_parts WHERE map = ?"
        wait_until(lambda: store.sql(query, patched.map_id) == [])


def test_more_small_tensors_than_memory_holds(store):
    tensors = {f"t{number}": noise(100 + number % 8 * 6000, number) for number in range(600)}
    with store.serve_and_kill("--max-memory", "8M") as server:
        session = server.create("s")
        for first in range(0, len(tensors), 50):
            session.put(**dict(list(tensors.items())[first : first + 50]))
    check_no_lock_out(store, "8M", s=tensors)


@pytest.mark.parametrize("prefix", ["", "n" * 250, '"' * 250], ids=["short", "long", "escaped"])
@pytest.mark.parametrize("size", [1, 400, 4000])
def test_a_session_holds_only_as_many_tensors_as_it_can_export_and_import(store, prefix, size):
    tensors = {f"{prefix}{number}": np.arange(size) + number for number in range(512)}
    with store.serve_and_kill("--max-memory", "4M") as server:
        session = server.create("s")
        for first in range(0, len(tensors), 128):
            session.put(**dict(list(tensors.items())[first : first + 128]))
        problem(upload(session, "one more", noise(1)), 507, "out_of_memory", "512 tensors")
    with store.serve("--max-memory", "4M") as server:
        read_export_and_delete(server, "s", tensors)


def test_an_export_of_very_many_tensors_imports(store):
    tensors = {f"t{number}": np.array(number) for number in range(20_001)}
    with store.serve() as server:
        session, copy = server.create("s"), server.create("copy")
        for half in (list(tensors.items())[::2], list(tensors.items())[1::2]):
            server.request("POST", f"{session.path}/tensors", pack(dict(half))).ok()
        export = server.request("GET", f"{session.path}/tensors?format=safetensors").ok().body
        server.request("POST", f"{copy.path}/tensors", export).ok()
        assert state(copy)[0] == {name: bits(array) for name, array in tensors.items()}
