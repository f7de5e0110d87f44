"""Twelve whole jobs in float32, each as a user would write it for tensord and for PyTorch.

Each function takes a scale, by which the work grows. None names a device.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from bench.gpu_operands import between, integers, reals
from bench.job import Job, Tensors, stored, traced
from bench.job_minilm import minilm
from tensord import Expression, Session

RATE, VOLATILITY = 0.02, 0.3
SOFTENING = 0.01
CENTRES, GROUPS = 100, 5000


def scaled(size: int, scale: float, least: int = 1) -> int:
    return max(least, round(size * scale))


def written_alike(formula: Callable[[Any], Any], operands: Tensors, tolerance: float = 1e-4) -> Job:
    """A job whose formula is written the same for the Python client and for PyTorch."""
    return Job(dict(operands), stored(formula), lambda _, t: formula(t), tolerance)


def black_scholes(scale: float) -> Job:
    def normal(x: Any) -> Any:
        return 0.5 * (1 + (x / math.sqrt(2)).erf())

    def call_prices(t: Any) -> Any:
        spot, strike, years = t["spot"], t["strike"], t["years"]
        spread = VOLATILITY * years.sqrt()
        d1 = ((spot / strike).log() + (RATE + VOLATILITY**2 / 2) * years) / spread
        return spot * normal(d1) - strike * (-RATE * years).exp() * normal(d1 - spread)

    count = scaled(3_000_000, scale)
    prices = between(50, 150, count)
    return written_alike(
        call_prices, {"spot": prices, "strike": prices, "years": between(0.1, 3, count)}
    )


def stencil(scale: float) -> Job:
    def smoothed(t: Any) -> Any:
        u = t["grid"]
        return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    side = scaled(2500, math.sqrt(scale), least=3)
    return written_alike(smoothed, {"grid": reals(side, side)})


def forces(scale: float) -> Job:
    def pulls(t: Any) -> Any:
        offsets = t["bodies"][None, :, :] - t["bodies"][:, None, :]
        squares = (offsets * offsets).sum(-1) + SOFTENING
        return (offsets * (squares.rsqrt() / squares)[:, :, None]).sum(1)

    return written_alike(pulls, {"bodies": reals(scaled(2100, math.sqrt(scale)), 3)}, 1e-3)


def residual_norm(scale: float) -> Job:
    def theirs(torch: Any, t: Tensors) -> Any:
        return torch.nn.functional.gelu(torch.nn.functional.layer_norm(t["x"] + t["r"], [1000]))

    rows = reals(scaled(6000, scale), 1000)
    return Job(
        {"x": rows, "r": rows}, stored(lambda t: (t["x"] + t["r"]).layer_norm().gelu()), theirs
    )


def attention(scale: float) -> Job:
    def mixed(t: Any) -> Any:
        return (t["q"] @ t["k"].transpose(1, 2) / math.sqrt(64)).softmax(-1) @ t["v"]

    return written_alike(mixed, dict.fromkeys("qkv", reals(scaled(10, scale), 600, 64)), 1e-3)


def search(queries: int, scale: float) -> Job:
    def best(t: Any) -> Any:
        scores = t["table"] @ t["queries"] if queries == 1 else t["queries"] @ t["table"].T
        return scores.topk(10)

    operands = {
        "table": reals(scaled(150_000, scale, least=10), 256),
        "queries": reals(256) if queries == 1 else reals(queries, 256),
    }
    return Job(operands, traced(best), lambda _, t: best(t))


def sums_and_counts(rows: Any, groups: Any, size: int) -> tuple[Any, Any]:
    """Group sums and counts in PyTorch. Avoids bincount, which syncs and cannot be compiled."""
    sums = rows.new_zeros(size, *rows.shape[1:]).index_add_(0, groups, rows)
    return sums, rows.new_zeros(size).index_add_(0, groups, rows.new_ones(len(rows)))


def k_means_step(scale: float) -> Job:
    def ours(t: Session) -> Expression:
        nearest = t["points"].cdist(t["centres"]).argmin(1)
        return t["points"].group_reduce(nearest, CENTRES, "mean")

    def theirs(torch: Any, t: Tensors) -> Any:
        nearest = torch.cdist(t["points"], t["centres"]).argmin(1)
        sums, counts = sums_and_counts(t["points"], nearest, CENTRES)
        return sums / counts[:, None]

    # Enough points that no centre is left without one.
    points = reals(scaled(300_000, scale, least=30 * CENTRES), 24)
    # A point that is about as near to two centres may go to either.
    return Job(
        {"points": points, "centres": between(-1, 1, CENTRES, 24)}, stored(ours), theirs, 1e-2
    )


def logistic_gradient(scale: float) -> Job:
    count = scaled(400_000, scale)

    def gradient(t: Any) -> list[Any]:
        errors = (t["features"] @ t["weights"]).sigmoid() - t["labels"]
        return [t["features"].T @ errors / count]

    operands = {
        "features": reals(count, 50),
        "labels": integers(2, count, dtype="float32"),
        "weights": between(-0.3, 0.3, 50),
    }
    return Job(operands, traced(gradient), lambda _, t: gradient(t), 1e-3)


def group_means(scale: float) -> Job:
    def theirs(_: Any, t: Tensors) -> Any:
        sums, counts = sums_and_counts(t["values"], t["groups"], GROUPS)
        return sums / counts

    count = scaled(6_000_000, scale, least=20 * GROUPS)
    operands = {"values": reals(count), "groups": integers(GROUPS, count)}
    program = stored(lambda t: t["values"].group_reduce(t["groups"], GROUPS, "mean"))
    return Job(operands, program, theirs, 1e-3)


def embedding_bag(scale: float) -> Job:
    def theirs(torch: Any, t: Tensors) -> Any:
        return torch.nn.functional.embedding_bag(t["bags"], t["table"], mode="mean")

    rows = scaled(500_000, math.sqrt(scale))  # the work follows the bags, not the table
    operands = {"table": reals(rows, 64), "bags": integers(rows, scaled(6000, scale), 40)}
    return Job(operands, stored(lambda t: t["table"].embedding_bag(t["bags"])), theirs)


def network(scale: float) -> Job:
    def forward(linear: Callable[[Any, Any, Any], Any], t: Any) -> Any:
        x = linear(t["rows"], t["weight0"], t["bias0"]).relu()
        x = linear(x, t["weight1"], t["bias1"]).relu()
        return linear(x, t["weight2"], t["bias2"])

    operands = {"rows": reals(scaled(48, scale), 784)}
    for layer, (inputs, outputs) in enumerate(pairwise([784, 1024, 1024, 10])):
        operands[f"weight{layer}"] = between(-0.05, 0.05, outputs, inputs)
        operands[f"bias{layer}"] = between(-0.05, 0.05, outputs)
    program = stored(partial(forward, Expression.linear))
    return Job(operands, program, lambda torch, t: forward(torch.nn.functional.linear, t))


def sentences(count: int, tokens: int, scale: float) -> Job:
    return minilm(scaled(count, scale), tokens)


class Definition(NamedTuple):
    at_scale: Callable[[float], Job]
    # The scale that keeps a large GPU busy; None where that would only repeat another job.
    large: float | None


JOBS = {
    "Black-Scholes prices, 3,000,000": Definition(black_scholes, 64),
    "five-point stencil, 2,500 x 2,500": Definition(stencil, 42),
    "all-pairs forces, 2,100 x 3": Definition(forces, 64),
    "gelu(layer_norm(x + r)), 6,000 x 1,000": Definition(residual_norm, 44),
    "attention, 10 x 600 x 64": Definition(attention, 64),
    "top 10 of 150,000 x 256, 24 queries": Definition(partial(search, 24), 7),
    "top 10 of 150,000 x 256, one query": Definition(partial(search, 1), 7),
    "k-means step, 300,000 x 24, 100 centres": Definition(k_means_step, 16),
    "logistic gradient, 400,000 x 50": Definition(logistic_gradient, 13),
    "mean of 6,000,000 in 5,000 groups": Definition(group_means, 16),
    "embedding_bag, 6,000 x 40 of 500,000 x 64": Definition(embedding_bag, 64),
    "three-layer network, 48 rows": Definition(network, 512),
    "MiniLM-L6, 1 x 12 tokens": Definition(partial(sentences, 1, 12), None),
    "MiniLM-L6, 1 x 128 tokens": Definition(partial(sentences, 1, 128), None),
    "MiniLM-L6, 16 x 128 tokens": Definition(partial(sentences, 16, 128), 16),
}
