"""Linear algebra, convolution and statistics, small and large, against NumPy and PyTorch."""

import re
import statistics
from collections.abc import Iterator, Mapping

import numpy as np

from bench import maths_linalg, maths_ops, maths_windows
from bench.case import Case, checked_sides
from bench.comparison import sides
from bench.operands import Recipe
from bench.report import Report, summary
from bench.service import Service
from bench.timing import BURST_MS, medians


def timed(
    case: Case, recipes: Mapping[str, Recipe], service: Service, repeats: int
) -> dict[str, float]:
    random = np.random.default_rng(0)
    arrays = {name: recipes[name](random) for name in sorted(case.operand_names(recipes))}
    with service.session(arrays):
        return medians(checked_sides(case, service, arrays).calls, repeats, BURST_MS, [service.pid])


def ratio_of(times: Mapping[str, float]) -> float:
    return min(ms for side, ms in times.items() if side != "tensord") / times["tensord"]


def compare_each(
    report: Report,
    service: Service,
    only: str,
    repeats: int,
    cases: Iterator[tuple[Case, Mapping[str, Recipe]]],
) -> dict[str, float]:
    report.table("case", "tensord", "NumPy", "PyTorch", "times faster")
    ratios = {}
    for case, recipes in cases:
        if re.search(only, case.name):
            times = timed(case, recipes, service, repeats)
            ratios[case.name] = ratio_of(times)
            cells = [
                f"{times[side]:.2f}" if side in times else ""
                for side in ("tensord", "NumPy", "PyTorch")
            ]
            report.row(case.name, *cells, f"{ratios[case.name]:.2f}")
    return ratios


def compare_at_sizes(report: Report, service: Service, only: str, repeats: int) -> None:
    report.table(
        "op", *(f"{size}{unit}" for size in maths_ops.SIZES for unit in (": ms", ": times faster"))
    )
    ratios: dict[str, list[float]] = {size: [] for size in maths_ops.SIZES}
    for case in maths_ops.CASES:
        if not re.search(only, case.name):
            continue
        cells = []
        for size, shape in maths_ops.SIZES.items():
            times = timed(case, maths_ops.recipes(*shape), service, repeats)
            ratios[size].append(ratio_of(times))
            cells += [f"{times['tensord']:.2f}", f"{ratios[size][-1]:.2f}"]
        report.row(case.name, *cells)
    for size, found in ratios.items():
        if found:
            report.text(
                f"At {size}, the geometric mean is **{statistics.geometric_mean(found):.2f}** over "
                f"{len(found)} ops, and {sum(ratio < 0.7 for ratio in found)} are under 0.7. "
                "The targets are 2 and none."
            )


def run(report: Report, service: Service, only: str, repeats: int) -> None:
    report.text(f"{sides(service)}; medians of {repeats} bursts of {BURST_MS} ms, in ms.")
    for cases, noun, target in [
        (maths_linalg.single(), "matrices", "0.9 for each"),
        (maths_linalg.batched(), "batches", "2"),
        (maths_windows.cases(), "convolutions", "0.9 for each"),
    ]:
        if ratios := compare_each(report, service, only, repeats, cases):
            report.text(f"{summary(ratios, noun)} The target is {target}.")
    compare_at_sizes(report, service, only, repeats)
