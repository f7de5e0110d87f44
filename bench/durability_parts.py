"""The measurements of the durability suite. Each yields rows of (measurement, target, result)."""

import json
import math
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.durability_servers import CLIENTS, Syncs, Tensord, redis_port, redis_rate
from bench.service import Array, Service
from bench.timing import Action, medians

Rows = Iterator[tuple[str, str, str]]

MIB = 1 << 20
COLUMNS = 16
ROW_BYTES = COLUMNS * 4
TABLE = "/v1/sessions/table"
SYNC_MS = 2
RECOVERY_ALLOWANCE_SECONDS = 5


def ones(size: int) -> Array:
    return np.ones((size // ROW_BYTES, COLUMNS), np.float32)


def size_of(array: Array) -> str:
    return f"{array.nbytes / MIB:,.0f} MiB"


def upload(client: Service, session: str, name: str, array: Array) -> None:
    query = f"dtype=float32&shape={len(array)},{COLUMNS}"
    client.request("PUT", f"{session}/tensors/{name}?{query}", array.data.cast("B"))


def call(client: Service, session: str, op: str, **params: object) -> None:
    client.request("POST", f"{session}/ops/{op}", json.dumps(params).encode())


def write_and_sync(path: Path, array: Array) -> None:
    with path.open("xb") as file:
        file.write(array.data)
        file.flush()
        os.fsync(file.fileno())


def seconds_of(action: Action) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


@contextmanager
def durable_and_scratch(client: Service) -> Iterator[tuple[str, str]]:
    durable, scratch = "/v1/sessions/durable", "/v1/sessions/scratch"
    client.request("PUT", durable)
    client.request("PUT", scratch, b'{"durable": false}')
    yield durable, scratch
    client.request("DELETE", durable)
    client.request("DELETE", scratch)


class Table:
    """A durable table, uploaded as ones, and what has been added to it."""

    def __init__(self, server: Tensord, array: Array) -> None:
        self._server = server
        self.rows = len(array)
        self.size = size_of(array)
        self.acknowledged = 0
        self.unanswered = 0  # an upper bound on the writes that got no reply
        with server.client() as client:
            client.request("PUT", TABLE)
            upload(client, TABLE, "table", array)

    def add_for(self, seconds: int) -> float:
        """Adds to random rows for `seconds`, and returns the writes per second."""
        count, elapsed = self._server.add_to_rows(TABLE, self.rows, seconds)
        self.acknowledged += count
        self.unanswered += CLIENTS
        return count / elapsed

    def read(self, part: str) -> Array:
        with self._server.client() as client:
            reply = client.request("GET", f"{TABLE}/tensors/table?format=raw&slice={part}")
        return np.frombuffer(reply, np.float32)

    def seconds_to_recover(self) -> float:
        """Kills the server, and times a new one from its start to its first answered read."""
        self._server.close()
        return seconds_of(self._server.start) + seconds_of(lambda: self.read("-1"))


@dataclass
class Run:
    """One run of the suite. Its parts share one table, so their writes to it accumulate."""

    server: Tensord
    syncs: Syncs
    folder: Path
    scale: float
    repeats: int

    def scaled(self, amount: int) -> int:
        return math.ceil(amount * self.scale)

    @cached_property
    def table(self) -> Table:
        return Table(self.server, ones(self.scaled(1024) * MIB))

    @cached_property
    def seconds_to_read_table(self) -> float:
        """The time to read the table into new memory from a plain file that was just written."""
        path = self.folder / "plain-table"
        write_and_sync(path, ones(self.table.rows * ROW_BYTES))
        seconds = medians({"read": lambda: np.fromfile(path, np.float32)}, 3)["read"] / 1000
        path.unlink()
        return seconds

    def recovery(self, seconds: float) -> str:
        allowed = 2 * self.seconds_to_read_table + RECOVERY_ALLOWANCE_SECONDS
        return f"{seconds / allowed:.2f} ({seconds:.2f} / {allowed:.2f} s)"


def stored_result(run: Run) -> Rows:
    x = ones(run.scaled(256) * MIB)
    with run.server.client() as client, durable_and_scratch(client) as (durable, scratch):

        def double(session: str) -> None:
            call(client, session, "mul", input="x", other=2, out="y")

        for session in (durable, scratch):
            upload(client, session, "x", x)
            double(session)
            double(session)  # from here on, the result's buffer comes from the pool
        sides = {"durable": lambda: double(durable), "scratch": lambda: double(scratch)}
        ms = medians(sides, run.repeats * 3)
    result = f"{ms['durable'] / ms['scratch']:.2f} ({ms['durable']:.1f} / {ms['scratch']:.1f} ms)"
    yield f"storing `x * 2` of {size_of(x)}: durable / scratch", "≤ 1.25", result


def commit_times(client: Service, session: str, go_on: Callable[[], bool]) -> list[float]:
    times: list[float] = []
    while go_on() or not times:
        times.append(seconds_of(lambda: call(client, session, "add_", input="small", other=1)))
    return times


def commits_meanwhile(run: Run, client: Service, session: str, x: Array) -> Rows:
    upload(client, session, "small", ones(ROW_BYTES))
    until = time.monotonic() + run.scale
    alone = commit_times(client, session, lambda: time.monotonic() < until)
    with run.server.client() as other, ThreadPoolExecutor(1) as pool:
        uploading = pool.submit(seconds_of, lambda: upload(other, session, "x", x))
        during = commit_times(client, session, lambda: not uploading.done())
    rate, usual = 1 / statistics.mean(during), 1 / statistics.mean(alone)
    result = f"{rate / usual:.2f} ({rate:,.0f} / {usual:,.0f} a second)"
    yield "small commits to the same session: during that upload / alone", "", result
    longest, whole = max(during) * 1000, uploading.result() * 1000
    yield (
        "the longest of them / the upload",
        "",
        f"{longest / whole:.2f} ({longest:.0f} / {whole:.0f} ms)",
    )


def uploads(run: Run) -> Rows:
    x = ones(run.scaled(256) * MIB)
    files = [run.folder / f"plain{number}" for number in range(run.repeats)]
    unused = iter(files)
    with run.server.client() as client, durable_and_scratch(client) as (durable, scratch):
        for _ in range(2):  # to fill the pool of buffers
            upload(client, scratch, "x", x)
        sides = {
            "durable": lambda: upload(client, durable, "x", x),
            "scratch": lambda: upload(client, scratch, "x", x),
            "plain": lambda: write_and_sync(next(unused), x),
        }
        stored, sent, written = medians(sides, run.repeats).values()
        yield (
            f"uploading {size_of(x)}: durable / (scratch + a plain write and sync)",
            "≤ 1.5",
            f"{stored / (sent + written):.2f} ({stored:.0f} / ({sent:.0f} + {written:.0f}) ms)",
        )
        yield from commits_meanwhile(run, client, durable, x)
    for file in files:
        file.unlink()


def reload(run: Run) -> Rows:
    name = f"answering after an upload of {run.table.size} and a kill / allowed"
    yield name, "", run.recovery(run.table.seconds_to_recover())


def write_rate(run: Run) -> Rows:
    ours, theirs = [], []
    with redis_port(run.folder) as port:
        for _ in range(3):
            ours.append(run.table.add_for(run.scaled(3)))
            theirs.append(redis_rate(port, run.table.rows, run.scaled(100_000)))
    rate, peer = statistics.median(ours), statistics.median(theirs)
    name = f"{CLIENTS} clients: `index_add_` on {run.table.size} / Redis's `INCRBYFLOAT`"
    yield name, "≥ 0.5", f"{rate / peer:.2f} ({rate:,.0f} / {peer:,.0f} a second)"


def writes_per_sync(run: Run) -> Rows:
    before = run.table.acknowledged
    with run.syncs.taking(SYNC_MS):
        run.table.add_for(run.scaled(4))
    writes, syncs = run.table.acknowledged - before, run.syncs.count
    if not syncs:
        raise RuntimeError("no sync was seen")
    name = f"those writes / syncs, when a sync takes {SYNC_MS} ms"
    yield name, "≥ 10", f"{writes / syncs:.1f} ({writes:,} / {syncs:,})"


def recovery_from_writes(run: Run) -> Rows:
    table, goal, seconds = run.table, run.scaled(1_000_000), 1
    while table.acknowledged < goal:
        rate = table.add_for(seconds)
        seconds = min(math.ceil((goal - table.acknowledged) / rate), 10)
    recovered = table.seconds_to_recover()
    applied = table.read(":,0").sum(dtype=np.float64) - table.rows
    if not 0 <= applied - table.acknowledged <= table.unanswered:
        raise RuntimeError(
            f"{table.acknowledged} writes were acknowledged, but {applied} are there"
        )
    yield (
        f"answering after {goal:,} such writes and a kill / allowed",
        "≤ 1",
        run.recovery(recovered),
    )


def recovery_from_updates(run: Run) -> Rows:
    count, factor, sample = run.scaled(100), 1 + 2**-7, "::1009"
    expected = run.table.read(sample)
    with run.server.client() as client:
        for _ in range(count):
            call(client, TABLE, "mul_", input="table", other=factor)
            expected = expected * np.float32(factor)
    recovered = run.table.seconds_to_recover()
    np.testing.assert_array_equal(run.table.read(sample), expected)
    name = f"answering after {count} whole-table `mul_`s and a kill / allowed"
    yield name, "≤ 1", run.recovery(recovered)


PARTS: dict[str, Callable[[Run], Rows]] = {
    "result": stored_result,
    "upload": uploads,
    "reload": reload,
    "rate": write_rate,
    "syncs": writes_per_sync,
    "recover-writes": recovery_from_writes,
    "recover-updates": recovery_from_updates,
}
