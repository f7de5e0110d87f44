"""`tensord backup`, and what holds after a restore."""

import re
import stat
import time

import numpy as np
import pytest

from tests.durability.make_store import describe, send_keyed
from tests.durability.reader import Reader
from tests.durability.support import Stall, Store, contents, noise, read_trace, writing
from tests.http.helpers import MIB, PATIENCE, problem, wait_until
from tests.programs.support import state, versions


@pytest.fixture
def backup(tmp_path):
    return Store(tmp_path / "backup")


def back_up(store, backup, **options):
    done = store.command("backup", backup.folder, **options)
    assert done.returncode == 0, done
    return done


def copy(store, backup):
    backup.copy_from(store.folder)


EITHER_WAY = pytest.mark.parametrize("save", [back_up, copy])


@pytest.mark.parametrize("number", [1, 2])
def test_a_backup_has_every_tensor_and_key_and_leaves_its_source_alone(store, backup, number):
    expected = store.load_specimen(number)
    before = contents(store.folder)
    done = back_up(store, backup)
    assert f"backed up {len(expected['sessions'])} session(s)" in done.stdout
    assert re.search(r"\d+%: \d+ of \d+ MiB", done.stderr)
    assert contents(store.folder) == before
    assert (backup.folder / "format").read_text() == f"{number}\n"
    for path in contents(backup.folder):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    with backup.serve() as server:
        assert send_keyed(server) == expected["replies"]
        assert describe(server) == expected["sessions"]


def test_a_backup_has_what_a_killed_server_acknowledged(store, backup):
    with store.serve_and_kill() as server:
        server.create("s").put(large=noise(17 * MIB), small=noise(5))
        saved = state(server.session("s"))
    back_up(store, backup)
    with backup.serve() as server:
        assert state(server.session("s")) == saved


def test_a_backup_under_writes_is_of_one_moment(store, tmp_path):
    backups = {}
    with store.serve() as server, writing(server) as writer:
        server.create("scratch", durable=False).put(x=noise(5))
        for number in range(6):
            least, backup = writer.await_more(), Store(tmp_path / f"backup-{number}")
            back_up(store, backup)
            backups[backup] = range(least, writer.acknowledged + 2)
    for backup, counts in backups.items():
        assert list(Reader(backup).sessions()) == ["written"]
        with backup.serve() as server:
            assert writer.check(server) in counts
            problem(server.request("GET", "/v1/sessions/scratch"), 404, "session_not_found")


def test_a_slow_backup_holds_up_no_write_and_loses_no_blob(store, backup, shim, tmp_path):
    stall = Stall(shim, tmp_path, "*/blobs/*")
    with store.serve() as server:
        session = server.create("s")
        session.put(**{f"t{number}": noise(MIB // 4, number) for number in range(4)})
        saved = state(session)
        with stall:
            process = store.start_command("backup", backup.folder, env=stall.env)
            stall.await_sync()
            session.delete()
            server.create("later").put(x=noise(MIB))
            overdue = "SELECT * FROM tensord_blobs WHERE uses < 0 AND since < ?"
            wait_until(lambda: len(store.sql(overdue, (time.time() - 1.5) * 1e6)) >= 4)
            assert not backup.folder.exists()
        output = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, output
        wait_until(lambda: len(store.blobs()) == 1)
    with backup.serve() as server:
        assert state(server.session("s")) == saved
        assert list(describe(server)) == ["s"]


def test_a_backup_is_synced_before_it_gets_its_name(store, intact, backup, shim, tmp_path):
    back_up(store, backup, env=shim | {"SHIM_TRACE": str(tmp_path / "trace")})
    last = {call.path: call.kind for call in read_trace(tmp_path / "trace")}
    [partial] = {found[0] for path in last if (found := re.match(r".*\.partial-\w+", path))}
    for path in backup.folder.rglob("*"):
        assert last[f"{partial}/{path.relative_to(backup.folder)}"] == "sync"
    assert list(last.items())[-1] == (str(tmp_path), "sync")


@pytest.mark.parametrize("kind", ["backup", "empty folder", "file", "dangling link"])
def test_a_target_that_exists_is_refused(store, intact, backup, tmp_path, kind):
    {
        "backup": lambda: back_up(store, backup),
        "empty folder": backup.folder.mkdir,
        "file": backup.folder.touch,
        "dangling link": lambda: backup.folder.symlink_to("nowhere"),
    }[kind]()
    before = contents(tmp_path)
    done = store.command("backup", backup.folder)
    assert done.returncode != 0 and "exists" in done.stderr
    assert contents(tmp_path) == before


def test_a_backup_that_runs_out_of_room_leaves_nothing(store, small_disk):
    with store.serve() as server:
        server.create("s").put(x=noise(17 * MIB))
    done = store.command("backup", small_disk / "backup")
    assert done.returncode != 0 and "No space left" in done.stderr
    assert list(small_disk.iterdir()) == []


def test_a_missing_blob_is_reported_and_the_rest_is_saved(store, intact, backup):
    store.blobs_of("victim", "large")[0].unlink()
    done = store.command("backup", backup.folder)
    assert done.returncode == 1 and "missing" in done.stdout
    with backup.serve() as server:
        assert state(server.session("bystander")) == intact["bystander"]
        reply = server.request("GET", "/v1/sessions/victim/tensors/large")
        problem(reply, 503, "session_damaged")


@EITHER_WAY
def test_no_version_is_given_out_again_after_a_restore(store, backup, save):
    def write(value):
        with store.serve() as server:
            session = server.session("s")
            assert versions(session) == kept
            session.put(x=np.array(value))
            return versions(session)["x"]

    with store.serve() as server:
        server.create("s").put(x=np.array(0))
        kept = versions(server.session("s"))
    save(store, backup)
    lost = write(1)
    store.copy_from(backup.folder)
    assert write(2) not in (lost, kept["x"])
    with store.serve() as server:
        path = "/v1/sessions/s/tensors/x"
        assert server.request("GET", path, None, {"If-None-Match": lost}).json()["data"] == 2
        problem(server.request("PUT", path, [3], {"If-Match": lost}), 412, "precondition_failed")


@pytest.mark.parametrize("number", [1, 2])
@EITHER_WAY
def test_a_backup_that_is_older_than_a_ttl_keeps_the_session(store, backup, save, number):
    expected = store.load_specimen(number)
    if number == 2:
        with store.serve():  # after this it is no longer a copy
            pass
    store.sql("UPDATE tensord_sessions SET ttl = 1000000000, expires_at = 1")
    save(store, backup)
    opened_at = time.time()
    with backup.serve() as server:
        assert describe(server).keys() == expected["sessions"].keys()
    assert backup.head("keys", "expires_at") / 1e6 >= opened_at + 1000

    backup.sql("UPDATE tensord_sessions SET expires_at = 1")
    with backup.serve() as server:
        assert describe(server) == {}, "only the first opening starts the TTLs again"
