"""Runs a suite, and prints it as a Markdown table."""

import argparse
import json
import os
import re
import statistics
from pathlib import Path

import numpy as np
import torch

from bench import programs, torch_set, wider_set
from bench.case import Case, measure
from bench.service import running

SUITES = {"torch": torch_set.CASES, "wider": wider_set.CASES}

# Below this, a case shows the cost of a round trip, or of a view or lazily zeroed pages.
SHORTEST_COUNTED_MS = 1.0


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(binary: Path, cases: list[Case], repeats: int) -> None:
    counted = []
    with running(binary) as service:
        info = json.loads(service.request("GET", "/v1/info"))
        print(
            f"tensord {info['version']} ({info['cpu_level']}), NumPy {np.__version__} and PyTorch "
            f"{torch.__version__} on {len(os.sched_getaffinity(0))} CPUs; "
            f"medians of {repeats}, in ms.\n"
        )
        print_row("case", "tensord", "NumPy", "PyTorch", "faster peer / tensord")
        print_row("---", *["---:"] * 4)
        for case in cases:
            times = measure(case, service, repeats)
            peer = min(times["NumPy"], times["PyTorch"])
            ratio = peer / times["tensord"]
            counts = peer >= SHORTEST_COUNTED_MS
            counted += [ratio] if counts else []
            shown = f"{ratio:.2f}" if counts else f"({ratio:.2f})"
            print_row(case.name, *(f"{ms:.2f}" for ms in times.values()), shown)
    if counted:
        print(
            f"\nGeometric mean: **{statistics.geometric_mean(counted):.2f}** over {len(counted)} "
            f"cases, the lowest {min(counted):.2f}. It leaves out the {len(cases) - len(counted)} "
            f"in brackets, where the faster peer takes under {SHORTEST_COUNTED_MS:g} ms."
        )


def measure_programs(binary: Path, names: list[str], repeats: int) -> None:
    print_row("measurement", "result")
    print_row("---", "---")
    for name in names:
        # A new process each time, or buffers pooled earlier would hide the memory used.
        with running(binary) as service, service.session():
            print_row(name, programs.MEASUREMENTS[name](service, repeats))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--suite", choices=[*SUITES, "programs"], default="torch")
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex of case names")
    parser.add_argument("--repeats", type=int, default=7, help="timed runs of each side")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "build/tensord")
    options = parser.parse_args()
    chosen = re.compile(options.only).search
    binary = options.binary.resolve()
    if options.suite == "programs":
        measure_programs(binary, list(filter(chosen, programs.MEASUREMENTS)), options.repeats)
    else:
        compare(binary, [c for c in SUITES[options.suite] if chosen(c.name)], options.repeats)


main()
