"""The folder itself: who may read it, who may use it, and copying it."""

import os
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

import numpy as np
import pytest

from tests.durability.support import Store, contents, force_checkpoint, noise
from tests.http.helpers import MIB, wait_until
from tests.programs.support import state, step
from tests.support.client import Session
from tests.support.server import BINARY


def test_the_default_store_is_a_folder_in_the_working_directory(tmp_path):
    command = [BINARY, "--port", "0"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("TENSORD_")}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE) as process:
        started = any(b"listening" in line for line in process.stderr)
        process.terminate()
    assert started
    assert {path.name for path in tmp_path.glob("tensord-data/*")} >= {"format", "store.db"}


def test_only_the_owner_can_read_anything(store):
    umask = os.umask(0)
    try:
        server = store.serve()
    finally:
        os.umask(umask)
    with server:
        server.create("s").put(x=noise(MIB))
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in contents(store.folder)}
    assert {"store.db-wal", store.blobs()[0].name} <= set(modes)
    assert modes == {name: 0o700 if name in ("store", "blobs") else 0o600 for name in modes}


def test_a_second_process_is_refused(store):
    with store.serve() as first:
        with pytest.raises(RuntimeError, match=f"another tensord is using {store.folder}"):
            store.serve()
        first.create("s").put(x=np.arange(3))


def test_a_newer_format_is_refused_and_left_untouched(store):
    with store.serve_and_kill() as server:  # which leaves a log that opening would recover
        server.create("s").put(x=noise(MIB))
    (store.folder / "format").write_text("3\n")
    before = contents(store.folder)
    with pytest.raises(RuntimeError, match="has format 3, and this tensord reads formats 1 to 2"):
        store.serve()
    assert contents(store.folder) == before


@pytest.mark.parametrize("is_left_empty", [False, True], ids=["missing", "emptied"])
def test_a_folder_that_has_lost_its_database_is_refused(store, is_left_empty):
    """To start empty would hide the loss."""
    with store.serve() as server:
        server.create("s").put(x=noise(MIB))
    blobs = store.blobs()
    (store.folder / "store.db").unlink()
    if is_left_empty:
        (store.folder / "store.db").touch()
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"store\.db.*backup"), store.serve():
            pass
    assert store.blobs() == blobs


def test_a_copy_of_a_stopped_store_restores_it(store, tmp_path):
    backup = Store(tmp_path / "backup")
    with store.serve() as server:
        session = server.create("s")
        session.put(large=noise(MIB), small=np.arange(5))
        force_checkpoint(store, session, "large")
        session.call("index_add_", input="large", dim=0, index=[7], source=1)
        saved = state(session)
    subprocess.run(["cp", "-a", store.folder, backup.folder], check=True)
    shutil.rmtree(store.folder)
    with backup.serve() as server:
        assert state(server.session("s")) == saved


def test_a_copy_of_a_paused_store_has_every_acknowledged_write(store, tmp_path):
    acknowledged, backups = [0], {}

    def write(session):
        for count in range(1, 10_000):
            steps = [step("clone", input="new", out="page"), step("add_", input="count", other=1)]
            try:
                session.run(steps, new=noise(MIB // 2, count))
            except (OSError, HTTPException):
                return
            acknowledged.append(count)

    with ThreadPoolExecutor(1) as pool, store.serve_and_kill() as server:
        server.create("s").put(count=np.array(0))
        writer = pool.submit(write, Session(server.client(), "s"))
        for wanted in (3, 12, 25):
            wait_until(lambda wanted=wanted: acknowledged[-1] >= wanted)
            backup = Store(tmp_path / f"backup-{wanted}")
            backups[backup] = acknowledged[-1]
            server.process.send_signal(signal.SIGSTOP)
            os.waitpid(server.process.pid, os.WUNTRACED)
            subprocess.run(["cp", "-a", store.folder, backup.folder], check=True)
            server.process.send_signal(signal.SIGCONT)
    writer.result()

    for backup, least in backups.items():
        with backup.serve() as server:
            found = server.session("s").snapshot()
        assert found["count"] >= least
        assert np.array_equal(found["page"], noise(MIB // 2, int(found["count"])))
