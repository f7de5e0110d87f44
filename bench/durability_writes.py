"""What durable writes cost."""

import math
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.durability_parts import (
    MIB,
    ROW_BYTES,
    TABLE,
    Rows,
    Run,
    call,
    durable_and_scratch,
    ones,
    seconds_of,
    size_of,
    upload,
)
from bench.durability_servers import CLIENTS, redis_port, redis_rate
from bench.service import Array, Service
from bench.timing import medians

SYNC_MS = 2


def beside_plain_write(durable: float, scratch: float, plain: float) -> str:
    return f"{durable / (scratch + plain):.2f} ({durable:.0f} / ({scratch:.0f} + {plain:.0f}) ms)"


def stored_result(run: Run) -> Rows:
    x = ones(run.scaled(256) * MIB)
    with run.server.client() as client, durable_and_scratch(client) as (durable, scratch):

        def double(session: str) -> None:
            call(client, session, "mul", input="x", other=2, out="y")

        for session in (durable, scratch):
            upload(client, session, "x", x)
            double(session)
            double(session)  # from here on, the result's buffer comes from the pool
        sides = {
            "durable": lambda: double(durable),
            "scratch": lambda: double(scratch),
            "plain": lambda: run.write_plainly(x),
        }
        result = beside_plain_write(*medians(sides, run.repeats).values())
    run.remove_plain_files()
    yield f"storing `x * 2` of {size_of(x)}: durable / (scratch + a plain write)", "", result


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
    with run.server.client() as client, durable_and_scratch(client) as (durable, scratch):
        for _ in range(2):  # to fill the pool of buffers
            upload(client, scratch, "x", x)
        sides = {
            "durable": lambda: upload(client, durable, "x", x),
            "scratch": lambda: upload(client, scratch, "x", x),
            "plain": lambda: run.write_plainly(x),
        }
        yield (
            f"uploading {size_of(x)}: durable / (scratch + a plain write)",
            "≤ 1.5, with files or S3",
            beside_plain_write(*medians(sides, run.repeats).values()),
        )
        yield from commits_meanwhile(run, client, durable, x)
    run.remove_plain_files()


def bytes_written(client: Service) -> float:
    metrics = client.request("GET", "/metrics").decode()
    return float(re.findall(r'direction="written"} (\S+)', metrics)[0])


def checkpoint(run: Run) -> Rows:
    table, count = run.table, run.scaled(100)
    with run.server.client() as client:
        before = bytes_written(client)
        for row in np.random.default_rng(0).integers(0, table.rows, count).tolist():
            call(client, TABLE, "index_add_", input="table", dim=0, index=[row], source=1)
        table.acknowledged += count
        table.fold_patches()
        written = bytes_written(client) - before
    yield (
        f"folding {count} row updates of {table.size}: bytes written / the table",
        "< 0.1",
        f"{written / (table.rows * ROW_BYTES):.3f} ({written / MIB:.0f} MiB)",
    )


def write_rate(run: Run) -> Rows:
    ours, theirs = [], []
    with redis_port(run.folder) as port:
        for _ in range(3):
            ours.append(run.table.add_for(run.scaled(3)))
            theirs.append(redis_rate(port, run.table.rows, run.scaled(100_000)))
    rate, peer = statistics.median(ours), statistics.median(theirs)
    name = f"{CLIENTS} clients: `index_add_` on {run.table.size} / Redis's `INCRBYFLOAT`"
    yield name, "≥ 0.8, with SQLite", f"{rate / peer:.2f} ({rate:,.0f} / {peer:,.0f} a second)"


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


PARTS: dict[str, Callable[[Run], Rows]] = {
    "result": stored_result,
    "upload": uploads,
    "checkpoint": checkpoint,
    "rate": write_rate,
    "syncs": writes_per_sync,
    "recover-writes": recovery_from_writes,
}
