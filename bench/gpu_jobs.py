"""Times whole jobs, each as one request, against eager PyTorch and torch.compile, in Markdown.

Each has a base size, which its name gives, and some have a large one. PyTorch is timed on the
fastest of the ways that a job is written for it. A ratio above 1 is in tensord's favour.
"""

import argparse
import os
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from bench import jobs_untuned
from bench.compilers import Compilers, Sized, time_fastest
from bench.harness import (
    Peer,
    add_side_options,
    measure_each,
    median_ms_over,
    open_session,
    prepare_to_be_cut_short,
    print_row,
    pytorch_on,
    warm_up,
)
from bench.job_set import GPU_JOBS
from bench.service import SESSION, Service
from bench.workers import workers

SIZES = ["base", "large"]
PEERS = ["eager", "compiled"]


@dataclass(frozen=True)
class Result:
    ours: float
    theirs: dict[str, float]  # for the peers that ran
    mismatch: str
    compile_failure: Exception | None


def sized_jobs(only: str, sizes: list[str], scale: float) -> list[Sized]:
    return [
        Sized(name, size, own_scale * scale)
        for size in sizes
        for name, definition in GPU_JOBS.items()
        if re.search(only, name) and (own_scale := definition.large if size == "large" else 1)
    ]


def print_result(sized: Sized, result: Result) -> None:
    cells = []
    for theirs in map(result.theirs.get, PEERS):
        cells += [f"{theirs:.3f}", f"{theirs / result.ours:.2f}"] if theirs else ["", ""]
    faults = [
        result.mismatch and f"WRONG: {result.mismatch}",
        f"FAILED: torch.compile: {result.compile_failure!r:.400}" if result.compile_failure else "",
    ]
    print_row(
        sized.name,
        f"{sized.scale:g}",
        f"{result.ours:.3f}",
        *cells,
        "; ".join(filter(None, faults)),
    )


def group_of(sized: Sized) -> str:
    return "untuned" if sized.name in jobs_untuned.JOBS else sized.size


def print_means(results: dict[Sized, Result]) -> None:
    for size in [*SIZES, "untuned"]:
        for peer in PEERS:
            ratios = [
                result.theirs[peer] / result.ours
                for sized, result in results.items()
                if group_of(sized) == size and peer in result.theirs
            ]
            if ratios:
                mean = statistics.geometric_mean(ratios)
                print(
                    f"\nGeometric mean of {len(ratios)} {size} jobs against {peer}: **{mean:.2f}**."
                )


@dataclass(frozen=True)
class Benchmark:
    binary: Path
    device: str
    peer: Peer
    compilers: Compilers | None = None
    seconds: float = 0.1
    warm_up_seconds: float = 0.3

    def dry_run(self, sized: Sized, service: Service) -> None:
        """Warms up a job, since tensord may compile its kernels in the background."""
        job = sized.job()
        open_session(service, self.device)
        job.store_operands(service)
        for _ in range(2):
            job.request(service)()
        service.request("DELETE", SESSION)

    def measure(self, sized: Sized, service: Service) -> Result:
        if self.compilers:
            self.compilers.wait()
        job = sized.job()
        open_session(service, self.device)
        job.store_operands(service)
        request = job.request(service)
        warm_up(request, self.warm_up_seconds)
        ours = median_ms_over(request, self.seconds)

        tensors = job.make_operands(self.peer, self.binary)
        calls = [job.call(self.peer, tensors, form) for form in job.forms_for("torch")]
        theirs = {"eager": time_fastest(calls, self.seconds)}
        mismatch = job.mismatch(service, calls[0]())
        service.request("DELETE", SESSION)

        compiled = self.compilers.milliseconds(sized, self.seconds) if self.compilers else None
        if isinstance(compiled, float):
            return Result(ours, theirs | {"compiled": compiled}, mismatch, None)
        return Result(ours, theirs, mismatch, compiled)

    def run(self, jobs: list[Sized]) -> bool:
        """Prints each row when it is measured, and returns whether every job was correct."""
        print(f"{self.peer.description}. Medians over {self.seconds} s, in ms.\n")
        print_row("job", "scale", "tensord", "eager", "ratio", "compiled", "ratio", "fault")
        print_row("---", *["---:"] * 6, "---")
        turns = [(stage, sized) for stage in (self.dry_run, self.measure) for sized in jobs]
        results = measure_each(
            self.binary, turns, lambda turn, service: turn[0](turn[1], service), self.device
        )
        right: dict[Sized, Result] = {}
        try:
            for (_, sized), result in results:
                if isinstance(result, Exception):
                    print_row(sized.name, f"{sized.scale:g}", *[""] * 5, f"FAILED: {result!r:.400}")
                elif result:
                    print_result(sized, result)
                    if not result.mismatch:
                        right[sized] = result
        finally:
            print_means(right)
            print(f"\n{len(right)} of {len(jobs)} jobs ran and were right.", flush=True)
        return len(right) == len(jobs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.gpu_jobs", description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regex of job names")
    parser.add_argument("--sizes", nargs="+", default=SIZES, choices=SIZES)
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size's work")
    parser.add_argument("--peers", default="both", choices=["eager", "both"])
    parser.add_argument("--seconds", type=float, default=0.1, help="of timed calls, for each side")
    parser.add_argument(
        "--warm-up", type=float, default=0.3, metavar="SECONDS", help="for tensord, on each job"
    )
    parser.add_argument(
        "--compile-limit", type=float, default=200, metavar="SECONDS", help="for all the jobs"
    )
    add_side_options(parser)
    options = parser.parse_args()
    prepare_to_be_cut_short(10)
    jobs = sized_jobs(options.only, options.sizes, options.scale)
    count = 0 if options.peers == "eager" else min(len(jobs), len(os.sched_getaffinity(0)), 16)
    with workers(count) as pool:
        binary, device = options.binary.resolve(), options.torch_device
        compilers = Compilers(pool, jobs, device, binary, options.compile_limit) if pool else None
        peer = pytorch_on(device)
        benchmark = Benchmark(
            binary,
            options.device,
            peer,
            compilers,
            options.seconds,
            options.warm_up,
        )
        sys.exit(0 if benchmark.run(jobs) else 1)


if __name__ == "__main__":
    main()
