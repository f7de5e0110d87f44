"""The processes that the durability suite measures, and the clients that load them."""

import csv
import importlib
import mmap
import os
import re
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from bench.native import output_of
from bench.service import Service, connected
from tests.support.launcher import ServerProcess

# Imported dynamically, which keeps mypy out of these untyped modules.
ports = importlib.import_module("tests.support.ports")
postgres = importlib.import_module("tests.support.postgres")
s3 = importlib.import_module("tests.support.s3")

CLIENTS = 64

WRK_SCRIPT = """
function init(arguments)
    rows = tonumber(arguments[1])
    local body = '{"input":"table","dim":0,"index":[@@@@@@@@@@],"source":1}'
    template = wrk.format("POST", nil, nil, body):gsub("@+", "%%10d")
    math.randomseed(os.time())
end
function request() return template:format(math.random(0, rows - 1)) end
function done(run)
    local e = run.errors
    print("totals", run.requests, run.duration, e.connect + e.read + e.write + e.status + e.timeout)
end
"""


class Syncs:
    """Controls durability_syncs.c in the processes that are started with `environment`."""

    def __init__(self, folder: Path) -> None:
        library, state = folder / "syncs.so", folder / "syncs"
        source = Path(__file__).with_name("durability_syncs.c")
        output_of("cc", "-O2", "-shared", "-fPIC", source, "-o", library)
        state.write_bytes(bytes(16))
        library.chmod(0o755)
        state.chmod(0o666)  # PostgreSQL may run as another user
        with state.open("r+b") as file:
            self._state = mmap.mmap(file.fileno(), 0)
        self.environment = {"LD_PRELOAD": str(library), "SLOW_SYNCS": str(state)}

    @contextmanager
    def taking(self, milliseconds: int) -> Iterator[None]:
        struct.pack_into("qq", self._state, 0, milliseconds * 1_000_000, 0)
        try:
            yield
        finally:
            struct.pack_into("q", self._state, 0, 0)

    @property
    def count(self) -> int:
        return int(struct.unpack_from("qq", self._state)[1])


class Tensord:
    """A server that can be killed and started again on the same store."""

    def __init__(self, binary: Path, store: str, folder: Path, environment: dict[str, str]) -> None:
        self._command = [str(binary), "--port", "0", "--store", store, "--timeout", "600"]
        self._environment = os.environ | environment
        self._log = folder / "tensord.log"
        self.put_object: Callable[[memoryview], None] | None = None  # a plain put, if it uses S3
        self.start()

    def start(self, *flags: str) -> None:
        self._server = ServerProcess([*self._command, *flags], self._log, env=self._environment)

    def restart(self, *flags: str) -> None:
        self.close()
        self.start(*flags)

    def close(self) -> None:
        self._server.kill()

    def client(self) -> AbstractContextManager[Service]:
        return connected(self._server)

    def add_to_rows(self, session: str, rows: int, seconds: int) -> tuple[int, float]:
        """How many writes to random rows of `table` were acknowledged, and in how many seconds."""
        script = self._log.with_name("index_add.lua")
        script.write_text(WRK_SCRIPT)
        url = f"http://{self._server.host}:{self._server.port}{session}/ops/index_add_"
        options = ["-t1", f"-c{CLIENTS}", f"-d{seconds}", "--timeout", 600, "-s", script]
        report = output_of("wrk", *options, url, "--", rows)
        count, microseconds, errors = map(int, report.partition("totals")[2].split())
        if errors or not count:
            raise RuntimeError(f"writes failed:\n{report}")
        return count, microseconds / 1e6


@contextmanager
def on_sqlite(binary: Path, folder: Path, syncs: Syncs) -> Iterator[Tensord]:
    with closing(Tensord(binary, str(folder / "store"), folder, syncs.environment)) as server:
        yield server


@contextmanager
def on_postgresql(
    binary: Path, folder: Path, syncs: Syncs, environment: dict[str, str] | None = None
) -> Iterator[Tensord]:
    with patch.dict(os.environ, syncs.environment), patch("tempfile.tempdir", str(folder)):
        database = postgres.Postgres(max_wal_size="4GB")  # as in deploy/compose.yaml
    with database, closing(Tensord(binary, database.url, folder, environment or {})) as server:
        yield server


def put_unhashed(objects: Any, path: str, data: memoryview) -> None:
    """One signed PUT, which like tensord's spends no time on a hash of its body."""
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {"host": f"127.0.0.1:{objects.port}", "x-amz-date": now}
    headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD"
    authorization = (
        f"AWS4-HMAC-SHA256 Credential={objects.key_id}/{now[:8]}/{s3.REGION}/s3/aws4_request, "
        f"SignedHeaders={';'.join(sorted(headers))}, "
        f"Signature={s3.signature(objects.secret, 'PUT', path, headers)}"
    )
    answer = s3.exchange(
        objects.port, "PUT", path, headers | {"authorization": authorization}, data
    )
    if answer.status != 200:
        raise RuntimeError(f"the plain put gave {answer.status}")


@contextmanager
def on_postgresql_and_s3(binary: Path, folder: Path, syncs: Syncs) -> Iterator[Tensord]:
    with patch("tempfile.tempdir", str(folder)):
        objects = s3.S3()
    with objects:
        bucket = objects.new_bucket()
        environment = objects.env() | {"TENSORD_BLOBS": f"s3://{bucket}/blobs"}
        with on_postgresql(binary, folder, syncs, environment) as server:
            server.put_object = lambda data: put_unhashed(objects, f"/{bucket}/plain", data)
            yield server


@contextmanager
def redis_port(folder: Path) -> Iterator[int]:
    """Starts a Redis that syncs before every reply, and yields its port."""
    port, log = ports.free_port(), folder / "redis.log"
    log.write_text("")
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--logfile", str(log)]
    command += ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            while "Ready to accept connections" not in log.read_text():
                if process.poll() is not None:
                    raise RuntimeError(f"Redis did not start:\n{log.read_text()}")
                time.sleep(0.01)
            yield port
        finally:
            process.terminate()


def redis_rate(port: int, keys: int, requests: int) -> float:
    options = ["-p", port, "-c", CLIENTS, "-n", requests, "-r", keys, "--csv"]
    report = output_of("redis-benchmark", *options, "INCRBYFLOAT", "row:__rand_int__", 1)
    return float(next(csv.DictReader(report.splitlines()))["rps"])


def redis_version() -> str:
    return str(re.findall(r"v=(\S+)", output_of("redis-server", "--version"))[0])
