"""What one replica does to large tensors, as another sees it."""

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    CHUNK,
    ask,
    blob_bytes_read,
    cause_checkpoint,
    checkpoints,
    new_session,
    patch,
    patched,
    patches_of,
    replicas,
    through,
)
from tests.http.helpers import MIB, Wire, npy, problem, wait_until
from tests.programs.support import bits, rename, state, step, versions
from tests.support.client import Session
from tests.support.server import Server

TAIL = np.arange(500)
MORE_THAN_RECENT_HOLDS = 45  # commits, each of which takes 10 bytes or more of 384


@pytest.fixture(scope="module")
def shared(postgres):
    """Two replicas, and a way to run SQL on their database."""
    url = postgres.new_database()
    with replicas(url, 2) as pair:
        yield *pair, lambda statement: postgres.sql(statement, url)


def change(session, sql, how):
    """Gives the tensors that the session then has, if it had only BLOB as `x`."""
    patch(session, count=5)
    x = patched(BLOB, count=5)
    if how == "append":
        session.store("append_", input="x", other=TAIL)
        return {"x": np.concatenate([x, TAIL])}
    if how == "checkpoint":
        cause_checkpoint(sql, session)
        patch(session, count=9)
        return {"x": patched(x, count=9)}
    if how == "rewrite":
        session.call("neg_", input="x")
        return {"x": -x}
    if how == "clone":
        session.call("clone", input="x", out="y")
        patch(session, "y", count=9)
        return {"x": x, "y": patched(x, count=9)}
    if how == "rename":
        session.run([rename("x", "y")])
        return {"y": x}
    if how == "delete":
        session.run([step("delete", input="x")])
        return {}
    return {"x": x}


@pytest.mark.parametrize("later_commits", [1, MORE_THAN_RECENT_HOLDS])
@pytest.mark.parametrize("first_use", ["read", "write"])
@pytest.mark.parametrize(
    "how", ["patch", "append", "checkpoint", "rewrite", "clone", "rename", "delete"]
)
def test_a_resident_copy_follows_another_replica(shared, how, first_use, later_commits):
    here, there, sql = shared
    writer = new_session(here)
    reader = through(writer, there)
    reader.put(x=BLOB)
    expected = change(writer, sql, how)
    for count in range(later_commits):
        writer.put(tick=np.array(count))

    for name in ("x", "y"):
        if name not in expected:
            problem(ask(there, "GET", reader.tensor_path(name)), 404, "tensor_not_found")
            continue
        if first_use == "write":
            patch(reader, name, 10, count=7)
            expected[name] = patched(expected[name], 10, count=7)
        assert np.array_equal(reader.get(name), expected[name])
    expected["tick"] = np.array(later_commits - 1)
    tensors = {name: bits(array) for name, array in expected.items()}
    assert state(reader) == state(writer) == (tensors, versions(writer))


@pytest.mark.parametrize("later_commits", [0, MORE_THAN_RECENT_HOLDS])
def test_following_patches_and_appends_reads_no_chunk_again(pair, later_commits):
    writer = new_session(pair[0])
    reader = through(writer, pair[1])
    reader.put(x=BLOB, untouched=BLOB)
    patch(writer, count=5)
    writer.store("append_", input="x", other=TAIL)
    for count in range(later_commits):
        writer.put(tick=np.array(count))
    assert np.array_equal(reader.get("x"), np.concatenate([patched(BLOB, count=5), TAIL]))
    assert np.array_equal(reader.get("untouched"), BLOB)
    assert blob_bytes_read(pair[1]) == 0


def test_replicas_take_turns_to_append_past_the_ends_of_chunks(shared):
    session, rows = new_session(*shared[:2]), np.arange(3 * CHUNK // 8).reshape(-1, 4096)
    session.put(x=rows[:1])
    for count in range(2, len(rows) + 1):
        session.store("append_", input="x", other=rows[count - 1 : count])
        for _ in range(count % 3):
            assert np.array_equal(session.get("x"), rows[:count])


@pytest.mark.parametrize("names", [["x", "y"], ["y", "x"]])
def test_a_read_that_a_local_patch_overtakes_is_of_one_moment(tapped, tap, pair, names):
    """The read is held as it checks its copy of `x`, and the write patches that meanwhile."""
    session = new_session(tapped)
    steps = [step("index_add_", input=name, dim=0, index=[0], source=1) for name in ("x", "y")]
    session.put(x=BLOB, y=np.array([0]))
    through(session, pair[0]).run(steps)
    session.get("x")
    through(session, pair[0]).run(steps[1:])
    for count in range(MORE_THAN_RECENT_HOLDS):
        through(session, pair[0]).put(tick=np.array(count))
    tap.trap("hold", "read only", "SELECT body, elements FROM tensord_descriptors")
    program = {"steps": [], "return": names}
    with Wire(tapped).request("POST", f"{session.path}/run", program) as read:
        tap.await_trap()
        session.run(steps)
        tap.release()
        found = read.reply().ok().json()["results"]
    assert (found["x"]["data"][0], found["y"]["data"][0]) in [(1, 2), (2, 3)]


def test_a_condition_on_a_copy_that_is_in_doubt_leaves_its_chunks_known(tapped, tap, pair, sql):
    """A checkpoint is under way, and the copy turns out to be current."""
    session, large = new_session(tapped), BLOB.size // 7
    session.put(x=BLOB)
    tap.trap("hold", "INSERT INTO tensord_chunks")
    patch(session, count=large)
    tap.await_trap()
    condition = {"x": versions(session)["x"]}
    for count in range(MORE_THAN_RECENT_HOLDS):
        through(session, pair[0]).put(tick=np.array(count))
    session.call("neg", input=1, out="tick", **{"if": condition})
    tap.release()
    wait_until(lambda: checkpoints(tapped) > 0)

    patch(session, count=1)
    assert patches_of(sql, session) == 1, "a small change rewrote the tensor"
    for server in (tapped, pair[0]):
        found = through(session, server).get("x")
        assert np.array_equal(found, patched(patched(BLOB, count=large), count=1))


@pytest.mark.parametrize("deleted", ["tensor", "session"])
def test_a_slow_download_outlives_a_delete_on_another_replica(url, sql, rng, deleted):
    data = rng.integers(0, 256, 24 * MIB, np.uint8)  # more than the sockets between us can hold
    with Server(store=url) as other, Server("--max-memory", "8M", store=url) as small:
        session, bystander = new_session(other), new_session(other)
        session.put(x=data)
        bystander.put(x=BLOB)
        its_blob = sql("SELECT blob FROM tensord_chunks GROUP BY blob HAVING count(*) = 2")
        with Wire(small).head("GET", f"{session.tensor_path('x')}?format=raw") as wire:
            download = wire.response()
            ask(other, "DELETE", session.path + "/tensors/x" * (deleted == "tensor")).ok()
            bystander.delete()
            wait_until(lambda: not sql(f"SELECT id FROM tensord_blobs WHERE id = {its_blob}"))
            assert ask(small, "GET", session.tensor_path("x")).status == 404
            assert blob_bytes_read(small) < data.size, "the download needed the blobs no more"
            assert download.read() == data.tobytes()
        wait_until(lambda: sql("SELECT count(*) FROM tensord_chunks") == "0")


def test_replicas_share_a_tenants_disk_quota(url, tmp_path):
    ant, bee = "ant-writes-0123456789", "bee-writes-0123456789"
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{ant} ant write disk=2M\n{bee} bee write\n")

    def upload(session, name):
        return session.client.request("PUT", session.tensor_path(name), npy(BLOB))

    def is_refused(session):
        """A replica counts another's writes up to a second late."""
        reply = upload(session, "more")
        if reply.status == 201:
            session.call("delete", input="more")
        return reply.status == 507 and reply.json()["code"] == "disk_full"

    with replicas(url, 2, "--tokens-file", tokens) as pair:
        first, second = (server.client(ant).session() for server in pair)
        for session in (first, second):
            upload(session, "x").ok()
        for session in (first, second):
            wait_until(lambda session=session: is_refused(session))
            assert upload(session, "x").status == 200  # which does not grow the total
        neighbour = pair[0].client(bee).session()
        assert [upload(neighbour, name).status for name in "abc"] == [201] * 3
        Session(first.client, second.name).delete()
        assert upload(Session(second.client, first.name), "more").status == 201
