"""A folder of format 1 becomes one of format 2, with the same bits and versions."""

import itertools

import pytest

from tests.durability.damage import flip
from tests.durability.format_1 import OldSession
from tests.durability.make_store import describe, send_keyed
from tests.durability.reader import Reader
from tests.durability.support import Store, noise, read_trace, upload
from tests.http.helpers import MIB, problem, wait_until
from tests.programs.support import state, versions


def add_session(store, name):
    """It has a checkpoint with a shared blob, and a log with blobs for a value and a batch."""
    shared = noise(MIB // 4, len(name))
    old = OldSession(store, name, first=noise(50), large=shared, twin=shared, last=noise(60))
    old.put(uploaded=noise(MIB // 2 + 9, 1), doomed=noise(40_000))
    old.add("first", 1)
    old.append("uploaded", noise(70))
    old.put(**{f"t{number}": noise(30_000, number) for number in range(36)})
    old.delete("doomed")
    return old


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The specimen with two more sessions; what it should hold; and the states of those two."""
    store = Store(tmp_path_factory.mktemp("format-1") / "store")
    expected = store.load_specimen(1)
    states = {name: add_session(store, name).state() for name in ("victim", "bystander")}
    return store.folder, expected, states


def check_everything(store, original):
    _, expected, states = original
    with store.serve() as server:
        assert {name: state(server.session(name)) for name in states} == states
        assert send_keyed(server) == expected["replies"]
        assert expected["sessions"].items() <= describe(server).items()
        assert server.errors() == []
    assert len(Reader(store).sessions()) == len(expected["sessions"]) + len(states)
    for table in ("sessions", "batches", "tensors"):
        assert store.sql(f"SELECT * FROM tensord_v1_{table}") == []


def test_a_migration_is_logged_once_and_leaves_no_old_blob(store, original):
    store.copy_from(original[0])
    old_blobs = set(store.blobs())
    with store.serve() as server:
        assert "migrating the store to format 2" in server.log()
        wait_until(lambda: not old_blobs & set(store.blobs()))
    assert (store.folder / "format").read_text() == "2\n"
    assert store.blobs_of("victim", "twin") == store.blobs_of("victim", "large")
    check_everything(store, original)
    store.assert_intact()
    with store.serve() as server:
        assert "migrating" not in server.log()
        session = server.session("victim")
        known = set(versions(session).values())
        assert session.call("add_", input="large", other=1)["version"] not in known
        assert state(session)[0]["twin"] == original[2]["victim"][0]["twin"]


def kill_at(store, shim, call):
    """Says whether the start got as far as that write or sync."""
    try:
        server = store.serve(env=shim | {"SHIM_KILL_AT": str(call)})
    except RuntimeError as failure:
        assert '"error"' not in str(failure)
        return True
    with server:
        server.kill()
    return False


def test_a_kill_at_any_point_loses_nothing(store, original, shim, tmp_path):
    """The kills come before every sync, and before some of the writes between them."""
    store.copy_from(original[0])
    with store.serve_and_kill(env=shim | {"SHIM_TRACE": str(tmp_path / "trace")}):
        calls = read_trace(tmp_path / "trace")
    syncs = [at for at, call in enumerate(calls) if call.kind == "sync"]
    points = sorted({*syncs, *range(0, len(calls), len(calls) // 12)})
    kills = 0
    for point in points:
        store.copy_from(original[0])
        kills += kill_at(store, shim, point)
        check_everything(store, original)
    assert kills >= 25


def test_a_migration_that_is_killed_again_and_again_ends(store, original, shim):
    store.copy_from(original[0])
    last = next(n for n in itertools.count() if not kill_at(store, shim, int(1.3**n)))
    assert last > 10
    check_everything(store, original)
    with store.serve():
        wait_until(lambda: len(store.blobs()) == 4)  # each session's `large` and `uploaded`


def harm_blob(size, harm):
    """Harms the victim's smallest blob of at least this size."""

    def damage(store, victim):
        rows = store.sql("SELECT id FROM tensord_blobs WHERE session = ?", victim)
        paths = [store.blob(number) for (number,) in rows]
        _, path = min((p.stat().st_size, p) for p in paths if p.stat().st_size >= size)
        data = path.read_bytes()
        path.unlink()
        if harm:
            path.write_bytes(harm(data))

    return damage


def harm_row(table, position, harm):
    def damage(store, victim):
        query = f"SELECT rowid, body FROM tensord_{table} WHERE session = ? ORDER BY number"
        number, body = store.sql(query, victim)[position]
        if harm:
            store.sql(f"UPDATE tensord_{table} SET body = ? WHERE rowid = ?", harm(body), number)
        else:
            store.sql(f"DELETE FROM tensord_{table} WHERE rowid = ?", number)

    return damage


def misplace(store, victim):
    """Gives the victim a row that is whole, but another session's."""
    query = "SELECT body FROM tensord_tensors WHERE session = ? ORDER BY number"
    body = store.sql(query, store.head("bystander", "id"))[0][0]
    harm_row("tensors", 0, lambda _: body)(store, victim)


DAMAGE = {
    "checkpoint's blob flipped": harm_blob(MIB // 4, flip),
    "record's blob cut short": harm_blob(MIB // 2, lambda data: data[:-1]),
    "record's blob missing": harm_blob(MIB // 2, None),
    "batch's blob flipped": harm_blob(MIB + 1, flip),
    "batch flipped": harm_row("batches", 1, flip),
    "batch emptied": harm_row("batches", 1, lambda _: b""),
    "middle batch missing": harm_row("batches", 1, None),
    "last batch missing": harm_row("batches", -1, None),
    "tensor row flipped": harm_row("tensors", 3, flip),
    "tensor row that a record needs missing": harm_row("tensors", 0, None),
    "other tensor row missing": harm_row("tensors", 3, None),
    "tensor row misplaced": misplace,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_session_is_logged_contained_and_deletable(store, original, damage):
    store.copy_from(original[0])
    damage(store, store.head("victim", "id"))
    with store.serve() as server:
        [error] = server.errors()
        assert "cannot migrate session victim" in error
        victim = server.session("victim")
        for request in [
            ("GET", victim.tensor_path("last")),
            ("GET", f"{victim.path}/tensors"),
            ("GET", f"{victim.path}/tensors?format=safetensors"),
            ("PUT", victim.tensor_path("new"), [1]),
        ]:
            problem(server.request(*request), 503, "session_damaged", "'victim'")
        assert state(server.session("bystander")) == original[2]["bystander"]
        assert server.request("GET", "/readyz").status == 200
        verified = store.command("verify")
        assert verified.returncode == 1 and "'victim'" in verified.stdout

        victim.delete()
        server.create("victim").put(x=noise(2))
        assert list(victim.snapshot()) == ["x"]
    store.assert_intact()


def test_a_session_is_kept_whole_until_it_can_be_migrated(store, original, tmp_path):
    store.copy_from(original[0])
    victim, bystander = (store.head(name, "id") for name in ("victim", "bystander"))
    query = "SELECT id FROM tensord_blobs WHERE session = ?"
    lost, *_ = (store.blob(number) for (number,) in store.sql(query, victim))
    collected = store.blob(store.sql(query, bystander)[0][0])
    lost.rename(tmp_path / "lost")
    with store.serve() as server:
        assert len(server.errors()) == 1
        wait_until(lambda: not collected.exists())
    (tmp_path / "lost").rename(lost)
    check_everything(store, original)


def test_a_session_for_which_there_is_no_room_waits_for_it(small_disk):
    store = Store(small_disk / "store")
    store.load_specimen(1)
    old = OldSession(store, "large", x=noise(4 * MIB))
    (small_disk / "filler").write_bytes(bytes(6 * MIB))
    with store.serve() as server:
        assert any("cannot migrate session large" in error for error in server.errors())
        assert server.request("GET", "/v1/sessions/large/tensors/x").status == 503
        assert server.session("keys").get("x").tolist() == [2, 3]
    (small_disk / "filler").unlink()
    with store.serve() as server:
        assert state(server.session("large")) == old.state()


def test_each_session_reuses_the_room_that_those_before_it_left(small_disk):
    store = Store(small_disk / "store")
    store.load_specimen(1)
    olds = [OldSession(store, f"s{number}", x=noise(3 * MIB, number)) for number in range(2)]
    with store.serve() as server:
        assert [state(server.session(old.name)) for old in olds] == [old.state() for old in olds]


def test_a_clone_of_a_tensor_that_then_grew(store):
    """Replaying leaves both on one buffer, though their sizes differ."""
    store.load_specimen(1)
    old = OldSession(store, "s")
    old.put(x=noise(400_000))
    for seed, twin in enumerate("ayz"):
        old.append("x", noise(8, seed))
        old.clone("x", twin)
    old.append("x", noise(8))
    with store.serve() as server:
        assert state(server.session("s")) == old.state()
    store.assert_intact()


def test_sessions_that_format_1_could_not_load_under_their_budget(store):
    """Each log needed more memory to replay than its writes had needed to be acknowledged."""
    store.load_specimen(1)
    changed, grown, emptied = (OldSession(store, name) for name in ("changed", "grown", "emptied"))
    changed.put(x=noise(9 * MIB))
    changed.put(x=noise(9 * MIB, 1))
    changed.add("x", 3)
    grown.put(table=noise(7 * MIB))
    grown.append("table", noise(1000))
    grown.put(other=noise(7 * MIB, 2))
    emptied.put(kept=noise(24), gone=noise(20 * MIB))
    emptied.delete("gone")
    with store.serve("--max-memory", "16M") as server:
        assert server.errors() == []
        for old in (changed, grown, emptied):
            session = server.session(old.name)
            assert state(session) == old.state()
            upload(session, "x", noise(6 * MIB)).ok()
            session.delete()


def test_a_backup_of_a_half_migrated_store_can_finish_the_migration(store, original, tmp_path):
    store.copy_from(original[0])
    query = "SELECT id FROM tensord_blobs WHERE session = ?"
    path = store.blob(store.sql(query, store.head("victim", "id"))[0][0])
    data = path.read_bytes()
    path.write_bytes(flip(data))
    with store.serve() as server:
        assert len(server.errors()) == 1
    path.write_bytes(data)
    backup = Store(tmp_path / "backup")
    assert store.command("backup", backup.folder).returncode == 0
    check_everything(backup, original)
