"""Times the CUDA back end against PyTorch and a copy within the GPU, as a Markdown table."""

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from bench.gpu_cases import CASES, OPERANDS, Case
from bench.service import SESSION, Json, Service, running

# A program of this many rounds pays for the HTTP round trip only once.
ROUNDS = 8
SAMPLES = 4099


@dataclass(frozen=True)
class Times:
    """Milliseconds for one round: on its own, and as one of ROUNDS."""

    alone: float
    in_series: float


def median_ms(action: Callable[[], object], repeats: int) -> float:
    action()
    samples = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        samples.append((time.perf_counter() - start) * 1000)
    return statistics.median(samples)


def time_rounds(run: Callable[[int], object], repeats: int) -> Times:
    return Times(
        median_ms(lambda: run(1), repeats), median_ms(lambda: run(ROUNDS), repeats) / ROUNDS
    )


def time_torch(work: Callable[[], object], repeats: int) -> Times:
    def run(rounds: int) -> None:
        for _ in range(rounds):
            work()
        torch.cuda.synchronize()

    return time_rounds(run, repeats)


def program(case: Case, rounds: int) -> bytes:
    """Each round stores under a name of its own, or the planner would drop all but the last."""
    *steps, last = case.steps
    lasts = [last | {"out": case.outputs(f"result{n}")} for n in range(rounds)]
    return json.dumps({"steps": [step for end in lasts for step in [*steps, end]]}).encode()


def time_tensord(case: Case, service: Service, repeats: int) -> Times:
    bodies = {rounds: program(case, rounds) for rounds in (1, ROUNDS)}
    times = time_rounds(lambda rounds: service.post("run", bodies[rounds]), repeats)
    for n in range(1, ROUNDS):
        service.request("DELETE", f"{SESSION}/tensors/result{n}")
    return times


def check(case: Case, service: Service, expected: Any) -> None:
    """Compares elements from all over the result, which is too big to fetch for every case."""
    flat = expected.flatten()
    places = np.linspace(0, len(flat) - 1, min(SAMPLES, len(flat))).astype(np.int64)
    steps: list[Json] = [
        {"op": "take", "input": "result0", "index": places.tolist(), "as": "picked"},
        {"op": "cast", "input": "picked", "dtype": "float64", "out": "sample"},
    ]
    service.post("run", {"steps": steps})
    theirs = flat[torch.from_numpy(places).cuda()].double().cpu().numpy()
    floor = case.tolerance * np.abs(theirs).mean()
    np.testing.assert_allclose(
        service.get("sample"), theirs, rtol=case.tolerance, atol=floor, err_msg=case.name
    )


def share_operands(service: Service, cases: list[Case]) -> SimpleNamespace:
    """Makes each operand once, and gives both sides the same."""
    mentioned = json.dumps([case.steps for case in cases])
    torch.manual_seed(0)
    made = {name: make() for name, make in OPERANDS.items() if f'"{name}"' in mentioned}
    for name, tensor in made.items():
        service.put(name, tensor.cpu().numpy())
    return SimpleNamespace(**made)


def copy_bandwidth(repeats: int) -> float:
    """In bytes read and written a millisecond."""
    source = torch.ones(2**30, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 2 * len(source) / time_torch(lambda: target.copy_(source), repeats).in_series


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def compare(service: Service, cases: list[Case], repeats: int) -> None:
    operands = share_operands(service, cases)
    bandwidth = copy_bandwidth(repeats)
    print(
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; a copy moves "
        f"{bandwidth / 1e6:.0f} GB/s. Medians of {repeats}, in ms.\n"
    )
    columns = ["tensord", "PyTorch", "ratio"]
    print_row("case", *columns, "of a copy", *(f"{column}, alone" for column in columns))
    print_row("---", *["---:"] * 7)
    ratios: dict[str, list[tuple[float, float]]] = {}
    for case in cases:
        ours = time_tensord(case, service, repeats)
        check(case, service, case.torch(operands))
        theirs = time_torch(lambda case=case: case.torch(operands), repeats)  # type: ignore[misc]
        in_series, alone = theirs.in_series / ours.in_series, theirs.alone / ours.alone
        share = f"{case.gib_moved * 2**30 / ours.in_series / bandwidth:.0%}"
        print_row(
            case.name,
            *(f"{figure:.2f}" for figure in (ours.in_series, theirs.in_series, in_series)),
            share if case.gib_moved else "",
            *(f"{figure:.2f}" for figure in (ours.alone, theirs.alone, alone)),
        )
        kind = "fused chains" if len(case.steps) > 1 else "single ops"
        ratios.setdefault(kind, []).append((in_series, alone))
    for kind, pairs in ratios.items():
        in_series, alone = map(statistics.geometric_mean, zip(*pairs, strict=True))
        print(f"\nGeometric mean of {len(pairs)} {kind}: **{in_series:.2f}**; {alone:.2f} alone.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu", description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex of case names")
    parser.add_argument("--repeats", type=int, default=7, help="timed runs of each side")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "build/tensord")
    options = parser.parse_args()
    cases = [case for case in CASES if re.search(options.only, case.name)]
    with running(options.binary.resolve()) as service:
        service.request("PUT", SESSION, b'{"durable": false, "device": "cuda"}')
        compare(service, cases, options.repeats)


if __name__ == "__main__":
    main()
