"""What reads of durable tensors cost: after a restart, beyond memory, and beside writes."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from bench.durability_parts import (
    COLUMNS,
    MIB,
    ROW_BYTES,
    TABLE,
    Rows,
    Run,
    call,
    ones,
    seconds_of,
    upload,
    write_and_sync,
)
from bench.service import Service
from bench.timing import medians

MOST_STEPS = 256


def read(client: Service, session: str, name: str, query: str = "") -> None:
    client.request("GET", f"{session}/tensors/{name}?format=raw{query}")


def first_read(run: Run) -> Rows:
    """Each read is the first of its session. Another has already warmed the connections."""
    sessions = {name: f"/v1/sessions/{name}" for name in ("warm", "empty", "large", "sliced")}
    size = run.scaled(4096)
    with run.server.client() as client:
        for session in sessions.values():
            client.request("PUT", session)
            upload(client, session, "small", ones(ROW_BYTES))
        shape = [size * MIB // ROW_BYTES, COLUMNS]
        for name in ("large", "sliced"):
            call(client, sessions[name], "ones", shape=shape, dtype="float32", out="x")
    times: dict[str, list[float]] = {name: [] for name in sessions}
    for _ in range(3 * run.repeats):
        run.server.restart()
        with run.server.client() as client:
            for name, session in sessions.items():
                what = ("x", "&slice=-1") if name == "sliced" else ("small", "")
                times[name].append(seconds_of(partial(read, client, session, *what)))
    with run.server.client() as client:
        for session in sessions.values():
            client.request("DELETE", session)
    _, empty, large, sliced = (1000 * statistics.median(each) for each in times.values())
    yield (
        f"after a restart, reading a small tensor: beside {size:,} MiB / alone",
        "≤ 2",
        f"{large / empty:.2f} ({large:.2f} / {empty:.2f} ms)",
    )
    yield (
        f"the same, reading a row of the {size:,} MiB / a small tensor alone",
        "",
        f"{sliced / empty:.2f} ({sliced:.2f} / {empty:.2f} ms)",
    )


def read_file(path: Path, buffer: bytearray) -> None:
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def streamed_sum(run: Run) -> Rows:
    table, path, buffer = run.table, run.folder / "plain-table", bytearray(MIB)
    table.fold_patches()
    write_and_sync(path, ones(table.rows * ROW_BYTES))
    run.server.restart("--max-memory", str(table.rows * ROW_BYTES // 4))
    with run.server.client() as client:
        sides = {
            "plain": lambda: read_file(path, buffer),
            "sum": lambda: call(client, TABLE, "sum", input="table"),
        }
        plain, streamed = medians(sides, run.repeats).values()
    path.unlink()
    run.server.restart()
    yield (
        f"a plain read of {table.size} / its `sum` in a quarter of the memory",
        "≥ 0.8, with files",
        f"{plain / streamed:.2f} ({plain:.0f} / {streamed:.0f} ms)",
    )


def reads_beside_writes(run: Run) -> Rows:
    """Each write is a chain of in-place ops that is long enough to take a second."""
    session, reads = "/v1/sessions/busy", []
    writes: list[float] = []
    with run.server.client() as writer, run.server.client() as reader:
        writer.request("PUT", session)
        upload(writer, session, "small", ones(ROW_BYTES))
        upload(writer, session, "x", ones(run.scaled(512) * MIB))

        def seconds_to_write(steps: int) -> float:
            body = json.dumps({"steps": [{"op": "tanh_", "input": "x"}] * steps}).encode()
            return seconds_of(lambda: writer.request("POST", f"{session}/run", body))

        steps = 1
        while steps < MOST_STEPS and min(map(seconds_to_write, [steps] * 2)) < run.scale:
            steps *= 2

        def write() -> None:
            writes.extend(seconds_to_write(steps) for _ in range(run.repeats))

        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(write)
            while not writing.done():
                reads.append(seconds_of(lambda: read(reader, session, "small")))
                time.sleep(0.002)  # else the reads in a quiet moment would outnumber the slow ones
        writing.result()
        writer.request("DELETE", session)
    yield (
        "small reads beside long writes to another tensor: p99",
        "< 10 ms",
        f"{1000 * np.quantile(reads, 0.99):.1f} ms (writes of {statistics.median(writes):.1f} s)",
    )


PARTS: dict[str, Callable[[Run], Rows]] = {
    "first-read": first_read,
    "sum": streamed_sum,
    "reads": reads_beside_writes,
}
