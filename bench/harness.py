"""Servers, timing and checks for the benchmarks that generate operands on the device."""

import argparse
import json
import signal
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from bench.service import SESSION, Array, Json, Service, serving
from bench.timing import milliseconds_of
from tensord import Client

BINARY = Path(__file__).parents[1] / "build/tensord"
SAMPLES = 4099
CACHE_LINE = 64

Item = TypeVar("Item")
Figures = TypeVar("Figures")


@dataclass(frozen=True)
class Peer:
    """The implementation that tensord is compared with: PyTorch, on a device."""

    description: str
    library: Any
    device: str
    synchronize: Callable[[], object]


def pytorch_on(device: str) -> Peer:
    import torch  # late, so that the tests can run the rest against NumPy

    if device == "cpu":
        return Peer(f"PyTorch {torch.__version__} on the CPU", torch, device, lambda: None)
    description = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    return Peer(description, torch, device, torch.cuda.synchronize)


def serving_on(device: str, binary: Path, *flags: str) -> AbstractContextManager[Service]:
    # A server for the CPU is shown no GPU, since starting one takes time.
    start = (
        ["env", "CUDA_VISIBLE_DEVICES=", binary] if device == "cpu" else [binary, "--require-gpu"]
    )
    return serving(*start, "--port=0", "--store=memory", *flags)


def open_session(service: Service, device: str, path: str = SESSION) -> None:
    service.request("PUT", path, json.dumps({"durable": False, "device": device}).encode())


def measure_each(
    binary: Path,
    items: Iterable[Item],
    measure: Callable[[Item, Service], Figures],
    device: str = "cuda",
) -> Iterator[tuple[Item, Figures | Exception]]:
    """Measures each item. Restarts the server after a failure, since it may have lost its GPU."""
    pending = list(items)
    while pending:
        started = False
        try:
            with serving_on(device, binary) as service:
                started = True
                while pending:
                    yield pending[0], measure(pending[0], service)
                    pending.pop(0)
        except Exception as failure:
            if not started:
                raise
            yield pending.pop(0), failure


def _aligned(array: Array) -> Array:
    """A copy that starts on a cache line, as PyTorch's and JAX's own tensors do."""
    room = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, room.data, -room.ctypes.data % CACHE_LINE)
    copy[...] = array
    return copy


def download(address: tuple[str, int]) -> dict[str, Array]:
    """Copies every tensor of the benchmark's session."""
    with Client("http://{}:{}".format(*address)) as client:
        arrays = client.existing_session(SESSION.rpartition("/")[2]).export()
    return {name: _aligned(array) for name, array in arrays.items()}


def prepare_to_be_cut_short(seconds_a_request: float) -> None:
    """Makes a hung request fail only its case, and SIGTERM exit with the totals printed."""
    socket.setdefaulttimeout(seconds_a_request)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))


def add_side_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=Path, default=BINARY)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="tensord's")
    parser.add_argument("--torch-device", default="cuda", choices=["cuda", "cpu"])


def warm_up(action: Callable[[], object], seconds: float) -> None:
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        action()


def median_ms_over(action: Callable[[], object], seconds: float) -> float:
    """The median time of the calls that fit in `seconds`, at least one, after a warm-up call."""
    action()
    samples = [milliseconds_of(action)]
    warm_up(lambda: samples.append(milliseconds_of(action)), seconds - samples[0] / 1000)
    return statistics.median(samples)


def pick(service: Service, name: str, places: list[int]) -> Array:
    steps: list[Json] = [
        {"op": "take", "input": name, "index": places, "as": "picked"},
        {"op": "cast", "input": "picked", "dtype": "float64", "out": "sample"},
    ]
    service.post("run", {"steps": steps})
    return service.get("sample")


def mismatch(ours_at: Callable[[list[int]], Array], expected: Any, tolerance: float) -> str:
    """Compares a sample of a result that is too big to fetch. Returns "" if it agrees."""
    flat = expected.flatten()
    places = np.linspace(0, len(flat) - 1, min(SAMPLES, len(flat))).astype(np.int64).tolist()
    ours, theirs = ours_at(places), np.array(flat[places].tolist(), np.float64)
    floor = tolerance * np.abs(theirs).mean()
    (wrong,) = np.nonzero(~np.isclose(ours, theirs, rtol=tolerance, atol=floor))
    if len(wrong) == 0:
        return ""
    at = wrong[0]
    return f"{len(wrong)} of {len(places)} differ; {ours[at]} at {places[at]}, not {theirs[at]}"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
