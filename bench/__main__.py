"""Runs benchmarks, and prints them as Markdown."""

# A suite imports what it needs when it runs, since PyTorch alone takes seconds to load.

import argparse
import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from bench import job_set, job_suite, jobs_untuned, programs, search
from bench.pages import reuse_pages
from bench.peers import PEERS
from bench.report import DOCS, Report, machine, summary
from bench.service import running

if TYPE_CHECKING:
    from bench.case import Case


def compare_jobs(report: Report, options: Namespace, names: Iterable[str]) -> dict[str, float]:
    chosen = [name for name in names if re.search(options.only, name)]
    with running(options.binary) as service:
        return job_suite.run(report, service, chosen, options.peers, options.repeats or 5)


def run_untuned(report: Report, options: Namespace) -> None:
    compare_jobs(report, options, jobs_untuned.JOBS)


def run_jobs(report: Report, options: Namespace) -> None:
    ratios = compare_jobs(report, options, job_set.HEADLINE)
    if options.write:
        from bench import chart

        chart.draw(ratios, DOCS / "performance.svg")


def run_cases(
    report: Report, options: Namespace, cases: "list[Case]", shortest_ms: float = 0
) -> dict[str, float]:
    from bench.comparison import compare

    chosen = [case for case in cases if re.search(options.only, case.name)]
    with running(options.binary) as service:
        return compare(report, service, chosen, options.repeats or 5, shortest_ms)


def run_ops(report: Report, options: Namespace) -> None:
    from bench import op_set

    if ratios := run_cases(report, options, op_set.CASES):
        report.text(f"{summary(ratios, 'cases')} The targets are 2 and 0.85.")


def run_torch_set(report: Report, options: Namespace) -> None:
    """Counts only cases of 1 ms or more; shorter ones mostly measure the HTTP round trip."""
    from bench import torch_set

    if ratios := run_cases(report, options, torch_set.CASES, shortest_ms=1):
        report.text(summary(ratios, "cases"))


def run_maths(report: Report, options: Namespace) -> None:
    from bench import maths

    with running(options.binary) as service:
        maths.run(report, service, options.only, options.repeats or 3)


def run_cliffs(report: Report, options: Namespace) -> None:
    from bench import cliffs

    with running(options.binary) as service:
        cliffs.run(report, service, options.only, options.repeats or 3)


def run_search(report: Report, options: Namespace) -> None:
    with running(options.binary) as service:
        search.run(report, service, options.only, options.peers, options.repeats or 3)


def run_serving(report: Report, options: Namespace) -> None:
    from bench import serving

    serving.run(report, options.binary, options.only, options.repeats or 3)


def run_transfers(report: Report, options: Namespace) -> None:
    from bench import transfers

    transfers.run(report, options.binary, options.only, options.repeats or 5)


def run_files(report: Report, options: Namespace) -> None:
    from bench import files

    with running(options.binary) as service:
        files.run(report, service, options.only, options.repeats or 5)


def run_models(report: Report, options: Namespace) -> None:
    from bench import models

    with running(options.binary) as service:
        models.run(report, service, options.only, options.repeats or 5)


def run_sharded(report: Report, options: Namespace) -> None:
    from bench import sharded

    sharded.run(report, options.binary, options.only, options.repeats or 5)


def run_limits(report: Report, options: Namespace) -> None:
    from bench import limits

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
    "jobs": run_jobs,
    "untuned": run_untuned,
    "ops": run_ops,
    "maths": run_maths,
    "cliffs": run_cliffs,
    "search": run_search,
    "serving": run_serving,
    "transfers": run_transfers,
    "files": run_files,
    "programs": run_programs,
    "models": run_models,
    "limits": run_limits,
    "torch": run_torch_set,
    "sharded": run_sharded,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all of them)")
    add("--only", default="", metavar="PATTERN", help="a regex of case names")
    add(
        "--peers",
        nargs="*",
        default=list(PEERS),
        choices=PEERS,
        metavar="NAME",
        help=f"for whole jobs: {', '.join(PEERS)} (default: all); none times only tensord",
    )
    add("--repeats", type=int, help="timed turns of each side")
    add("--binary", type=Path, default=Path(__file__).parents[1] / "build/tensord")
    add("--write", action="store_true", help="put the results in docs/performance.md")
    options = parser.parse_args()
    options.binary = options.binary.resolve()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    options.peers = [peer for peer in PEERS if peer in options.peers]
    if options.write and (options.only or options.peers != list(PEERS)):
        parser.error("--write needs whole suites, so it cannot go with --only or --peers")
    reuse_pages()
    for name in options.suites or SUITES:
        report = Report(name)
        SUITES[name](report, options)
        if options.write:
            report.publish()


main()
