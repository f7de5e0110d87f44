"""Times the CPU back end and PyTorch from one thread to all, as a Markdown table.

A gain is the time with the fewest threads over that with the most. The ratio is PyTorch's time over
tensord's, with the most. PyTorch's time includes mapping fresh pages for each large result, where
tensord reuses a buffer.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from bench.gpu_cases import CASES, Case
from bench.gpu_operands import Operand
from bench.harness import (
    BINARY,
    Peer,
    download,
    median_ms_over,
    open_session,
    prepare_to_be_cut_short,
    print_row,
    pytorch_on,
    serving_on,
)
from bench.job import RESULT, Job
from bench.job_set import GPU_JOBS
from bench.load import apply_load
from bench.programs import expect
from bench.service import SESSION, Service
from bench.timing import await_idle
from bench.workers import workers

# Cases of bench.gpu, each with a divisor for its side, so that one thread is not too slow.
OPS = {
    "add": 1,
    "exp": 1,
    "gelu": 1,
    "cast to float16": 1,
    "transpose": 1,
    "sum": 1,
    "sum, dim 0": 1,
    "sum, dim 1": 1,
    "argmax, dim 1": 1,
    "softmax, dim 1": 1,
    "cumsum, dim 1": 1,
    "topk, dim 1": 1,
    "take": 1,
    "index_select, rows": 1,
    "index_add, rows": 1,
    "matmul by a vector": 1,
    "cdist to 64 rows": 2,
    "topk of one vector": 2,
    "nonzero": 2,
    "median": 2,
    "sort, 64 MiB": 2,
    "matmul, 8192 x 8192": 2,
}
SMALL_REQUESTS = "small requests"


def as_job(case: Case, side: int) -> Job:
    *steps, last = case.steps
    program = {"steps": [*steps, last | {"out": case.outputs(RESULT)}]}
    # PyTorch's float32 sums are less exact on the CPU than on a GPU.
    tolerance = max(case.tolerance, 1e-3)
    return Job(
        case.operands(side),
        program,
        lambda torch, t: case.torch(SimpleNamespace(torch=torch, **t)),
        tolerance,
    )


def all_jobs(side: int, scale: float) -> dict[str, Job]:
    cases, jobs = {case.name: case for case in CASES}, {}
    for name, divisor in OPS.items():
        job = as_job(cases[name], side // divisor)
        shape = " x ".join(map(str, job.operands[job.program["steps"][0]["input"]].shape))
        # A size in a case's name is replaced with the size used here.
        jobs[f"{re.sub(r', [0-9].*', '', name)} [{shape}]"] = job
    return jobs | {name: definition.at_scale(scale) for name, definition in GPU_JOBS.items()}


@contextmanager
def servers(binary: Path, threads: list[int]) -> Iterator[dict[int, Service]]:
    with ExitStack() as stack:
        started = {
            n: stack.enter_context(serving_on("cpu", binary, f"--threads={n}"))
            for n in sorted(threads)
        }
        for service in started.values():
            open_session(service, "cpu")
        yield started


def cells(times: list[float]) -> list[str]:
    return [*(f"{ms:.2f}" for ms in times), f"{times[0] / times[-1]:.1f}"]


def print_summary(results: dict[str, tuple[list[float], list[float]]]) -> None:
    if not results:
        return
    mean = statistics.geometric_mean
    gains = {name: ours[0] / ours[-1] for name, (ours, _) in results.items()}
    their_gain = mean(theirs[0] / theirs[-1] for _, theirs in results.values())
    first, last = (mean(theirs[n] / ours[n] for ours, theirs in results.values()) for n in (0, -1))
    print(
        f"\nGeometric means: tensord gains **{mean(gains.values()):.1f}**, and PyTorch "
        f"{their_gain:.1f}. The ratio goes from {first:.2f} to **{last:.2f}**."
    )
    least = sorted(gains, key=gains.__getitem__)[:5]
    print(f"\nLeast gain: {'; '.join(f'{name} ({gains[name]:.1f})' for name in least)}.")


@dataclass
class Benchmark:
    services: dict[int, Service]  # by thread count, in ascending order
    peer: Peer
    seconds: float = 0.05
    _held: dict[str, Operand] = field(default_factory=dict)
    _tensors: dict[str, Any] = field(default_factory=dict)

    def forget_operands(self) -> None:
        for service in self.services.values():
            service.request("DELETE", SESSION)
            open_session(service, "cpu")
        self._held.clear()

    def provide(self, job: Job) -> None:
        """The server with the most threads makes each operand once, and the rest get copies."""
        *others, maker = self.services.values()
        if job.set_up:
            self.forget_operands()
        for name, operand in job.operands.items():
            if self._held.get(name) != operand:
                maker.post("run", operand.program(name))
                array = maker.get(name)
                for service in others:
                    service.put(name, array)
                self._tensors[name] = self.peer.library.asarray(array, copy=True)
                self._held[name] = operand
        if job.set_up:
            for service in self.services.values():
                job.set_up(service)
            arrays = download(maker.address).items()
            self._tensors = {name: self.peer.library.asarray(array) for name, array in arrays}
            self._held.clear()  # the set-up may have replaced some

    def time_peer(self, call: Callable[[], object]) -> list[float]:
        times = []
        for threads in self.services:
            self.peer.library.set_num_threads(threads)
            times.append(median_ms_over(call, self.seconds))
        return times

    def print_copy(self, side: int) -> None:
        """Prints how a copy into mapped memory scales, which bounds any memory-bound op's gain."""
        library = self.peer.library
        source = library.ones((side, side), dtype=library.float32)
        target = library.empty_like(source)
        times = cells(self.time_peer(lambda: target.__setitem__(..., source)))
        print_row(f"a plain copy [{side} x {side}]", *[""] * len(times), *times, "", "")

    def measure(self, job: Job) -> tuple[list[float], list[float], str]:
        self.provide(job)
        await_idle()
        ours = []
        for request in map(job.request, self.services.values()):
            request()  # a stored result alternates between two buffers, and both must be mapped
            ours.append(median_ms_over(request, self.seconds))
        tensors = self._tensors if job.set_up else {n: self._tensors[n] for n in job.operands}
        calls = [job.call(self.peer, tensors, form) for form in job.forms_for("torch")]
        theirs = [min(times) for times in zip(*map(self.time_peer, calls), strict=True)]
        return ours, theirs, job.mismatch(self.services[max(self.services)], calls[0]())

    def run(self, jobs: dict[str, Job], side: int) -> bool:
        """Prints each row when it is measured, and returns whether every job was correct."""
        print(f"{self.peer.description}. In ms, by the number of threads.\n")
        heads = [f"{who}, {n}" for who in ("tensord", "PyTorch") for n in [*self.services, "gain"]]
        print_row("case", *heads, "ratio", "fault")
        print_row("---", *["---:"] * (len(heads) + 1), "---")
        self.print_copy(side)
        right = {}
        try:
            for name, job in jobs.items():
                try:
                    ours, theirs, mismatch = self.measure(job)
                except Exception as failure:
                    print_row(name, *[""] * (len(heads) + 1), f"FAILED: {failure!r:.400}")
                    continue
                ratio = f"{theirs[-1] / ours[-1]:.2f}"
                print_row(
                    name, *cells(ours), *cells(theirs), ratio, mismatch and f"WRONG: {mismatch}"
                )
                if not mismatch:
                    right[name] = ours, theirs
        finally:
            print_summary(right)
            print(f"\n{len(right)} of {len(jobs)} cases ran and were right.", flush=True)
        return len(right) == len(jobs)


def print_small_requests(services: dict[int, Service], clients: int, seconds: float) -> None:
    """Prints small-request rates. The Python clients share the cores, and may be the bottleneck."""
    rates = []
    with workers(clients) as pool:
        for threads, service in services.items():
            service.post("ops/arange", {"end": 256, "dtype": "float32", "out": "small"})
            load = apply_load(service, pool, "ops/sum", [[{"input": "small"}]] * clients, seconds)
            for replies in load.replies:
                expect("the small sum", replies[0]["data"], sum(range(256)))
            rates.append(f"{load.rate:,.0f} with {threads}")
    print(
        f"Sums of 256 floats a second for {clients} clients, by threads: {'; '.join(rates)}.\n",
        flush=True,
    )


def default_threads(binary: Path) -> list[int]:
    """The thread counts to try, up to the server's default, which respects a cgroup's limit."""
    with serving_on("cpu", binary) as service:
        most = json.loads(service.request("GET", "/v1/info"))["threads"]
    return sorted({1, round(most**0.5), most})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.scaling", description=__doc__)
    parser.add_argument(
        "--only",
        default="",
        metavar="PATTERN",
        help=f"a regex of case names, or '{SMALL_REQUESTS}'",
    )
    parser.add_argument(
        "--threads", type=int, nargs="+", metavar="N", help="default: 1, all, and the root of that"
    )
    parser.add_argument(
        "--side",
        type=int,
        default=8192,
        choices=[2**n for n in range(7, 15)],
        metavar="N",
        help="of the single ops' matrices: a power of two from 128 to 16384",
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the work of the jobs that scale"
    )
    parser.add_argument("--seconds", type=float, default=0.05, help="of timed calls, for each cell")
    parser.add_argument("--binary", type=Path, default=BINARY)
    options = parser.parse_args()
    prepare_to_be_cut_short(20)
    binary = options.binary.resolve()
    jobs = all_jobs(options.side, options.scale)
    chosen = {name: job for name, job in jobs.items() if re.search(options.only, name)}
    with servers(binary, options.threads or default_threads(binary)) as services:
        if re.search(options.only, SMALL_REQUESTS):
            print_small_requests(services, max(services), 0.4)
        if chosen and not Benchmark(services, pytorch_on("cpu"), options.seconds).run(
            chosen, options.side
        ):
            sys.exit(1)


if __name__ == "__main__":
    main()
