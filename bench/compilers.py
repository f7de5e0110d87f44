"""Runs torch.compile on many jobs at once, in processes that then time what they compiled."""

import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from bench.harness import median_ms_over, pytorch_on, warm_up
from bench.job import Function, Job
from bench.job_set import GPU_JOBS
from bench.workers import Worker

SECONDS_TO_TIME = 30


class Sized(NamedTuple):
    """A job, in a form that can be sent to another process."""

    name: str
    size: str
    scale: float

    def job(self) -> Job:
        return GPU_JOBS[self.name].at_scale(self.scale)


_compiled: dict[Sized, list[Function]] = {}


def time_fastest(calls: Iterable[Callable[[], object]], seconds: float) -> float:
    times = []
    for call in calls:
        warm_up(call, seconds / 2)
        times.append(median_ms_over(call, seconds))
    return min(times)


def time_compiled(sized: Sized, device: str, binary: Path, seconds: float) -> float:
    """Times a compiled job in a worker. The first call compiles the job; later ones reuse that."""
    # The workers already use every core, so none should start its own compile pool.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    peer, job = pytorch_on(device), sized.job()
    if sized not in _compiled:
        _compiled[sized] = [
            peer.library.compile(form, dynamic=False) for form in job.forms_for("torch")
        ]
    tensors = job.make_operands(peer, binary)
    try:
        return time_fastest((job.call(peer, tensors, form) for form in _compiled[sized]), seconds)
    finally:
        del tensors
        peer.library.cuda.empty_cache()  # the other processes need the memory


def _compile_cost(job: Job) -> int:
    """An estimate: for each form, a fixed cost plus one unit for each step."""
    return len(job.forms_for("torch")) * (20 + len(job.program["steps"]))


class Compilers:
    """Compiles jobs in the background. A failure is raised when that job's time is requested."""

    def __init__(
        self, pool: list[Worker], jobs: list[Sized], device: str, binary: Path, seconds: float
    ) -> None:
        self._device, self._binary, self._deadline = device, binary, time.monotonic() + seconds
        self._owners: dict[Sized, Worker] = {}
        self._failures: dict[Sized, Exception] = {}
        costs = {sized: _compile_cost(sized.job()) for sized in jobs}
        loads = dict.fromkeys(pool, 0)
        for sized in sorted(jobs, key=costs.__getitem__, reverse=True):
            worker = self._owners[sized] = min(pool, key=loads.__getitem__)
            loads[worker] += costs[sized]
            worker.submit(time_compiled, sized, device, binary, 0)
        self._unfinished = list(self._owners)

    def wait(self) -> None:
        while self._unfinished:
            sized = self._unfinished.pop(0)
            try:
                self._owners[sized].result(self._deadline - time.monotonic())
            except Exception as failure:
                self._failures[sized] = failure

    def milliseconds(self, sized: Sized, seconds: float) -> float | Exception:
        if sized in self._failures:
            return self._failures[sized]
        try:
            self._owners[sized].submit(time_compiled, sized, self._device, self._binary, seconds)
            return float(self._owners[sized].result(SECONDS_TO_TIME))
        except Exception as failure:
            return failure
