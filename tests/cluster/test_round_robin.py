"""Each request goes to the next replica, and no answer shows it."""

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    RoundRobin,
    ask,
    cause_checkpoint,
    checkpoints,
    increment,
    keyed,
    messages,
    new_session,
    patch,
    patched,
    patches_of,
    through,
)
from tests.http.helpers import problem, wait_until
from tests.programs.random_programs import grow
from tests.programs.support import bits, rename, state, step, versions
from tests.programs.test_random import LARGE_SHAPES, SHAPES, check_whole_program, comparable
from tests.support.client import Session


def test_a_session_is_made_found_changed_and_deleted(trio):
    client, path = RoundRobin(*trio), "/v1/sessions/caf%C3%A9%2F'%5C"
    assert [client.request("PUT", path).status for _ in trio] == [201, 200, 200]
    problem(client.request("PUT", path, {"durable": False}), 409, "session_conflict")
    client.request("PUT", path, {"ttl_seconds": 3600}).ok()
    client.request("PUT", f"{path}/tensors/x", [1, 2]).ok()
    for _ in trio:
        described = client.request("GET", path).json()
        assert (described["name"], described["ttl_seconds"]) == ("café/'\\", 3600)
        assert described["bytes"] == 16
    assert client.request("DELETE", path).status == 204
    for method, route in [("GET", ""), ("GET", "/tensors/x"), ("DELETE", "")]:
        problem(client.request(method, path + route), 404, "session_not_found")


def test_sessions_are_listed_in_byte_order_a_page_from_each_replica(pair):
    client, names = RoundRobin(*pair), ["b", "B", "a", "é", "Z", "_", "aa"]
    for name in names:
        client.request("PUT", Session(client, name).path).ok()
    listed = []
    while len(listed) < len(names):
        after = f"&after={listed[-1]}" if listed else ""
        page = client.request("GET", f"/v1/sessions?limit=2{after}").ok().json()["sessions"]
        assert 1 <= len(page) <= 2
        listed += [session["name"] for session in page]
    assert listed == sorted(names, key=str.encode)


def test_versions_and_preconditions_hold_everywhere(trio):
    session = new_session(*trio)
    request, path = session.client.request, session.tensor_path("x")
    old = request("PUT", path, [1, 2]).headers["ETag"]
    assert [request("GET", path, headers={"If-None-Match": old}).status for _ in trio] == [304] * 3
    new = request("PATCH", f"{path}?slice=0", b"7", {"If-Match": old}).ok().headers["ETag"]
    stale = {"input": "x", "other": 1, "if": {"x": old.strip('"')}}
    for server in trio:
        assert ask(server, "PUT", path, [0], {"If-Match": old}).status == 412
        assert ask(server, "POST", f"{session.path}/ops/add_", stale).status == 412
        assert versions(through(session, server)) == {"x": new.strip('"')}
    assert session.get("x").tolist() == [7, 2]
    request("DELETE", path, headers={"If-Match": new}).ok()
    assert [request("GET", path).status for _ in trio] == [404] * 3


@pytest.mark.parametrize("size", [0, (128 << 10) - 1, 128 << 10, 512 << 10, (16 << 20) + 1])
def test_uploads_around_the_sizes_of_blobs_and_chunks(trio, rng, size):
    session, data = new_session(*trio), rng.integers(0, 256, size, np.uint8)
    session.put(x=data)
    session.call("add", input="x", other=1, out="y")
    for server in trio:
        stored = through(session, server).snapshot()
        assert np.array_equal(stored["x"], data)
        assert np.array_equal(stored["y"], data + 1)


@pytest.mark.parametrize("seed", range(10))
def test_random_programs_leave_every_replica_the_same(trio, seed):
    shapes = SHAPES + LARGE_SHAPES
    session = new_session(*trio)
    program = grow(session, seed, shapes[seed % len(shapes)], 25)
    check_whole_program(session, program, seed)
    for server in trio:
        there = through(session, server)
        assert versions(there) == versions(session)
        for name, array in there.snapshot().items():
            assert comparable(array) == comparable(program.values[name]), name


def test_a_key_is_used_up_on_every_replica(trio):
    session = new_session(*trio)
    session.put(x=np.array(0))
    assert len({increment(server, session, "once").ok().body for server in trio}) == 1
    other = ask(trio[1], "DELETE", session.tensor_path("x"), headers=keyed("once"))
    problem(other, 422, "idempotency_key_reused")
    assert session.get("x") == 1


def test_a_replica_left_idle_across_checkpoints_catches_up(pair, sql):
    busy = new_session(pair[0])
    idle = through(busy, pair[1])
    idle.put(x=BLOB, gone=BLOB)
    busy.run([step("delete", input="gone")])
    for _ in range(2):
        patch(busy)
        cause_checkpoint(sql, busy)
    idle.call("mul_", input="x", other=3)
    assert np.array_equal(busy.get("x"), patched(BLOB, 2) * 3)
    cause_checkpoint(sql, busy)
    assert state(idle) == state(busy)
    assert set(idle.snapshot()) == {"x"}


@pytest.mark.parametrize("first_use", ["read", "write"])
def test_a_replica_left_idle_across_a_delete_and_a_create_forgets(pair, first_use):
    busy = new_session(pair[0])
    idle = through(busy, pair[1])
    idle.put(x=np.array(1))
    old = versions(idle)
    busy.delete()
    busy.client.request("PUT", busy.path).ok()
    busy.put(x=np.array(10))  # it now has just as many commits as before
    if first_use == "write":
        increment(pair[1], idle).ok()
    assert idle.get("x") == busy.get("x") == 10 + (first_use == "write")
    assert versions(idle) != old


@pytest.mark.parametrize("rival", ["patch", "checkpoint", "rename", "replace"])
def test_a_checkpoint_that_another_replica_overtakes_undoes_nothing(tapped, tap, pair, sql, rival):
    first = new_session(tapped)
    second = through(first, pair[0])
    first.put(x=BLOB)
    tap.trap("hold", "INSERT INTO tensord_chunks")
    patch(first, count=BLOB.size // 7)
    tap.await_trap()

    name, expected = "x", patched(BLOB, count=BLOB.size // 7)
    if rival == "patch":
        patch(second, count=5)
        expected = patched(expected, count=5)
    elif rival == "checkpoint":
        cause_checkpoint(sql, second)
    elif rival == "rename":
        second.run([rename("x", name := "y")])
    else:
        second.put(x=(expected := -BLOB))
    before = versions(second)
    tap.release()
    wait_until(lambda: checkpoints(tapped) > 0)
    assert patches_of(sql, first) <= 1
    for server in (tapped, *pair):
        assert state(through(first, server)) == ({name: bits(expected)}, before)
    assert not messages(tapped, "cannot checkpoint")
