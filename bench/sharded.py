"""Sharded tensors on a local cluster, against the same Dask code on NumPy chunks in memory."""

import csv
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from threading import Thread
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client as Scheduler
from threadpoolctl import threadpool_limits

import tensord.dask
from bench.pages import untuned_environment
from bench.report import Report, machine
from bench.timing import BURST_MS, medians, milliseconds_of, warmed_up
from tensord import Client

LOCAL_CLUSTER = Path(__file__).parents[1] / "deploy/local-cluster"
PORT = 18_580  # and the next four
ROWS, COLUMNS = 700_001, 384
SHARD_SIZES, PEER_CHUNK_SIZES = ("128MiB", "512MiB"), ("128MiB", "16MiB")

Job = Callable[[Any], Any]

_rng = np.random.default_rng(0)
QUERIES = _rng.standard_normal((COLUMNS, 16), np.float32)
CENTRES = _rng.standard_normal((32, COLUMNS), np.float32)


def k_means_step(x: Any) -> Any:
    nearest = (np.square(CENTRES).sum(1) - 2 * (x @ CENTRES.T)).argmin(1)
    members = (nearest[:, None] == np.arange(len(CENTRES))).astype(np.float32)
    return (members.T @ x) / members.sum(0)[:, None]


TARGETED: dict[str, Job] = {
    "reduction: `x.mean(0)`": lambda x: x.mean(0),
    "fused chain: `np.tanh(x * x * 0.5 + x).sum(0)`": lambda x: np.tanh(x * x * 0.5 + x).sum(0),
    "search: `argtopk(x @ q, 10)`": lambda x: da.argtopk(x @ QUERIES[:, 0], 10),
}
OTHERS: dict[str, Job] = {
    "`x.std(0)`": lambda x: x.std(0),
    "`x.max()`": lambda x: x.max(),
    "16 queries at once": lambda x: da.argtopk(x @ QUERIES, 10, axis=0),
    "`x.T @ x`": lambda x: x.T @ x,
    "k-means step, 32 centres": k_means_step,
    "`x[:1000].sum()`": lambda x: x[:1000].sum(),
}


def bytes_through_balancer() -> int:
    """Both ways, and with headers."""
    connection = HTTPConnection("127.0.0.1", PORT + 1)
    connection.request("GET", "/stats;csv")
    rows = csv.DictReader(connection.getresponse().read().decode().splitlines())
    front = next(row for row in rows if row["# pxname"] == "api")
    return int(front["bin"]) + int(front["bout"])


@contextmanager
def cluster(binary: Path, **settings: str) -> Iterator[Client]:
    command = list(map(str, [LOCAL_CLUSTER, PORT, binary]))
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=untuned_environment() | settings
    ) as ran:
        try:
            assert ran.stderr
            if not any("The cluster is at" in line for line in ran.stderr):
                raise RuntimeError(f"the cluster did not start; are the ports from {PORT} free?")
            Thread(target=ran.stderr.read, daemon=True).start()
            time.sleep(3)  # until the balancer has seen every replica
            with Client(f"http://127.0.0.1:{PORT}") as client:
                yield client
        finally:
            ran.terminate()


def compare(
    report: Report, name: str, job: Job, sharded: list[Any], local: list[Any], repeats: int
) -> list[float]:
    """How many times faster each sharded array is than the faster local one, graph included."""
    sides = {x.name: partial(lambda x: job(x).compute(), x) for x in (*sharded, *local)}
    expected, moved = sides[local[0].name](), 0.0
    # Rounding gives a few rows of the k-means step another centre, which is as near.
    tolerance = 0 if expected.dtype.kind == "i" else 3e-2 if job is k_means_step else 1e-3
    for x in sharded:
        before = bytes_through_balancer()
        result = sides[x.name]()
        moved = max(moved, (bytes_through_balancer() - before) / x.nbytes)
        np.testing.assert_allclose(result, expected, tolerance, tolerance * np.abs(expected).mean())
    for side in sides.values():
        warmed_up(side)
    times = list(medians(sides, repeats, BURST_MS).values())
    ratios = [min(times[len(sharded) :]) / ms for ms in times[: len(sharded)]]
    shown = " and ".join(f"{ratio:.2f}" for ratio in ratios)
    report.row(name, *(f"{ms:.1f}" for ms in times), shown, f"{moved:.3%}")
    return ratios


def cpu_ms_for_each_shard(x: Any, job: Job) -> float:
    """Of this process alone."""
    job(x).compute()
    before = time.process_time()
    job(x).compute()
    return float((time.process_time() - before) * 1000 / x.npartitions)


def report_limits(report: Report, binary: Path, x: Any) -> None:
    """The rates from which docs/dask.md works out how far this scales."""
    mean, _, search = TARGETED.values()
    report.table("cost", "result")
    with cluster(binary, TENSORD_MAX_MEMORY=str(x.nbytes // 9)) as client:
        ms = milliseconds_of(lambda: tensord.dask.store(client, "x", x, chunks=("8MiB", -1)))
        report.row("storing from NumPy, into PostgreSQL", f"{x.nbytes / ms / 1e6:.2f} GB/s")
        large = tensord.dask.open(client, "x")
        ms = medians({"mean": mean(large).compute}, 3)["mean"]
        report.row(
            "`x.mean(0)`, at 3 times the replicas' memory", f"{x.nbytes / ms / 1e6:.2f} GB/s"
        )

        many = tensord.dask.store(client, "many", x[:20_000], chunks=(20, -1))

        def costs() -> str:
            return " and ".join(f"{cpu_ms_for_each_shard(many, j):.1f}" for j in (mean, search))

        report.row("Python's CPU time for a shard of the mean and of the search", f"{costs()} ms")
        with Scheduler(n_workers=2, dashboard_address=None):
            report.row("the same, of `distributed`'s client and scheduler", f"{costs()} ms")


def run(report: Report, binary: Path, only: str, repeats: int) -> None:
    x = _rng.standard_normal((ROWS, COLUMNS), np.float32)
    local = [da.from_array(x, (size, -1), name=False).persist() for size in PEER_CHUNK_SIZES]
    # Dask's advice: its threads use the cores, so each product should use one.
    with cluster(binary) as client, threadpool_limits(1):
        sharded = [tensord.dask.store(client, size, x, chunks=(size, -1)) for size in SHARD_SIZES]
        report.text(
            f"Dask {version('dask')} and NumPy {np.__version__} on {machine()}; medians of "
            f"{repeats} bursts, in ms. `x` is {ROWS:,} x {COLUMNS} float32."
        )
        ours = (f"shards of {size}" for size in SHARD_SIZES)
        peers = (f"NumPy chunks of {size}" for size in PEER_CHUNK_SIZES)
        report.table("job", *ours, *peers, "times faster", "bytes through Python")
        ratios = {
            name: compare(report, name, job, sharded, local, repeats)
            for name, job in (TARGETED | OTHERS).items()
            if re.search(only, name)
        }
    if TARGETED.keys() <= ratios.keys():
        default, large = map(geometric_mean, zip(*map(ratios.__getitem__, TARGETED), strict=True))
        report.text(
            f"Geometric mean of the first three: **{default:.2f}** with shards of the default "
            f"size, and {large:.2f} with the larger. The targets are 2, and 1% of the bytes."
        )
    if re.search(only, "costs"):
        report_limits(report, binary, x)
