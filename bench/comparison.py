"""Compares cases with the faster of NumPy and PyTorch, and with the memory bandwidth."""

from collections.abc import Iterable

import numpy as np
import torch

from bench.case import Case, checked_sides
from bench.native import compiled, output_of
from bench.operands import RECIPES, operand
from bench.report import Report, machine
from bench.service import Service
from bench.timing import BURST_MS, medians


def sides(service: Service) -> str:
    return (
        f"{service.description()}, NumPy {np.__version__} and PyTorch "
        f"{torch.__version__} on {machine()}"
    )


def measure_bandwidth() -> dict[str, float]:
    """The memory bandwidth in bytes per millisecond, for each mix of reads and writes."""
    with compiled("bandwidth.c", "-fopenmp") as program:
        lines = output_of(program).splitlines()
    return {mix: float(rate) for mix, rate in map(str.split, lines)}


def compare(
    report: Report, service: Service, cases: Iterable[Case], repeats: int, shortest_ms: float
) -> dict[str, float]:
    """Returns the speed ratio of each case that takes a peer at least `shortest_ms`."""
    bandwidth = measure_bandwidth()
    rates = ", ".join(f"{mix} {rate / 1e6:.0f}" for mix, rate in bandwidth.items())
    report.text(
        f"{sides(service)}; medians of {repeats} bursts of {BURST_MS} ms, in ms. "
        f"Bandwidth, in GB/s: {rates}."
    )
    report.table(
        "case", "tensord", "its first call", "NumPy", "PyTorch", "times faster", "of bandwidth"
    )
    ratios = {}
    for case in cases:
        arrays = {name: operand(name) for name in case.operand_names(RECIPES)}
        with service.session(arrays):
            calls, first = checked_sides(case, service, arrays)
            ours, *theirs = medians(calls, repeats, BURST_MS, [service.pid]).values()
        peer = min(theirs)
        ratio, share = peer / ours, ""
        if peer >= shortest_ms:
            ratios[case.name] = ratio
        if case.traffic:
            mix, mib = case.traffic
            share = f"{mib * 2**20 / ours / bandwidth[mix]:.0%}"
        shown = f"{ratio:.2f}" if case.name in ratios else f"({ratio:.2f})"
        report.row(case.name, *(f"{ms:.2f}" for ms in (ours, first, *theirs)), shown, share)
    return ratios
