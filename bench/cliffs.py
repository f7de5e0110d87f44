"""Looks for sizes, shapes and dtypes at which an op falls behind its peers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
import torch

from bench import numpy_forms as forms
from bench import op_set
from bench.case import PAIR, Case, checked_sides, client_call, op, values_only
from bench.comparison import sides
from bench.report import Report
from bench.service import Array, Json, Service
from bench.timing import medians, warmed_up

# The resolution of the difference between two round trips.
RESOLUTION_MS = 0.001
# Short calls are timed back to back, or thread wake-up latency would dominate.
BURST_MS = 10
# The least ratio allowed, in all but the SMALL settings, whose cells are mostly noise.
FLOOR = 0.7
SMALL = {"4 KiB", "64 KiB"}
TINY = "/v1/sessions/tiny"


@dataclass(frozen=True)
class Setting:
    shape: tuple[int, int]
    dtype: str = "float32"

    def arrays(self) -> dict[str, Array]:
        rows, columns = self.shape
        random = np.random.default_rng(0)

        def values(*shape: int) -> Array:
            return (1 + 99 * random.random(shape, np.float32)).astype(self.dtype, copy=False)

        return {
            "x": values(rows, columns),
            "y": values(rows, columns),
            "row": values(columns),
            "column": values(rows, 1),
            "rows": random.integers(0, rows, max(rows // 2, 1)),
        }


def on_transposed(name: str, **params: object) -> Json:
    turn = {"op": "transpose", "input": "x", "dim0": 0, "dim1": 1, "as": "turned"}
    return {"steps": [turn, op(name, input="turned", **params)]}


def loose(case: Case) -> Case:
    """Widens the tolerance, since the peers sum in the operands' dtype, often sequentially."""
    accumulates = re.search("sum|var|softmax|matmul", case.name)
    return replace(case, tolerance=2e-2) if accumulates else case


def total(array: Any, library: ModuleType) -> object:
    """Sums an array, in a wider dtype where float16 would overflow."""
    return array.sum(dtype=library.float32 if array.dtype == library.float16 else None)


OPS = {case.name: case for case in op_set.CASES}

COMMON = [
    Case("add a scalar", op("add", input="x", other=3), lambda d: d.x + 3),
    Case("mul", op("mul", input="x", other="y"), lambda d: d.x * d.y),
    Case("lt", op("lt", input="x", other="y"), lambda d: d.x < d.y),
    Case("sumall", op("sumall", input="x"), lambda d: total(d.x, np), lambda d: total(d.x, torch)),
    Case("amax", op("amax", input="x"), lambda d: d.x.max(), lambda d: d.x.amax()),
    OPS["max, dim 1"],
    Case(
        "index_select",
        op("index_select", input="x", dim=0, index="rows"),
        lambda d: d.x.take(d.rows, axis=0),
        lambda d: d.x.index_select(0, d.rows),
    ),
]

ALONG_DIMS = [
    Case("sub a row", op("sub", input="x", other="row"), lambda d: d.x - d.row),
    Case("sub a column", op("sub", input="x", other="column"), lambda d: d.x - d.column),
    Case("column times row", op("mul", input="column", other="row"), lambda d: d.column * d.row),
    Case("sum, dim 0", op("sum", input="x", dim=0), lambda d: d.x.sum(0)),
    Case("sum, dim 1", op("sum", input="x", dim=1), lambda d: d.x.sum(1)),
    Case("amax, dim 0", op("amax", input="x", dim=0), lambda d: d.x.max(0), lambda d: d.x.amax(0)),
    Case(
        "var, dim 1",
        op("var", input="x", dim=1),
        lambda d: d.x.var(1, ddof=1),
        lambda d: d.x.var(1),
    ),
    Case("cumsum, dim 1", op("cumsum", input="x", dim=1), lambda d: d.x.cumsum(1)),
    OPS["softmax, dim 1"],
    Case(
        "median, dim 1",
        op("median", input="x", dim=1, out=PAIR),
        lambda d: forms.kth_of_rows(d.x, (d.x.shape[1] + 1) // 2),
        lambda d: d.x.median(1),
        comparable=values_only,
    ),
    Case("matmul by a row", op("matmul", input="x", other="row"), lambda d: d.x @ d.row),
    Case("transposed, add a scalar", on_transposed("add", other=3), lambda d: d.x.T + 3),
    Case("transposed, sum, dim 1", on_transposed("sum", dim=1), lambda d: d.x.T.sum(1)),
    Case("transposed, amax", on_transposed("amax"), lambda d: d.x.T.max(), lambda d: d.x.T.amax()),
]

SIZES = {
    "4 KiB": Setting((31, 33)),
    "64 KiB": Setting((127, 129)),
    "1 MiB": Setting((511, 513)),
    "8 MiB": Setting((1447, 1449)),
    "100 MiB": Setting((5119, 5121)),
    "1 GiB": Setting((16383, 16385)),
}
SHAPES = {
    f"{rows:,} by {columns:,}": Setting((rows, columns))
    for rows, columns in [
        (2_796_203, 3),
        (226_719, 37),
        (2897, 2895),
        (37, 226_719),
        (3, 2_796_203),
    ]
}
DTYPES = {
    dtype: Setting((2897, 2895), dtype)
    for dtype in ["uint8", "int16", "int32", "int64", "float16", "float64"]
}

# By case and then setting: the milliseconds of tensord and of the faster peer.
Findings = dict[str, dict[str, tuple[float, float]]]


def survey(
    service: Service, cases: list[Case], settings: Mapping[str, Setting], repeats: int
) -> Findings:
    """Times each case, less the same request on tiny operands, which covers HTTP and planning."""
    findings: Findings = {case.name: {} for case in cases}
    for label, setting in settings.items():
        arrays, few = setting.arrays(), Setting((2, 2), setting.dtype).arrays()
        with service.session(arrays), service.session(few, TINY):
            for case in cases:
                calls = checked_sides(loose(case), service, arrays).calls
                calls["trip"] = client_call(case, service, TINY)
                warmed_up(calls["trip"], BURST_MS)
                times = medians(calls, repeats, BURST_MS, [service.pid])
                ours = max(times.pop("tensord") - times.pop("trip"), RESOLUTION_MS)
                findings[case.name][label] = ours, min(times.values())
    return findings


def is_cliff(label: str, ours: float, peer: float) -> bool:
    return label not in SMALL and peer / ours < FLOOR


def cell(label: str, ours: float, peer: float) -> str:
    if ours <= RESOLUTION_MS:
        return "-"
    return f"**{peer / ours:.2f}**" if is_cliff(label, ours, peer) else f"{peer / ours:.2f}"


def growth(row: Mapping[str, tuple[float, float]]) -> str:
    """The ratio of the times at 1 GiB and 100 MiB, scaled to exactly ten times the data."""
    smaller, larger = (np.prod(SIZES[label].shape) for label in ("100 MiB", "1 GiB"))
    return f"{10 * row['1 GiB'][0] / row['100 MiB'][0] * smaller / larger:.1f}"


def run(report: Report, service: Service, only: str, repeats: int) -> None:
    report.text(f"{sides(service)}; medians of {repeats} bursts.")
    verdicts = []
    for title, cases, settings in [
        ("size", COMMON, SIZES),
        ("shape", COMMON + ALONG_DIMS, SHAPES),
        ("dtype", COMMON, DTYPES),
    ]:
        chosen = [case for case in cases if re.search(only, f"{title}/{case.name}")]
        if not chosen:
            continue
        report.table(title, *settings, *["time for 10 times the data"] * (settings is SIZES))
        for name, row in survey(service, chosen, settings, repeats).items():
            cells = [cell(label, *times) for label, times in row.items()]
            report.row(name, *cells, *([growth(row)] if settings is SIZES else []))
            verdicts += [is_cliff(label, *row[label]) for label in row.keys() - SMALL]
    report.text(
        f"Of {len(verdicts)} cells from 1 MiB up, {sum(verdicts)} are under {FLOOR}. "
        "The target is none."
    )
