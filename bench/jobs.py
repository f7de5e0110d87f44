"""Twelve whole jobs in float32, each as a user would write it for tensord and for its peers.

Each function takes a scale, by which the work grows. None names a device.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from bench import faiss_forms
from bench.dialects import TENSORD
from bench.gpu_operands import between, integers, reals
from bench.job import Job, Tensors, stored, traced, written_alike
from bench.job_minilm import minilm
from bench.onnx_forms import graph
from tensord import Expression, Session

RATE, VOLATILITY = 0.02, 0.3
SOFTENING = 0.01
CENTRES, GROUPS = 100, 5000


def scaled(size: int, scale: float, least: int = 1) -> int:
    return max(least, round(size * scale))


def black_scholes(scale: float) -> Job:
    def call_prices(lib: Any, t: Any) -> Any:
        def normal(x: Any) -> Any:
            return 0.5 * (1 + lib.erf(x / math.sqrt(2)))

        spot, strike, years = t["spot"], t["strike"], t["years"]
        spread = VOLATILITY * lib.sqrt(years)
        d1 = (lib.log(spot / strike) + (RATE + VOLATILITY**2 / 2) * years) / spread
        return spot * normal(d1) - strike * lib.exp(-RATE * years) * normal(d1 - spread)

    count = scaled(3_000_000, scale)
    prices = between(50, 150, count)
    return written_alike(
        call_prices, {"spot": prices, "strike": prices, "years": between(0.1, 3, count)}, "jax"
    )


def stencil(scale: float) -> Job:
    def smoothed(_: Any, t: Any) -> Any:
        u = t["grid"]
        return 0.2 * (u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    side = scaled(2500, math.sqrt(scale), least=3)
    return written_alike(smoothed, {"grid": reals(side, side)}, "jax", "numpy")


def forces(scale: float) -> Job:
    def pulls(lib: Any, t: Any) -> Any:
        offsets = t["bodies"][None, :, :] - t["bodies"][:, None, :]
        squares = (offsets * offsets).sum(-1) + SOFTENING
        return (offsets * (lib.rsqrt(squares) / squares)[:, :, None]).sum(1)

    def by_coordinate(lib: Any, t: Tensors) -> Any:
        """Avoids a last dim of 3, which the peers do not vectorise."""
        x, y, z = (each[None, :] - each[:, None] for each in t["bodies"].T)
        squares = x * x + y * y + z * z + SOFTENING
        strengths = lib.rsqrt(squares) / squares
        return lib.stack([(offsets * strengths).sum(1) for offsets in (x, y, z)], 1)

    operands = {"bodies": reals(scaled(2100, math.sqrt(scale)), 3)}
    job = written_alike(pulls, operands, "jax", tolerance=1e-3)
    return job.also(by_coordinate, "jax", "torch", "numpy")


def residual_norm(scale: float) -> Job:
    def theirs(torch: Any, t: Tensors) -> Any:
        return torch.nn.functional.gelu(torch.nn.functional.layer_norm(t["x"] + t["r"], [1000]))

    rows = reals(scaled(6000, scale), 1000)
    program = stored(lambda t: (t["x"] + t["r"]).layer_norm().gelu())
    model = """
        size = Constant<value = int64[1] {1000}>()
        ones = ConstantOfShape<value = float[1] {1}>(size)
        sums = Add(x, r)
        normal = LayerNormalization(sums, ones)
        y = Gelu(normal)
    """
    job = Job({"x": rows, "r": rows}, program, theirs)
    return job.also(theirs, "jax").also(graph(model, ["x", "r"]), "onnxruntime")


def attention(scale: float) -> Job:
    def mixed(lib: Any, t: Any) -> Any:
        return lib.softmax(t["q"] @ lib.swapaxes(t["k"], 1, 2) / math.sqrt(64), -1) @ t["v"]

    def fused(torch: Any, t: Tensors) -> Any:
        """The fused kernel needs a dim of heads."""
        return torch.nn.functional.scaled_dot_product_attention(*(t[n][None] for n in "qkv"))[0]

    operands = dict.fromkeys("qkv", reals(scaled(10, scale), 600, 64))
    model = graph("y = com.microsoft.MultiHeadAttention<num_heads = 1>(q, k, v)", operands)
    job = written_alike(mixed, operands, "jax", "numpy", tolerance=1e-3)
    return job.also(fused, "torch").also(model, "onnxruntime")


def search(queries: int, scale: float) -> Job:
    def best(lib: Any, t: Any) -> Any:
        scores = t["table"] @ t["queries"] if queries == 1 else t["queries"] @ t["table"].T
        return lib.topk(scores, 10)

    operands = {
        "table": reals(scaled(150_000, scale, least=10), 256),
        "queries": reals(256) if queries == 1 else reals(queries, 256),
    }
    job = Job(operands, traced(partial(best, TENSORD)), best).also(best, "jax", "numpy")
    return job.also(faiss_forms.search, "faiss")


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

    def by_a_product(torch: Any, t: Tensors) -> Any:
        points, centres = t["points"], t["centres"]
        # min finds the index sooner than argmin does.
        nearest = torch.addmm(centres.square().sum(1), points, centres.T, alpha=-2).min(1).indices
        sums, counts = sums_and_counts(points, nearest, CENTRES)
        return sums / counts[:, None]

    def in_jax(jnp: Any, t: Tensors) -> Any:
        points, centres = t["points"], t["centres"]
        nearest = ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)
        sums = jnp.jax.ops.segment_sum(points, nearest, CENTRES)
        return sums / jnp.bincount(nearest, length=CENTRES)[:, None]

    # Enough points that no centre is left without one.
    points = reals(scaled(300_000, scale, least=30 * CENTRES), 24)
    # A point that is about as near to two centres may go to either.
    job = Job(
        {"points": points, "centres": between(-1, 1, CENTRES, 24)}, stored(ours), theirs, 1e-2
    )
    job = job.also(by_a_product, "torch").also(in_jax, "jax")
    return job.also(faiss_forms.k_means_step, "faiss")


def logistic_gradient(scale: float) -> Job:
    count = scaled(400_000, scale)

    def gradient(lib: Any, t: Any) -> list[Any]:
        errors = lib.sigmoid(t["features"] @ t["weights"]) - t["labels"]
        return [t["features"].T @ errors / count]

    def as_sums(jnp: Any, t: Tensors) -> list[Any]:
        """XLA fuses these, and not the products."""
        errors = jnp.sigmoid((t["features"] * t["weights"]).sum(1)) - t["labels"]
        return [(t["features"] * errors[:, None]).mean(0)]

    operands = {
        "features": reals(count, 50),
        "labels": integers(2, count, dtype="float32"),
        "weights": between(-0.3, 0.3, 50),
    }
    job = Job(operands, traced(partial(gradient, TENSORD)), gradient, 1e-3)
    return job.also(gradient, "jax", "numpy").also(as_sums, "jax")


def group_means(scale: float) -> Job:
    def theirs(_: Any, t: Tensors) -> Any:
        sums, counts = sums_and_counts(t["values"], t["groups"], GROUPS)
        return sums / counts

    def counted(lib: Any, t: Tensors) -> Any:
        return lib.bincount(t["groups"], t["values"], GROUPS) / lib.bincount(
            t["groups"], None, GROUPS
        )

    def in_jax(jnp: Any, t: Tensors) -> Any:
        total = partial(jnp.bincount, t["groups"], length=GROUPS)
        return total(t["values"]) / total()

    count = scaled(6_000_000, scale, least=20 * GROUPS)
    operands = {"values": reals(count), "groups": integers(GROUPS, count)}
    program = stored(lambda t: t["values"].group_reduce(t["groups"], GROUPS, "mean"))
    return Job(operands, program, theirs, 1e-3).also(counted, "torch", "numpy").also(in_jax, "jax")


def embedding_bag(scale: float) -> Job:
    def theirs(torch: Any, t: Tensors) -> Any:
        return torch.nn.functional.embedding_bag(t["bags"], t["table"], mode="mean")

    def in_jax(_: Any, t: Tensors) -> Any:
        """A gather for each place in a bag, since XLA stores the whole result of a single one."""
        return sum(t["table"][rows] for rows in t["bags"].T) / t["bags"].shape[1]

    rows = scaled(500_000, math.sqrt(scale))  # the work follows the bags, not the table
    operands = {"table": reals(rows, 64), "bags": integers(rows, scaled(6000, scale), 40)}
    job = Job(operands, stored(lambda t: t["table"].embedding_bag(t["bags"])), theirs)
    return job.also(in_jax, "jax")


def network(scale: float) -> Job:
    def forward(lib: Any, t: Any) -> Any:
        linear = lib.nn.functional.linear
        x = lib.relu(linear(t["rows"], t["weight0"], t["bias0"]))
        x = lib.relu(linear(x, t["weight1"], t["bias1"]))
        return linear(x, t["weight2"], t["bias2"])

    operands = {"rows": reals(scaled(48, scale), 784)}
    for layer, (inputs, outputs) in enumerate(pairwise([784, 1024, 1024, 10])):
        operands[f"weight{layer}"] = between(-0.05, 0.05, outputs, inputs)
        operands[f"bias{layer}"] = between(-0.05, 0.05, outputs)
    model = """
        sums0 = Gemm<transB = 1>(rows, weight0, bias0)
        hidden0 = Relu(sums0)
        sums1 = Gemm<transB = 1>(hidden0, weight1, bias1)
        hidden1 = Relu(sums1)
        y = Gemm<transB = 1>(hidden1, weight2, bias2)
    """
    job = written_alike(forward, operands, "jax", "numpy")
    return job.also(graph(model, ["rows"]), "onnxruntime")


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
