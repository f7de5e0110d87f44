"""A full disk refuses writes, and nothing else. Deleting makes room."""

import shutil
import subprocess

import numpy as np
import pytest

from tests.durability.support import Store, noise
from tests.http.helpers import MIB, npy, problem, wait_until
from tests.programs.support import state, versions


def check_refusals_and_reads(server, saved):
    for request in [
        ("PUT", "/v1/sessions/warm/tensors/x", npy(noise(MIB, 1))),
        ("POST", "/v1/sessions/warm/ops/add_", {"input": "x", "other": 1}),
        ("PATCH", "/v1/sessions/warm/tensors/x?slice=5", b"1"),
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


def fill_up(disk):
    with pytest.raises(OSError, match="No space left"):
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).total))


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


@pytest.mark.parametrize("doomed", ["session", "tensors"])
@pytest.mark.parametrize("size", [MIB // 4, 20_000], ids=["blobs", "rows"])
def test_deleting_makes_room_on_a_disk_that_the_store_filled(small_disk, size, doomed):
    def upload(session, name):
        return server.request("PUT", session.tensor_path(name), npy(noise(size)))

    def fill(prefix):
        reply = next(r for n in range(1000) if (r := upload(hog, f"{prefix}{n}")).status != 201)
        problem(reply, 507, "disk_full")

    store, secret = Store(small_disk / "store"), noise(size, 1)
    with store.serve() as server:
        hog, modest = server.create("hog"), server.create("modest")
        hog.put(secret=secret)
        fill("first")
    # Stopping empties SQLite's log, so there is now more to free than room to do it in.
    with store.serve() as server:
        hog, modest = server.session("hog"), server.session("modest")
        fill("second")
        for _ in range(200):  # these take whatever room is left
            server.request("PUT", hog.tensor_path("crumb"), [1])
        if doomed == "session":
            hog.delete()
        else:
            for name in sorted(versions(hog))[2:]:
                server.request("DELETE", hog.tensor_path(name)).ok()
        wait_until(lambda: upload(modest, "x").status == 201)
        wait_until(lambda: store.files_holding(secret[9000:9032].tobytes()) == [])
        wait_until(lambda: shutil.disk_usage(small_disk).free > 6 * MIB)


@pytest.mark.parametrize("ending", ["deleted", "expired"])
def test_a_session_with_more_rows_than_the_spare_room_can_go(small_disk, ending):
    subprocess.run(["mount", "-o", "remount,size=48m", small_disk], check=True)
    store, row = Store(small_disk / "store"), noise(800)
    with store.serve() as server:
        session = server.create("s", ttl_seconds=1000)
        for batch in range(20):
            session.put(**{f"t{batch}.{number}": row for number in range(1000)})
    assert store.size("store.db") > 16 * MIB
    if ending == "expired":
        store.sql("UPDATE tensord_sessions SET expires_at = 1")
        fill_up(small_disk)
    with store.serve() as server:
        if ending == "deleted":
            fill_up(small_disk)
            problem(server.request("PUT", "/v1/sessions/s/tensors/x", [1]), 507, "disk_full")
            server.session("s").delete()
        wait_until(lambda: store.size("store.db") < MIB)
        wait_until(lambda: server.request("PUT", "/v1/sessions/new").status == 201)
        assert store.files_holding(row[:32].tobytes()) == []
