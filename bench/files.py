"""Times an upload of CSV, as a tensor for each column, against pandas.read_csv in-process."""

import gzip
import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from bench.report import Report, machine, summary
from bench.service import Array, Service
from bench.timing import BURST_MS, medians

TARGET = 3
ROWS = (150, 20_000, 500_000)

Columns = Mapping[str, Array]


@dataclass(frozen=True)
class Kind:
    """`dialect` is what pandas must be told, both to write and to read; tensord is told nothing."""

    name: str
    make: Callable[[np.random.Generator, int], Columns]
    dialect: Mapping[str, str] = field(default_factory=dict)
    is_gzip: bool = False


def named(matrix: Array) -> Columns:
    return {f"x{i}": column for i, column in enumerate(matrix)}


def measurements(random: np.random.Generator, rows: int) -> Columns:
    return named(random.lognormal(2, 1.5, (10, rows)).round(2))


def survey(random: np.random.Generator, rows: int) -> Columns:
    """Integers, decimals with gaps, booleans, and text that both sides are told to leave out."""
    return {
        "id": np.arange(rows),
        "name": random.choice(["Braund, Owen", "Allen, Elisabeth", "Moran", 'Jo "Jr" Fox'], rows),
        "age": np.where(random.random(rows) < 0.2, np.nan, random.integers(1, 160, rows) / 2),
        "class": random.integers(1, 4, rows),
        "fare": random.lognormal(3, 1, rows).round(4),
        "alone": random.random(rows) < 0.5,
    }


KINDS = [
    Kind("floats of 17 digits", lambda random, rows: named(random.standard_normal((10, rows)))),
    Kind("floats of 2 decimals", measurements),
    Kind("small integers", lambda random, rows: named(random.integers(0, 256, (20, rows)))),
    Kind("mixed, with gaps and quoted text", survey),
    Kind("semicolons and decimal commas", measurements, {"sep": ";", "decimal": ","}),
    Kind("floats of 2 decimals, in gzip", measurements, is_gzip=True),
]


def measure(service: Service, kind: Kind, rows: int, repeats: int) -> tuple[int, dict[str, float]]:
    """Returns the file's size, and each side's milliseconds."""
    columns = kind.make(np.random.default_rng(0), rows)
    numeric = [name for name, column in columns.items() if column.dtype.kind != "U"]
    file = pd.DataFrame(columns).to_csv(index=False, **kind.dialect).encode()
    options: dict[str, Any] = dict(kind.dialect)
    route = "tensors"
    if len(numeric) < len(columns):
        options["usecols"] = numeric
        route += "?" + urlencode({"columns": ",".join(numeric)})
    if kind.is_gzip:
        file, options["compression"] = gzip.compress(file, 6), "gzip"

    upload = service.prepare(route, file)
    sides: dict[str, Callable[[], object]] = {
        "tensord": upload,
        "pandas": lambda: pd.read_csv(io.BytesIO(file), **options),
    }
    with service.session():
        assert upload()["columns"] == numeric
        for name in numeric:
            np.testing.assert_array_equal(service.get(name), columns[name], strict=True)
        return len(file), medians(sides, repeats, BURST_MS, [service.pid])


def run(report: Report, service: Service, only: str, repeats: int) -> None:
    report.text(
        f"On {machine()}, which the client shares; {service.description()}, into a scratch "
        f"session; pandas {pd.__version__}, from memory. The target is {TARGET} times faster."
    )
    report.table("file", "rows", "size", "tensord", "pandas", "times faster")
    ratios = {}
    for kind in KINDS:
        for rows in ROWS:
            if not re.search(only, case := f"{kind.name}, {rows} rows"):
                continue
            size, ms = measure(service, kind, rows, repeats)
            ratios[case] = ms["pandas"] / ms["tensord"]
            times = (f"{ms[side]:,.2f} ms" for side in ("tensord", "pandas"))
            report.row(
                kind.name, f"{rows:,}", f"{size / 1e3:,.0f} kB", *times, f"{ratios[case]:.1f}"
            )
    if ratios:
        report.text(summary(ratios, "files"))
