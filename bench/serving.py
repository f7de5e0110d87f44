"""Measures the server apart from its kernels: small requests, transfers, JSON and idling."""

import http.client
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from bench.native import compiled, output_of
from bench.report import Report, machine
from bench.service import SESSION, Service, running, serving
from bench.timing import Action, cpu_seconds, medians, milliseconds_of

# (measurement, target, result)
Rows = Iterator[tuple[str, str, str]]

CPUS = len(os.sched_getaffinity(0))
SMALL = "/v1/sessions/small"
SUM = b'{"input":"x"}'
WRK_SCRIPT = """
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", '{body}', "application/json"
function done(run, latency)
    local e = run.errors
    local errors = e.connect + e.read + e.write + e.status + e.timeout
    print("totals", run.requests, run.duration, latency:percentile(99), errors)
end
"""


class Load(NamedTuple):
    rate: float
    p99_ms: float


def under_load(server: Service, path: str, body: bytes, connections: int, seconds: int) -> Load:
    host, port = server.address
    with tempfile.NamedTemporaryFile("w") as script:
        print(WRK_SCRIPT.format(body=body.decode()), file=script, flush=True)
        url = f"http://{host}:{port}{path}"
        text = output_of("wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", script.name, url)
    count, microseconds, p99, errors = map(int, text.partition("totals")[2].split())
    if errors or not count:
        raise RuntimeError(f"requests failed:\n{text}")
    return Load(count / microseconds * 1e6, p99 / 1000)


def small_requests(server: Service, seconds: int) -> Load:
    return under_load(server, f"{SMALL}/ops/sum", SUM, 32, seconds)


def store_small(service: Service) -> None:
    service.request("PUT", SMALL)
    service.request("PUT", f"{SMALL}/tensors/x?dtype=float32", str(list(range(256))).encode())


def first_reply(server: Service, path: str, body: bytes) -> Any:
    """Retries, since Uvicorn logs its port before its workers listen."""
    for _ in range(600):
        try:
            with closing(http.client.HTTPConnection(*server.address)) as connection:
                connection.request("POST", path, body, {"Content-Type": "application/json"})
                return json.load(connection.getresponse())
        except ConnectionRefusedError:
            time.sleep(0.05)
    raise RuntimeError("the server never answered")


def check_small(server: Service) -> None:
    reply = first_reply(server, f"{SMALL}/ops/sum", SUM)
    assert reply == {"dtype": "float32", "shape": [], "data": sum(range(256))}, reply


def behind_uvicorn(app: str) -> AbstractContextManager[Service]:
    """Serves an application with a process for each CPU."""
    uvicorn = [sys.executable, "-m", "uvicorn", app, "--port", 0, "--no-access-log"]
    return serving(*uvicorn, "--app-dir", Path(__file__).parents[1], "--workers", CPUS)


def request_rate(binary: Path, repeats: int) -> Rows:
    with (
        running(binary) as service,
        behind_uvicorn("bench.fastapi_server:app") as fastapi,
        compiled("bare_server.c", "-lmicrohttpd") as program,
        serving(program, CPUS) as bare,
    ):
        store_small(service)
        check_small(service)
        check_small(fastapi)
        servers = [service, fastapi, bare]
        rounds = [[small_requests(server, 2).rate for server in servers] for _ in range(repeats)]
    ours, theirs, most = map(statistics.median, zip(*rounds, strict=True))
    name = "`sum` of 256 stored floats, 32 connections: tensord / FastAPI"
    yield name, "≥ 7", f"{ours / theirs:.1f} ({ours:,.0f} / {theirs:,.0f} a second)"
    yield "the same / a bare handler", "", f"{ours / most:.2f} ({ours:,.0f} / {most:,.0f} a second)"


def latency_under_load(binary: Path, repeats: int) -> Rows:
    def product(side: int) -> float:
        service.post("ops/rand", {"shape": [side, side], "dtype": "float32", "out": "a"})
        body = {"input": "a", "other": "a", "out": "b"}
        return milliseconds_of(lambda: service.post("ops/matmul", body)) / 1000

    with running(binary) as service, service.session(), ThreadPoolExecutor(1) as pool:
        store_small(service)
        side = round(2048 / product(2048) ** (1 / 3))
        seconds = product(side)
        load = pool.submit(small_requests, service, 2 * repeats)
        while not load.done():
            product(side)
    name = f"their p99 while another session runs ops of {seconds:.1f} s back to back"
    yield name, "< 10 ms", f"{load.result().p99_ms:.1f} ms, at {load.result().rate:,.0f} a second"


def transfers(binary: Path, repeats: int) -> Rows:
    array = np.random.default_rng(0).random(64 << 20, np.float32)
    received = np.empty_like(array)
    path = f"{SESSION}/tensors/x"
    with (
        running(binary) as service,
        service.session(),
        compiled("bare_server.c", "-lmicrohttpd") as program,
        serving(program, CPUS) as bare,
    ):
        moves: dict[str, Callable[[Service], object]] = {
            "upload": lambda server: server.put("x", array),
            "download": lambda server: server.read_into(f"{path}?format=raw", received.data),
        }
        for name, move in moves.items():
            for server in (service, service, bare):  # the pool then holds a spare buffer
                received.fill(0)
                move(server)
                assert name == "upload" or np.array_equal(received, array)
            sides = {"ours": partial(move, service), "bare": partial(move, bare)}
            ours, most = (array.nbytes / ms / 1e6 for ms in medians(sides, 3 * repeats).values())
            result = f"{ours / most:.2f} ({ours:.1f} / {most:.1f} GB/s)"
            yield f"a 256 MiB {name} / a bare handler's", "≥ 0.8", result


def json_of(service: Service, dtype: str, repeats: int) -> Rows:
    array = np.random.default_rng(0).standard_normal(1_000_000).astype(dtype)
    text = orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY)
    path = f"{SESSION}/tensors/x"
    received = bytearray(2 * len(text))
    sides: dict[str, Action] = {
        "in": lambda: service.request("PUT", f"{path}?dtype={dtype}", text),
        "loads": lambda: np.array(orjson.loads(text), dtype),
        "out": lambda: service.read_into(path, memoryview(received)),
        "dumps": lambda: orjson.dumps(array, option=orjson.OPT_SERIALIZE_NUMPY),
    }
    ms = medians(sides, 3 * repeats)
    assert np.array_equal(service.get("x"), array)
    assert np.array_equal(np.array(orjson.loads(received.rstrip(b"\0"))["data"], dtype), array)
    for ours, theirs, target in [("in", "loads", "≥ 3"), ("out", "dumps", "≥ 1")]:
        result = f"{ms[theirs] / ms[ours]:.1f} ({ms[theirs]:.0f} / {ms[ours]:.0f} ms)"
        yield f"a million {dtype}, JSON {ours}: orjson's time / tensord's", target, result


def json_speed(binary: Path, repeats: int) -> Rows:
    with running(binary) as service, service.session():
        for dtype in ("float32", "float64"):
            yield from json_of(service, dtype, repeats)


def idleness(binary: Path, repeats: int) -> Rows:
    starts = []
    for _ in range(3 * repeats):
        start = time.perf_counter()
        with running(binary) as service:
            service.request("GET", "/readyz")
            starts.append((time.perf_counter() - start) * 1000)
    yield (
        "from launch to `/readyz`, making its store",
        "< 100 ms",
        f"{statistics.median(starts):.0f} ms",
    )

    with running(binary) as service:
        time.sleep(3)
        before = cpu_seconds(service.pid)
        time.sleep(2 * repeats)
        share = (cpu_seconds(service.pid) - before) / (2 * repeats)
        yield "CPU when idle", "none", f"{share:.3%} of one core"
        yield "memory when idle", "< 30 MiB", f"{service.peak_memory() / 2**20:.0f} MiB"


PARTS = {
    "rate": request_rate,
    "latency": latency_under_load,
    "transfers": transfers,
    "json": json_speed,
    "idle": idleness,
}


def run(report: Report, binary: Path, only: str, repeats: int) -> None:
    report.text(f"On {machine()}, which the clients share; orjson {orjson.__version__}.")
    report.table("measurement", "target", "result", align="---")
    for name, part in PARTS.items():
        for row in part(binary, repeats) if re.search(only, name) else []:
            report.row(*row)
