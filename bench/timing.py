"""Times implementations in turn, so that drift in the machine's speed affects them equally."""

import statistics
import time
from collections.abc import Callable, Mapping

Action = Callable[[], object]

IDLE_WINDOW = 0.01


def await_idle() -> None:
    """Waits for PyTorch's and OpenBLAS's threads to stop spinning, which frees the cores."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(IDLE_WINDOW)
        if time.process_time() - before < IDLE_WINDOW / 10:
            return
    raise RuntimeError("this process's threads never go idle; is OMP_WAIT_POLICY set?")


def milliseconds_of(action: Action) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def medians(sides: Mapping[str, Action], repeats: int, burst_ms: float = 0) -> dict[str, float]:
    """Each side's median time, in milliseconds. A turn is one call, or all that fit `burst_ms`."""
    samples: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):
        for name, action in sides.items():
            await_idle()
            until = time.perf_counter() + burst_ms / 1000
            samples[name].append(milliseconds_of(action))
            while time.perf_counter() < until:
                samples[name].append(milliseconds_of(action))
    return {name: statistics.median(times) for name, times in samples.items()}
