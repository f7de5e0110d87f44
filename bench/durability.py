"""Measures what durability costs on each store, and prints it as a Markdown table."""

import argparse
import os
import re
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from bench import durability_reads, durability_writes
from bench.durability_parts import RECOVERY_ALLOWANCE_SECONDS, Rows, Run
from bench.durability_servers import (
    Syncs,
    Tensord,
    on_postgresql,
    on_postgresql_and_s3,
    on_sqlite,
    redis_version,
)
from bench.native import output_of
from bench.report import Report, machine

STORES: dict[str, Callable[[Path, Path, Syncs], AbstractContextManager[Tensord]]] = {
    "SQLite": on_sqlite,
    "PostgreSQL": on_postgresql,
    "with S3": on_postgresql_and_s3,
}
PARTS = durability_writes.PARTS | durability_reads.PARTS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench durability", description=__doc__, allow_abbrev=False
    )
    add = parser.add_argument
    add("--only", default="", metavar="PATTERN", help=f"a regex of STORE/PART: {', '.join(PARTS)}")
    add("--scale", type=float, default=1, help="multiplies every size and count, for a trial")
    add("--repeats", type=int, default=5, help="timed uploads on each side")
    add("--folder", type=Path, default=Path("/var/tmp"), help="on the disk to measure")
    add("--binary", type=Path, default=Path(__file__).parents[1] / "build/tensord")
    add("--write", action="store_true", help="put the results in docs/performance.md")
    options = parser.parse_args()
    options.file_system = output_of("findmnt", "-no", "FSTYPE", "-T", options.folder).split()[-1]
    if options.file_system in ("tmpfs", "ramfs"):
        parser.error(f"{options.folder} is in memory, where a sync is free; give another --folder")
    if options.scale <= 0 or options.repeats <= 0:
        parser.error("--scale and --repeats must be positive")
    chosen = re.compile(options.only, re.IGNORECASE).search
    plan = {store: [part for part in PARTS if chosen(f"{store}/{part}")] for store in STORES}
    options.plan = {store: parts for store, parts in plan.items() if parts}
    if not options.plan:
        parser.error(f"--only matches nothing; the parts are {', '.join(PARTS)}")
    return options


def measure(store: str, options: argparse.Namespace) -> Rows:
    with tempfile.TemporaryDirectory(prefix="tensord-bench-", dir=options.folder) as name:
        folder = Path(name).resolve()
        folder.chmod(0o711)  # for PostgreSQL's user
        syncs = Syncs(folder)
        with STORES[store](options.binary.resolve(), folder, syncs) as server:
            run = Run(server, syncs, folder, options.scale, options.repeats)
            for part in options.plan[store]:
                os.sync()  # so that a part does not pay for the previous one's dirty pages
                start = time.monotonic()
                rows = list(PARTS[part](run))
                results = "; ".join(row[-1] for row in rows)
                print(
                    f"{store}/{part}, in {time.monotonic() - start:.0f} s: {results}",
                    file=sys.stderr,
                )
                yield from rows


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up, as on Ctrl-C
    results: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for store in options.plan:
        for name, target, result in measure(store, options):
            results[name, target][store] = result

    release = output_of(options.binary.resolve(), "--version").strip()
    report = Report("durability")
    report.text(
        f"{release} and Redis {redis_version()} on {machine()} and {options.file_system}. A "
        f"recovery is allowed twice a plain read of the table's bytes, plus "
        f"{RECOVERY_ALLOWANCE_SECONDS} s."
    )
    report.table("measurement", "target", *options.plan, align="---")
    for heading, by_store in results.items():
        report.row(*heading, *(by_store.get(store, "") for store in options.plan))
    if options.write:
        report.publish()


if __name__ == "__main__":
    main()
