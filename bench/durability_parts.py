"""What the durability suite's parts share. Each yields rows of (measurement, target, result)."""

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.durability_servers import CLIENTS, Syncs, Tensord
from bench.service import Array, Service
from bench.timing import Action, medians

Rows = Iterator[tuple[str, str, str]]

MIB = 1 << 20
COLUMNS = 16
ROW_BYTES = COLUMNS * 4
TABLE = "/v1/sessions/table"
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

    def fold_patches(self) -> None:
        """A rename does at once what a checkpoint would do later."""
        with self._server.client() as client:
            call(client, TABLE, "rename", input="table", to="folded")
            call(client, TABLE, "rename", input="folded", to="table")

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

    def write_plainly(self, array: Array) -> None:
        """What storing the bytes costs without tensord: one put to S3, or a write and a sync."""
        if self.server.put_object:
            self.server.put_object(array.data.cast("B"))
        else:
            write_and_sync(self.folder / f"plain-{time.monotonic_ns()}", array)

    def remove_plain_files(self) -> None:
        for file in self.folder.glob("plain-*"):
            file.unlink()

    def recovery(self, seconds: float) -> str:
        allowed = 2 * self.seconds_to_read_table + RECOVERY_ALLOWANCE_SECONDS
        return f"{seconds / allowed:.2f} ({seconds:.2f} / {allowed:.2f} s)"
