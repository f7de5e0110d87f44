"""Damage to one tensor is an error that names it. It never shows as wrong numbers."""

from http.client import IncompleteRead

import numpy as np
import pytest

from tests.durability.damage import DAMAGE, LOST_ROW
from tests.durability.reader import CHUNK
from tests.durability.support import Stall, noise, upload
from tests.http.helpers import MIB, Wire, npy, problem, wait_until
from tests.programs.support import bits, state

EACH_KIND = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)


def assert_export_fails(server, session):
    """It may have begun, and is then cut short."""
    with Wire(server) as wire:
        try:
            reply = wire.request("GET", f"{session.path}/tensors?format=safetensors").reply()
        except (IncompleteRead, ConnectionResetError):
            return
    problem(reply, 503, "session_damaged", f"'{session.name}'")


@EACH_KIND
def test_damage_is_named_contained_and_deletable(store, intact, damage):
    damage.apply(store)
    name = damage.tensor
    with store.serve() as server:
        victim = server.session("victim")
        for request in [
            ("GET", f"{victim.tensor_path(name)}?format=npy"),
            ("POST", f"{victim.path}/ops/sum", {"input": name}),
            ("POST", f"{victim.path}/ops/add_", {"input": name, "other": 1}),
        ]:
            problem(server.request(*request), 503, "session_damaged", "'victim'", f"'{name}'")
        assert_export_fails(server, victim)
        for other, saved in intact["victim"][0].items():
            assert other == name or bits(victim.get(other)) == saved
        victim.put(new=noise(1))
        assert state(server.session("bystander")) == intact["bystander"]
        assert server.request("GET", "/readyz").status == 200

        victim.delete()
        server.create("victim").put(x=np.arange(2))
        assert list(victim.snapshot()) == ["x"]


@EACH_KIND
def test_a_damaged_tensor_can_be_replaced_or_deleted(store, intact, tmp_path, damage):
    damage.apply(store)
    damaged, name = store.folder.rename(tmp_path / "damaged"), damage.tensor
    others = {key: saved for key, saved in intact["victim"][0].items() if key != name}
    for replaces in (True, False):
        store.copy_from(damaged)
        with store.serve() as server:
            victim = server.session("victim")
            if replaces:
                upload(victim, name, noise(MIB // 4)).ok()
            else:
                server.request("DELETE", victim.tensor_path(name)).ok()
            expected = others | ({name: bits(noise(MIB // 4))} if replaces else {})
            assert state(victim)[0] == expected
        store.assert_intact()


def test_an_export_notices_a_missing_row(store, intact):
    LOST_ROW.apply(store)
    with store.serve() as server:
        reply = server.request("GET", "/v1/sessions/victim/tensors?format=safetensors")
        problem(reply, 503, "session_damaged", "'victim'")
        server.session("victim").delete()


def test_a_small_read_checks_the_chunks_that_it_touches(store, intact):
    DAMAGE["blob flipped"].apply(store)  # in its second chunk
    with store.serve() as server:
        path = "/v1/sessions/victim/tensors/large?format=raw&slice="
        assert server.request("GET", f"{path}:9").body == intact["victim"][0]["large"][2][:9]
        problem(server.request("GET", f"{path}{2 * CHUNK - 1}"), 503, "session_damaged", "'large'")


def test_saving_a_damaged_chunk_again_does_not_make_it_look_whole(store):
    """The other chunks are replaced, until its blob is too little used to keep."""
    with store.serve() as server:
        server.create("victim").put(large=noise(16 * CHUNK))
    DAMAGE["blob flipped"].apply(store)  # in chunk 8
    with store.serve("--max-memory", "6M") as server:
        path = "/v1/sessions/victim/tensors/large?slice="
        statuses = [
            server.request("PATCH", f"{path}{n * CHUNK}:{(n + 1) * CHUNK}", b"0").status
            for n in range(16)
            if n != 8
        ]
        assert set(statuses) == {200, 503}
        problem(server.request("GET", f"{path}{8 * CHUNK}"), 503, "session_damaged", "'large'")


def test_a_sync_that_fails_is_an_unknown_outcome(store, shim, tmp_path):
    flag = tmp_path / "broken"
    add = ("POST", "/v1/sessions/s/ops/add_", {"input": "x", "other": 1}, {"Idempotency-Key": "k"})
    with store.serve_and_kill(env=shim | {"SHIM_BROKEN": str(flag)}) as server:
        server.create("s").put(x=np.array(0))
        flag.touch()
        problem(server.request(*add), 503, "outcome_unknown")
        flag.unlink()
        assert '"error","message":"the disk failed during the commit' in server.log()
        assert "Input/output error" in server.log()
        server.request(*add).ok()
    with store.serve() as server:
        assert server.session("s").get("x") == 1


def test_a_failure_in_the_background_is_logged_with_sqlites_reason(store):
    with store.serve() as server:
        session = server.create("s")
        session.put(x=noise(MIB))
        store.sql(
            "CREATE TRIGGER fail BEFORE DELETE ON tensord_blobs"
            " BEGIN SELECT raise(ABORT, 'no'); END"
        )
        session.delete()
        wait_until(lambda: "cannot collect garbage: the store failed: no " in server.log())


def test_a_blob_that_cannot_be_read_is_not_called_damaged(store):
    with store.serve() as server:
        server.create("s").put(x=noise(MIB))
    [path] = store.blobs()
    path.unlink()
    path.mkdir()
    with store.serve() as server:
        reply = server.request("GET", "/v1/sessions/s/tensors/x")
        problem(reply, 503, "store_unavailable", "Is a directory")


def test_a_blob_that_a_kill_left_unclaimed_is_collected(store, shim, tmp_path):
    stall = Stall(shim, tmp_path, "*/blobs/*")
    with store.serve(env=stall.env) as server, Wire(server) as wire, stall:
        server.create("s")
        wire.request("PUT", "/v1/sessions/s/tensors/x", npy(noise(MIB)))
        stall.await_sync()
        server.kill()
    assert len(store.blobs()) == 1
    with store.serve() as server:
        assert server.session("s").snapshot() == {}
        wait_until(lambda: store.blobs() == [])
