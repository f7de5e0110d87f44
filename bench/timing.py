"""Times implementations in turn, so that drift in the machine's speed affects them equally."""

import ctypes
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

Action = Callable[[], object]

IDLE_WINDOW = 0.01
BURST_MS = 100
WARM_UP_CALLS = 4


def cpu_seconds(pid: int) -> float:
    """The CPU time that a process has used, in all its threads."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise ProcessLookupError(f"process {pid} has ended")
    return time.clock_gettime(clock.value)


def await_idle(others: Sequence[int] = ()) -> None:
    """Waits for the threads of this process and of `others` to stop spinning, to free the cores."""

    def used() -> float:
        return sum(map(cpu_seconds, others), time.process_time())

    for _ in range(500):
        before = used()
        time.sleep(IDLE_WINDOW)
        if used() - before < IDLE_WINDOW / 10:
            return
    raise RuntimeError("some threads never go idle; is OMP_WAIT_POLICY set?")


def milliseconds_of(action: Action) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def burst(action: Action, burst_ms: float = BURST_MS, least: int = 1) -> list[float]:
    """The times of back-to-back calls: all that start within `burst_ms`, and at least `least`."""
    until = time.perf_counter() + burst_ms / 1000
    times = [milliseconds_of(action) for _ in range(least)]
    while time.perf_counter() < until:
        times.append(milliseconds_of(action))
    return times


def warmed_up(action: Action, burst_ms: float = BURST_MS) -> float:
    """Lets an implementation fill its caches and pools. Returns the time of its fastest call."""
    return min(burst(action, burst_ms, WARM_UP_CALLS))


def medians_of_turns(
    turns: Mapping[str, Callable[[], list[float]]], repeats: int, others: Sequence[int] = ()
) -> dict[str, float]:
    """Each side's median, over the times that its turns give. `others` must be idle before each."""
    samples: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(repeats):
        for name, turn in turns.items():
            await_idle(others)
            samples[name] += turn()
    return {name: statistics.median(times) for name, times in samples.items()}


def medians(
    sides: Mapping[str, Action], repeats: int, burst_ms: float = 0, others: Sequence[int] = ()
) -> dict[str, float]:
    """Each side's median time, in milliseconds. A turn is one call, or all that fit `burst_ms`."""
    turns = {name: partial(burst, action, burst_ms) for name, action in sides.items()}
    return medians_of_turns(turns, repeats, others)
