"""A store's folder, and the servers that come and go on it."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tests.durability.reader import read_descriptor, read_map
from tests.http.helpers import PATIENCE, Wire, await_requests, npy, occupy, wait_until
from tests.programs.support import post, step
from tests.support.client import Session
from tests.support.server import BINARY, LAUNCHER, Server
from tests.support.settings import DEVICE

SPECIMENS = Path(__file__).with_name("stores")


class Process(Server):
    """A server with one client, which a test may kill."""

    def __init__(self, *flags, **options):
        super().__init__(*flags, **options)
        self._client = self.client()
        self._killed = False

    def request(self, method, path, body=None, headers=None):
        return self._client.request(method, path, body, headers)

    def session(self, name):
        return Session(self._client, name)

    def create(self, name, **settings):
        session = self.session(name)
        self.request("PUT", session.path, {"device": DEVICE} | settings).ok()
        return session

    def metric(self, name, labels=""):
        """The sum of the series whose labels hold that text."""
        text = self.request("GET", "/metrics").ok().body.decode()
        series = re.findall(rf"^tensord_{name}({{.*}})? (\S+)$", text, re.MULTILINE)
        assert series, name
        return sum(float(value) for found, value in series if labels in found)

    def checkpoints(self):
        return self.metric("store_operations_total", '"checkpoint",result="ok"')

    def blob_bytes(self, direction):
        return self.metric("store_blob_bytes_total", f'"{direction}"')

    def errors(self):
        entries = map(json.loads, self.log().splitlines())
        return [entry["message"] for entry in entries if entry["level"] == "error"]

    def kill(self):
        assert self.process.poll() is None, self.log()
        self.process.kill()
        self.process.wait()
        self._killed = True

    def __exit__(self, *exception):
        self._client.close()
        if self._killed:
            self._folder.cleanup()
        else:
            super().__exit__(*exception)


class Store:
    def __init__(self, folder):
        self.folder = folder

    def serve(self, *flags, env=None):
        return Process(*flags, env=env, store=self.folder)

    @contextmanager
    def serve_and_kill(self, *flags, env=None):
        with self.serve(*flags, env=env) as server:
            yield server
            server.kill()

    def start_command(self, *arguments, env=None):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
        command = [*LAUNCHER, BINARY, *arguments, "--store", self.folder]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=inherited | (env or {}), text=True, **pipes)

    def command(self, *arguments, env=None):
        """Runs `tensord backup` or `tensord verify` to its end."""
        with self.start_command(*arguments, env=env) as process:
            try:
                output = process.communicate(timeout=PATIENCE)
            finally:
                process.kill()
        return subprocess.CompletedProcess(arguments, process.returncode, *output)

    def assert_intact(self):
        verified = self.command("verify")
        assert verified.returncode == 0 and "no damage" in verified.stdout, verified

    def copy_from(self, folder):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(folder, self.folder)

    def load_specimen(self, number):
        """Becomes a copy of that format's specimen, and returns what it is expected to hold."""
        self.copy_from(SPECIMENS / f"format-{number}" / "store")
        return json.loads((SPECIMENS / f"format-{number}" / "expected.json").read_text())

    def sql(self, statement, *params):
        with closing(sqlite3.connect(self.folder / "store.db", timeout=60)) as database, database:
            return database.execute(statement, params).fetchall()

    def head(self, name, column):
        """A column of a session's row."""
        query = f"SELECT {column} FROM tensord_sessions WHERE name = ?"
        return self.sql(query, f"default\n{name}".encode())[0][0]

    def descriptor(self, session, name):
        key = self.head(session, "id"), name.encode()
        query = "SELECT body FROM tensord_descriptors WHERE session = ? AND name = ?"
        return read_descriptor(*key, self.sql(query, *key)[0][0])

    def blobs_of(self, session, name):
        """The files of a large tensor, in the order of its chunks."""
        map_id = self.descriptor(session, name).map_id
        [(body,)] = self.sql("SELECT body FROM tensord_parts WHERE map = ? AND number = 0", map_id)
        _, runs = read_map(map_id, body)
        return [self.blob(run.blob) for run in runs]

    def blob(self, number):
        return self.folder / "blobs" / f"{number:016x}"

    def blobs(self):
        return sorted((self.folder / "blobs").iterdir())

    def size(self, pattern="**/*"):
        while True:
            try:
                return sum(path.stat().st_size for path in self.folder.glob(pattern))
            except FileNotFoundError:  # a blob was collected meanwhile
                continue

    def files_holding(self, *needles):
        """Never call this with a database connection open: closing a file drops its locks."""
        while True:
            try:
                files = {p.name: p.read_bytes() for p in self.folder.rglob("*") if p.is_file()}
            except FileNotFoundError:
                continue
            return [name for name, data in files.items() if any(n in data for n in needles)]


def contents(folder):
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [folder, *folder.rglob("*")]
    }


def noise(size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


def upload(session, name, array):
    """The reply, which may be an error."""
    return session.client.request("PUT", session.tensor_path(name), npy(array))


def force_checkpoint(store, session, name):
    """Patches a large tensor with its own elements, until a checkpoint has folded its patches."""
    first = now = store.descriptor(session.name, name)
    steps = [
        step("arange", end=2048, to="places"),
        step("take", input=name, index="places", to="same"),
        step("put_", input=name, index="places", source="same"),
    ]
    while now.map_id == first.map_id and now.weight <= max(now.size // 8, 64 << 10):
        post(session, steps)
        now = store.descriptor(session.name, name)
    wait_until(lambda: store.descriptor(session.name, name).map_id != first.map_id)


def await_collection(store, server):
    """Waits until what is garbage now has had its turn to be deleted."""
    session = server.create("marker")
    session.put(x=noise(128 << 10))
    [blob] = store.blobs_of(session.name, "x")
    session.delete()
    wait_until(lambda: not blob.exists())


def queue_up(stack, server, session, *bodies):
    """Sends the programs in order, while none can run, and returns their connections."""
    wires = []
    with occupy(server, session):
        for count, body in enumerate(bodies):
            wire = stack.enter_context(Wire(server))
            wires.append(wire.request("POST", f"{session.path}/run", body))
            await_requests(server, in_flight=count + 3)
    return wires


class Writer:
    """Each of its programs changes a small tensor, patches a large one, and replaces another."""

    LOG = 1 << 16  # elements

    def __init__(self, server):
        server.create("written").put(count=np.array(0), log=np.zeros(self.LOG, np.int32))
        self.session = Session(server.client(), "written")
        self.acknowledged = 0
        self.must_stop = False
        self.task = None

    def write(self):
        steps = [
            step("clone", input="new", out="page"),
            step("put_", input="log", index="count", source=1),
            step("add_", input="count", other=1),
        ]
        with closing(self.session.client):
            while not self.must_stop and self.acknowledged < self.LOG:
                self.session.run(steps, new=noise(140_000, self.acknowledged + 1))
                self.acknowledged += 1

    def await_more(self):
        wanted = self.acknowledged + 5
        wait_until(lambda: self.acknowledged >= wanted or self.task.done())
        return self.acknowledged

    def check(self, server):
        """Gives how many of the programs the server has, each of which must be whole."""
        found = server.session("written").snapshot()
        count = int(found["count"])
        assert np.array_equal(found["page"], noise(140_000, count))
        assert np.array_equal(found["log"], np.arange(self.LOG) < count)
        return count


@contextmanager
def writing(server):
    writer = Writer(server)
    with ThreadPoolExecutor(1) as pool:
        writer.task = pool.submit(writer.write)
        try:
            yield writer
        finally:
            writer.must_stop = True
    writer.task.result()


class Stall:
    """Holds up the syncs of the paths that match a pattern, within a `with` block."""

    def __init__(self, shim, folder, pattern):
        self.flag = folder / "stalled"
        self.env = shim | {"SHIM_STALL": pattern, "SHIM_STALLED": str(self.flag)}

    def await_sync(self):
        wait_until(lambda: self.flag.stat().st_size > 0)

    def __enter__(self):
        self.flag.touch()
        return self

    def __exit__(self, *exception):
        self.flag.unlink()


class Call(NamedTuple):
    kind: str
    path: str
    data: bytes


def read_trace(path):
    """What shim.c saw."""
    calls = []
    with path.open("rb") as file:
        while line := file.readline():
            kind, size, target = line.decode().rstrip("\n").split(" ", 2)
            calls.append(Call(kind, target, file.read(int(size))))
    return calls
