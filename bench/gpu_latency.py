"""Times small ops on the GPU and on the CPU, from request to reply, as a Markdown table."""

import argparse
import statistics
import sys
import time
from pathlib import Path

from bench.harness import BINARY, measure_each, open_session, prepare_to_be_cut_short, print_row
from bench.service import SESSION, Json, Service

OPERANDS: list[Json] = [
    {"op": "rand", "shape": [16, 16], "seed": 1, "out": "x"},
    {"op": "randint", "high": 16, "shape": [4], "seed": 2, "out": "rows"},
]

# Each case is a route and a request body.
CASES: dict[str, tuple[str, Json]] = {
    "add, stored": ("ops/add", {"input": "x", "other": "x", "out": "y"}),
    "add_, in place": ("ops/add_", {"input": "x", "other": 1}),
    "sum, returned": ("ops/sum", {"input": "x"}),
    "neg, sent and returned": ("ops/neg", {"input": [1.5, 2.5, 3.5]}),
    "index_select": ("ops/index_select", {"input": "x", "dim": 0, "index": "rows", "out": "y"}),
    "matmul": ("ops/matmul", {"input": "x", "other": "x", "out": "y"}),
    "argsort": ("ops/argsort", {"input": "x", "out": "y"}),
    "a program of 20 cumsums": (
        "run",
        {"steps": [{"op": "cumsum", "input": "x", "dim": 1, "out": f"y{n}"} for n in range(20)]},
    ),
}


def microseconds(
    service: Service, device: str, route: str, body: Json, seconds: float
) -> list[str]:
    """The median and the 99th percentile of as many calls as fit the time."""
    session = f"{SESSION}-{device}"
    open_session(service, device, session)
    service.prepare("run", {"steps": OPERANDS}, session)()
    call = service.prepare(route, body, session)
    call()  # the first launch of a kernel loads it
    samples: list[float] = []
    until = time.perf_counter() + seconds
    while len(samples) < 2 or time.perf_counter() < until:
        start = time.perf_counter()
        call()
        samples.append((time.perf_counter() - start) * 1e6)
    percentiles = statistics.quantiles(samples, n=100, method="inclusive")
    return [f"{percentiles[49]:.0f}", f"{percentiles[98]:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu_latency", description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each case and device")
    parser.add_argument("--binary", type=Path, default=BINARY)
    options = parser.parse_args()
    prepare_to_be_cut_short(5)

    def measure(name: str, service: Service) -> list[str]:
        return [
            figure
            for device in ("cuda", "cpu")
            for figure in microseconds(service, device, *CASES[name], options.seconds)
        ]

    print_row("16 x 16, in microseconds", "GPU", "GPU, 99%", "CPU", "CPU, 99%")
    print_row("---", *["---:"] * 4)
    timed = 0
    for name, figures in measure_each(options.binary.resolve(), CASES, measure):
        if isinstance(figures, Exception):
            print_row(name, f"FAILED: {figures!r:.400}")
        else:
            print_row(name, *figures)
            timed += 1
    print(f"\n{timed} of {len(CASES)} cases ran.")
    sys.exit(0 if timed == len(CASES) else 1)


if __name__ == "__main__":
    main()
