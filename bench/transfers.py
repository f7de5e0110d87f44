"""Measures a 1 GiB put and get through the Python and JavaScript clients, against curl."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

import tensord
from bench.native import output_of
from bench.pages import untuned_environment
from bench.report import Report, machine
from bench.service import running

# Performs the named action, and returns its milliseconds.
Side = Callable[[str], float]

ELEMENTS = 1 << 28
SESSION = "transfers"

# (action, description, target, the action of curl that it is compared with)
ROWS = [
    ("put", "a put / curl's", "≤ 1.5", "upload"),
    ("get", "a get / curl's to `/dev/null`", "≤ 1.5", "discard"),
    ("get", "the same / curl's to a new file in memory", "", "save"),
    ("result", "an op's result / curl's get to `/dev/null`", "", "discard"),
    ("operand", "an op's operand, copied at the call / curl's put", "", "upload"),
    ("small", "a put or a get of 256 floats", "", None),
]


def curl_side(url: str, file: Path) -> Side:
    tensor, saved = f"{url}/v1/sessions/{SESSION}/tensors/x", file.with_name("saved")
    raw = ["-H", "Content-Type: application/octet-stream"]
    arguments: dict[str, list[object]] = {
        "upload": [os.devnull, *raw, "-T", file, f"{tensor}?dtype=float32&shape={ELEMENTS}"],
        "discard": [os.devnull, f"{tensor}?format=raw"],
        "save": [saved, f"{tensor}?format=raw"],
    }

    def perform(action: str) -> float:
        seconds = output_of("curl", "-sSf", "-w", "%{time_total}", "-o", *arguments[action])
        saved.unlink(missing_ok=True)
        return float(seconds) * 1000

    return perform


@contextmanager
def client_side(command: list[str], env: Mapping[str, str]) -> Iterator[Side]:
    """The client has a process of its own, without the peers' settings of `malloc`."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, env={**untuned_environment(), **env}
    ) as client:

        def perform(action: str) -> float:
            assert client.stdin and client.stdout
            print(action, file=client.stdin, flush=True)
            return float(client.stdout.readline())

        yield perform


def medians(turns: Mapping[str, Callable[[], float]], repeats: int) -> dict[str, float]:
    """Times the turns in rotation, each after a run that is not counted.

    A virtual machine may hand idle memory back to its host, and then pays up to a second to touch
    1 GiB again. Without that run, a turn's time would depend on what the turn before it freed.
    """
    samples: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(repeats):
        for name, turn in turns.items():
            turn()
            samples[name].append(turn())
    return {name: statistics.median(times) for name, times in samples.items()}


def compare(
    report: Report, curl: Side, clients: Mapping[str, Side], only: str, repeats: int
) -> None:
    report.table("measurement", "target", *clients, align="---")
    for action in filter(re.compile(only).search, dict.fromkeys(row[0] for row in ROWS)):
        rows = [row[1:] for row in ROWS if row[0] == action]
        turns = {rival: partial(curl, rival) for *_, rival in rows if rival}
        turns |= {name: partial(side, action) for name, side in clients.items()}
        ms = medians(turns, repeats)
        for description, target, rival in rows:
            cells = [
                f"{ms[name] / ms[rival]:.2f} ({ms[name]:,.0f} / {ms[rival]:,.0f} ms)"
                if rival
                else f"{ms[name]:,.0f} µs"  # a thousand calls' milliseconds
                for name in clients
            ]
            report.row(description, target, *cells)


def run(report: Report, binary: Path, only: str, repeats: int) -> None:
    version = output_of("node", "--version").strip()
    report.text(f"On {machine()}, which the clients share; 1 GiB of float32; Node {version}.")
    array = np.random.default_rng(0).random(ELEMENTS, np.float32)
    with ExitStack() as stack:
        url = "http://{}:{}".format(*stack.enter_context(running(binary)).address)
        file = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))) / "x"
        array.tofile(file)
        session = stack.enter_context(tensord.Client(url)).session(SESSION, durable=False)
        session.put("x", array)
        huge_pages = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
        arguments = [url, SESSION, str(file)]
        python = [sys.executable, "-m", "bench.transfers_client", *arguments]
        node = ["node", "--expose-gc", str(Path(__file__).with_suffix(".mjs")), *arguments]
        clients = {
            "Python": stack.enter_context(client_side(python, {})),
            "Node": stack.enter_context(client_side(node, {})),
            "Node with huge pages": stack.enter_context(client_side(node, huge_pages)),
        }
        compare(report, curl_side(url, file), clients, only, repeats)
