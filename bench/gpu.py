"""Times the CUDA back end against PyTorch and a copy within the GPU, as a Markdown table.

A case that fails, or whose result is not PyTorch's, is marked in its row, and the rest still run.
"""

import argparse
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from bench.gpu_cases import CASES, Case
from bench.gpu_operands import FULL_SIDE, operands
from bench.harness import (
    Peer,
    add_side_options,
    measure_each,
    mismatch,
    open_session,
    pick,
    prepare_to_be_cut_short,
    print_row,
    pytorch_on,
    warm_up,
)
from bench.service import SESSION, Service

# A program of this many rounds pays for the HTTP round trip only once.
ROUNDS = 8
PATIENCE_MS = 500  # A case that has taken this long is not repeated.
TARGET_SHARE = 0.85
COLUMNS = ["tensord", "PyTorch", "ratio"]


@dataclass(frozen=True)
class Times:
    """Milliseconds for one round: in its own request, and in a program of ROUNDS."""

    alone: float
    in_series: float


@dataclass(frozen=True)
class Result:
    ours: Times
    theirs: Times
    mismatch: str  # empty if the two sides agree

    def ratios(self) -> tuple[float, float]:
        return self.theirs.in_series / self.ours.in_series, self.theirs.alone / self.ours.alone


def median_ms(action: Callable[[], object], repeats: int) -> float:
    action()
    samples: list[float] = []
    while len(samples) < repeats and sum(samples) < PATIENCE_MS:
        start = time.perf_counter()
        action()
        samples.append((time.perf_counter() - start) * 1000)
    return statistics.median(samples)


def time_rounds(run: Callable[[int], object], repeats: int) -> Times:
    return Times(
        median_ms(lambda: run(1), repeats), median_ms(lambda: run(ROUNDS), repeats) / ROUNDS
    )


def program(case: Case, rounds: int) -> bytes:
    """Repeats a case in one program. Each round has its own output, so none is dead code."""
    *steps, last = case.steps
    lasts = [last | {"out": case.outputs(f"result{n}")} for n in range(rounds)]
    return json.dumps({"steps": [step for end in lasts for step in [*steps, end]]}).encode()


def print_means(results: list[tuple[Case, Result]]) -> None:
    for kind in ("single ops", "fused chains", "searches"):
        ratios = [result.ratios() for case, result in results if case.kind == kind]
        if ratios:
            in_series, alone = map(statistics.geometric_mean, zip(*ratios, strict=True))
            print(
                f"\nGeometric mean of {len(ratios)} {kind}: **{in_series:.2f}**; {alone:.2f} alone."
            )


def share_of_copy(case: Case, result: Result, copy_ms: float) -> float:
    return case.gib_moved / 2 * copy_ms / result.ours.in_series  # the copy moves 2 GiB


def print_shares(results: list[tuple[Case, Result]], copy_ms: float) -> None:
    bound = [(case, result) for case, result in results if case.gib_moved]
    shares = sorted((share_of_copy(case, result, copy_ms), case.name) for case, result in bound)
    if shares:
        reached = sum(share >= TARGET_SHARE for share, _ in shares)
        worst = "; ".join(f"{name} ({share:.0%})" for share, name in shares[:3])
        print(f"\n{reached} of {len(shares)} reach {TARGET_SHARE:.0%} of a copy. Worst: {worst}.")


@dataclass(frozen=True)
class Benchmark:
    binary: Path
    peer: Peer
    side: int = FULL_SIDE
    repeats: int = 5
    warm_up_seconds: float = 0
    device: str = "cuda"

    def time_peer(self, work: Callable[[], object]) -> Times:
        def run(rounds: int) -> None:
            for _ in range(rounds):
                work()
            self.peer.synchronize()

        return time_rounds(run, self.repeats)

    def copy_ms(self) -> float:
        """The time of a device-to-device copy of one large operand."""
        library, size = self.peer.library, 4 * self.side**2
        source = library.ones(size, dtype=library.uint8, device=self.peer.device)
        target = library.empty_like(source)
        return self.time_peer(lambda: target.__setitem__(..., source)).in_series

    def measure(self, make: Callable[[str], Any], case: Case, service: Service) -> Result:
        open_session(service, self.device)
        made = SimpleNamespace(torch=self.peer.library)
        for name, operand in case.operands(self.side).items():
            service.post("run", operand.program(name))
            setattr(made, name, make(name))
        self.peer.synchronize()

        bodies = {rounds: program(case, rounds) for rounds in (1, ROUNDS)}
        warm_up(lambda: service.post("run", bodies[1]), self.warm_up_seconds)
        ours = time_rounds(lambda rounds: service.post("run", bodies[rounds]), self.repeats)
        theirs = self.time_peer(lambda: case.torch(made))
        differences = mismatch(partial(pick, service, "result0"), case.torch(made), case.tolerance)
        service.request("DELETE", SESSION)
        return Result(ours, theirs, differences)

    def run(self, cases: list[Case]) -> bool:
        """Prints each row when it is measured, and returns whether every case was correct."""

        @lru_cache(8)  # many cases share operands, but all of them would fill the GPU
        def make(name: str) -> Any:
            return operands(self.side)[name].make(name, self.peer.library, self.peer.device)

        copy_ms = self.copy_ms()
        print(
            f"{self.peer.description}; a copy moves {8 * self.side**2 / copy_ms / 1e6:.0f} GB/s. "
            f"Sides of {self.side}; medians of {self.repeats}, in ms.\n"
        )
        print_row("case", *COLUMNS, "of a copy", *(f"{name}, alone" for name in COLUMNS), "fault")
        print_row("---", *["---:"] * 7, "---")
        right: list[tuple[Case, Result]] = []
        try:
            measure = partial(self.measure, make)
            for case, result in measure_each(self.binary, cases, measure, self.device):
                if isinstance(result, Exception):
                    print_row(case.name, *[""] * 7, f"FAILED: {result!r:.400}")
                    continue
                print_result(case, result, copy_ms)
                if not result.mismatch:
                    right.append((case, result))
        finally:
            print_means(right)
            print_shares(right, copy_ms)
            print(f"\n{len(right)} of {len(cases)} cases ran and were right.", flush=True)
        return len(right) == len(cases)


def print_result(case: Case, result: Result, copy_ms: float) -> None:
    ours, theirs, (in_series, alone) = result.ours, result.theirs, result.ratios()
    print_row(
        case.name,
        *(f"{figure:.2f}" for figure in (ours.in_series, theirs.in_series, in_series)),
        f"{share_of_copy(case, result, copy_ms):.0%}" if case.gib_moved else "",
        *(f"{figure:.2f}" for figure in (ours.alone, theirs.alone, alone)),
        result.mismatch and f"WRONG: {result.mismatch}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu", description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex of case names")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each side")
    parser.add_argument(
        "--warm-up", type=float, default=0, metavar="SECONDS", help="for tensord, on each case"
    )
    parser.add_argument(
        "--side",
        type=int,
        default=FULL_SIDE,
        choices=[2**n for n in range(6, 15)],
        metavar="N",
        help="of the large matrices: a power of two from 64 to 16384",
    )
    add_side_options(parser)
    options = parser.parse_args()
    prepare_to_be_cut_short(10)
    peer = pytorch_on(options.torch_device)
    benchmark = Benchmark(
        options.binary.resolve(),
        peer,
        options.side,
        options.repeats,
        options.warm_up,
        options.device,
    )
    cases = [case for case in CASES if re.search(options.only, case.name)]
    sys.exit(0 if benchmark.run(cases) else 1)


if __name__ == "__main__":
    main()
