"""What the tests of several replicas share."""

import itertools
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

from tests.http.helpers import PATIENCE, wait_until
from tests.programs.support import step
from tests.support.client import Session
from tests.support.postgres import PgBouncer, program
from tests.support.server import BINARY, Server

NOT_A_MAP = "id % 256 <> 254"  # an SQL condition on tensord_blobs
CHUNK = 512 << 10
BLOB = np.arange(100_000)  # of two chunks


def kill(server):
    """kill -9, for a server that is in no `with` block. It must not have died by itself."""
    server.process.kill()
    assert server.process.wait() == -signal.SIGKILL, server.log()
    assert "Sanitizer" not in server.log(), server.log()


@contextmanager
def frozen(server):
    def has_stopped():
        threads = Path(f"/proc/{server.process.pid}/task").glob("*/status")
        return all("T (stopped)" in status.read_text() for status in threads)

    server.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(has_stopped)
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def at_once(function, items):
    items = list(items)
    with ThreadPoolExecutor(len(items)) as threads:
        return list(threads.map(function, items))


@contextmanager
def replicas(url, count, *flags, env=None):
    """All started at the same moment."""
    with ExitStack() as stack:
        yield at_once(
            lambda _: stack.enter_context(Server(*flags, store=url, env=env)), range(count)
        )


@contextmanager
def reached(url, route, **settings):
    """The URL by which to reach a database: "direct", or through PgBouncer in this pool mode."""
    if route == "direct":
        yield url
    else:
        with PgBouncer(url, pool_mode=route, **settings) as pooler:
            yield pooler.url


@contextmanager
def other_client(url, statements=""):
    """A connection to the database that has run these, and stays open."""
    command = [program("psql"), "-XqAt", "--set=ON_ERROR_STOP=1", url]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:
        print(f"{statements}; SELECT 'done';", file=psql.stdin, flush=True)
        assert "done\n" in psql.stdout
        yield


def messages(server, part=""):
    """Those of the store and the server, but not of requests, that hold `part`."""
    entries = map(json.loads, server.log().split("\n")[:-1])
    return [entry["message"] for entry in entries if part in entry["message"]]


def await_readiness(server, status):
    wait_until(lambda: ask(server, "GET", "/readyz").status == status)


def run_command(*arguments, env=None):
    """Runs tensord to its end."""
    options = {"capture_output": True, "text": True, "env": os.environ | (env or {})}
    done = subprocess.run([BINARY, *arguments], timeout=PATIENCE, check=False, **options)
    assert "Sanitizer" not in done.stderr, done.stderr
    return done


def refusal_to_start(*arguments, env=None):
    """What tensord says as it gives up."""
    done = run_command("--port", "0", *arguments, env=env)
    assert done.returncode in (1, 2), done
    return done.stdout + done.stderr


class RoundRobin:
    """A client that sends each request to the next server, on a connection of its own."""

    def __init__(self, *servers):
        self._servers = itertools.cycle(servers)

    def request(self, *request, **options):
        with closing(next(self._servers).client()) as client:
            return client.request(*request, **options)


def ask(server, *request, **options):
    return RoundRobin(server).request(*request, **options)


def new_session(*servers, **settings):
    client = RoundRobin(*servers)
    return Session(client, client.request("POST", "/v1/sessions", settings).ok().json()["name"])


def through(session, *servers):
    """The same session, reached through these."""
    return Session(RoundRobin(*servers), session.name)


def row_of(session):
    """An SQL condition on tensord_sessions."""
    return f"position('{session.name}'::bytea IN name) > 0"


def keyed(key):
    return {"Idempotency-Key": key}


def increment(server, session, key=None):
    """The reply to adding 1 to `x`."""
    body = {"input": "x", "other": 1}
    return ask(server, "POST", f"{session.path}/ops/add_", body, keyed(key) if key else None)


def in_session(session):
    """An SQL condition on a table with a column `session`."""
    return f"session = (SELECT id FROM tensord_sessions WHERE {row_of(session)})"


def patch(session, name="x", amount=1, count=7000):
    """Adds to the first elements of a vector. Two of these make a checkpoint of BLOB due."""
    steps = [step("arange", "places", end=count)]
    session.run([*steps, step("index_add_", input=name, dim=0, index="places", source=amount)])


def patched(array, amount=1, count=7000):
    return array + amount * (np.arange(len(array)) < count)


def patches_of(sql, session):
    """How many rows of patches its tensors have."""
    maps = f"SELECT id FROM tensord_blobs WHERE {in_session(session)}"
    return int(sql(f"SELECT count(*) FROM tensord_parts WHERE number > 0 AND map IN ({maps})"))


def cause_checkpoint(sql, session):
    """Folds all the patches of `x`, which is of BLOB's size. Its elements stay as they are."""
    patch(session, amount=0, count=BLOB.size // 7)
    wait_until(lambda: patches_of(sql, session) == 0)


def metric(server, series):
    """The sum of the series that begin so, after `tensord_`."""
    lines = ask(server, "GET", "/metrics").ok().body.decode().splitlines()
    values = [float(line.split()[-1]) for line in lines if line.startswith(f"tensord_{series}")]
    assert values, series
    return sum(values)


def checkpoints(server):
    return metric(server, 'store_operations_total{operation="checkpoint",result="ok"}')


def blob_bytes_read(server):
    return metric(server, 'store_blob_bytes_total{direction="read"}')


def await_row_lock(sql):
    """Until some replica holds a session's row."""
    holders = (
        "SELECT count(*) FROM pg_stat_activity JOIN pg_locks USING (pid)"
        " WHERE datname = current_database() AND relation = 'tensord_sessions'::regclass"
        " AND mode = 'RowShareLock' AND backend_xid IS NOT NULL"
    )
    wait_until(lambda: sql(holders) != "0")
