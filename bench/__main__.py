"""Runs benchmarks, and prints them as Markdown."""

import argparse
import re
from argparse import Namespace
from pathlib import Path

from bench import chart, cliffs, headline_set, limits, programs, serving, torch_set
from bench.case import Case
from bench.comparison import compare
from bench.report import DOCS, Report, machine
from bench.service import running


def run_cases(
    report: Report, options: Namespace, cases: list[Case], shortest_ms: float = 0
) -> dict[str, float]:
    chosen = [case for case in cases if re.search(options.only, case.name)]
    with running(options.binary) as service:
        return compare(report, service, chosen, options.repeats or 11, shortest_ms)


def run_headline(report: Report, options: Namespace) -> None:
    ratios = run_cases(report, options, headline_set.CASES)
    if options.write:
        chart.draw(ratios, DOCS / "performance.svg")


def run_torch_set(report: Report, options: Namespace) -> None:
    """Counts only cases of 1 ms or more; shorter ones mostly measure the HTTP round trip."""
    run_cases(report, options, torch_set.CASES, shortest_ms=1)


def run_cliffs(report: Report, options: Namespace) -> None:
    with running(options.binary) as service:
        cliffs.run(report, service, options.only, options.repeats or 3)


def run_serving(report: Report, options: Namespace) -> None:
    serving.run(report, options.binary, options.only, options.repeats or 3)


def run_limits(report: Report, options: Namespace) -> None:
    limits.run(report, options.binary, options.only, options.repeats or 3)


def run_programs(report: Report, options: Namespace) -> None:
    report.text(f"On {machine()}.")
    report.table("measurement", "result", align="---")
    for name, measurement in programs.MEASUREMENTS.items():
        if re.search(options.only, name):
            # A new process each time, or buffers pooled earlier would hide the memory used.
            with running(options.binary) as service, service.session():
                report.row(name, measurement(service, options.repeats or 5))


SUITES = {
    "headline": run_headline,
    "cliffs": run_cliffs,
    "serving": run_serving,
    "programs": run_programs,
    "limits": run_limits,
    "torch": run_torch_set,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all of them)")
    add("--only", default="", metavar="PATTERN", help="a regex of case names")
    add("--repeats", type=int, help="timed runs of each side")
    add("--binary", type=Path, default=Path(__file__).parents[1] / "build/tensord")
    add("--write", action="store_true", help="put the results in docs/performance.md")
    options = parser.parse_args()
    options.binary = options.binary.resolve()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    if options.write and options.only:
        parser.error("--write needs whole suites, so it cannot go with --only")
    for name in options.suites or SUITES:
        report = Report(name)
        SUITES[name](report, options)
        if options.write:
            report.publish()


main()
