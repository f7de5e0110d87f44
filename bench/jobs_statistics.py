"""Jobs that summarise or standardise columns of numbers."""

import math
from typing import Any

from bench.dialects import TENSORD
from bench.gpu_operands import between, reals, widened
from bench.job import Job, Tensors, derived, stored, traced, written_alike
from tensord import Expression, Session

BINS, LONGEST = 200, 500
SPOT, STRIKE, RATE, VOLATILITY = 100, 105, 0.02, 0.3


def z_scores() -> Job:
    def ours(t: Session) -> Expression:
        return (t["x"] - t["x"].mean(0)) / t["x"].std(0, correction=0)

    def in_pytorch(torch: Any, t: Tensors) -> Any:
        deviation, mean = torch.std_mean(t["x"], 0, correction=0)
        return (t["x"] - mean).div_(deviation)

    def centred_once(lib: Any, t: Tensors) -> Any:
        centred = t["x"] - t["x"].mean(0)
        centred /= lib.sqrt((centred * centred).mean(0))
        return centred

    job = Job({"x": widened(between(0, 100, 250_007, 37))}, stored(ours), in_pytorch, 1e-9)
    return job.also(centred_once, "jax", "torch", "numpy")


def covariance() -> Job:
    count = 3001

    def written_out(_: Any, t: Any) -> Any:
        centred = t["x"] - t["x"].mean(0)
        return centred.T @ centred / (count - 1)

    operands = {"x": reals(count, 97, dtype="float64")}
    job = written_alike(written_out, operands, "jax", "numpy", tolerance=1e-9)
    return job.also(lambda lib, t: lib.cov(t["x"].T), "torch", "numpy")


def histogram() -> Job:
    """Every value is in range. One on the edge of a bin may round to either side."""

    def ours(t: Session) -> list[Expression]:
        return [(t["times"] * (BINS / LONGEST)).cast("int32").bincount(minlength=BINS)]

    def counted(lib: Any, t: Tensors) -> Any:
        bins = lib.asarray(t["times"] * (BINS / LONGEST), dtype=lib.int32)
        return [lib.bincount(bins, minlength=BINS)]

    def in_jax(jnp: Any, t: Tensors) -> Any:
        return [jnp.bincount((t["times"] * (BINS / LONGEST)).astype("int32"), length=BINS)]

    job = Job({"times": between(0, LONGEST - 1, 5_000_011)}, traced(ours), counted, 1e-3)
    job = job.also(lambda torch, t: [torch.histc(t["times"], BINS, 0, LONGEST)], "torch")
    return job.also(in_jax, "jax").also(counted, "numpy")


def asian_option() -> Job:
    """The draws are stored, since each library's random numbers are its own."""
    paths, days = 20_011, 63
    day = 1 / 252

    def price(lib: Any, t: Any) -> Any:
        returns = (RATE - VOLATILITY**2 / 2) * day + VOLATILITY * math.sqrt(day) * t["draws"]
        averages = SPOT * lib.exp(returns.cumsum(1)).mean(1)
        return [math.exp(-RATE * days * day) * lib.relu(averages - STRIKE).mean()]

    set_up = derived(draws=lambda t: t.randn([paths, days], seed=1, dtype="float64"))
    job = Job({}, traced(lambda t: price(TENSORD, t)), price, 1e-9, set_up=set_up)
    return job.also(price, "jax", "numpy")


JOBS = {
    "z-scores by column, 250,007 x 37 float64": z_scores,
    "covariance, 3,001 x 97 float64": covariance,
    "histogram of 5,000,011 in 200 bins": histogram,
    "Monte Carlo Asian option, 20,011 x 63 float64": asian_option,
}
