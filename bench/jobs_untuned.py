"""Jobs that tensord has not been tuned on. One that prompts any tuning belongs with the others."""

import math
from typing import Any

from bench.dialects import TENSORD
from bench.gpu_operands import between, integers, reals, widened
from bench.job import Job, Tensors, stored, traced, written_alike

DAMPING, WINDOW = 0.85, 30


def lstm_step() -> Job:
    rows, width = 61, 448

    def step(lib: Any, t: Any) -> Any:
        linear = lib.nn.functional.linear
        gates = linear(t["x"], t["w_x"], t["b_x"]) + linear(t["h"], t["w_h"], t["b_h"])
        enter, forget, news, leave = (gates[:, n * width : (n + 1) * width] for n in range(4))
        cell = lib.sigmoid(forget) * t["c"] + lib.sigmoid(enter) * lib.tanh(news)
        return lib.sigmoid(leave) * lib.tanh(cell)

    def built_in(torch: Any, t: Tensors) -> Any:
        weights = (t[name] for name in ("w_x", "w_h", "b_x", "b_h"))
        return torch.lstm_cell(t["x"], (t["h"], t["c"]), *weights)[0]

    operands = dict.fromkeys(["x", "h", "c"], reals(rows, width))
    operands |= dict.fromkeys(["w_x", "w_h"], between(-0.05, 0.05, 4 * width, width))
    operands |= dict.fromkeys(["b_x", "b_h"], between(-0.05, 0.05, 4 * width))
    return written_alike(step, operands, "jax", "numpy").also(built_in, "torch")


def mixture_step() -> Job:
    """The new means of a mixture of Gaussians with diagonal covariances and equal weights."""

    def means(lib: Any, t: Any) -> Any:
        x, centres, precisions = t["x"], t["centres"], t["precisions"]
        own = lib.sum(lib.log(precisions) - centres * centres * precisions, 1)
        fit = x @ (centres * precisions).T + (own - (x * x) @ precisions.T) / 2
        shares = lib.softmax(fit, 1)
        return shares.T @ x / lib.sum(shares, 0)[:, None]

    operands = {
        "x": reals(120_011, 21),
        "centres": between(-1, 1, 13, 21),
        "precisions": between(0.5, 2, 13, 21),
    }
    return written_alike(means, operands, "jax", "numpy", tolerance=1e-3)


def page_rank() -> Job:
    nodes, edges = 100_003, 2_000_003

    def flows(t: Any) -> Any:
        return (t["ranks"] / t["degrees"])[t["sources"]]

    def ours(t: Any) -> Any:
        return DAMPING * flows(t).group_reduce(t["targets"], nodes, "sum") + (1 - DAMPING)

    def counted(lib: Any, t: Tensors) -> Any:
        return DAMPING * lib.bincount(t["targets"], flows(t), nodes) + (1 - DAMPING)

    def added(_: Any, t: Tensors) -> Any:
        sent = (t["ranks"] / t["degrees"]).index_select(0, t["sources"])
        return DAMPING * sent.new_zeros(nodes).index_add_(0, t["targets"], sent) + (1 - DAMPING)

    def in_jax(jnp: Any, t: Tensors) -> Any:
        return DAMPING * jnp.jax.ops.segment_sum(flows(t), t["targets"], nodes) + (1 - DAMPING)

    operands = {
        "ranks": between(0.5, 1.5, nodes),
        "degrees": between(1, 40, nodes),
        "sources": integers(nodes, edges),
        "targets": integers(nodes, edges),
    }
    return Job(operands, stored(ours), added).also(counted, "torch", "numpy").also(in_jax, "jax")


def late_interaction() -> Job:
    """Each of a query's tokens takes its best match in a document, and those are summed."""

    def best(lib: Any, t: Any) -> Any:
        matches = t["documents"] @ t["query"].T / math.sqrt(128)
        return lib.topk(lib.sum(lib.amax(matches, 1), 1), 10)

    operands = {"documents": reals(1009, 67, 128), "query": reals(29, 128)}
    return Job(operands, traced(lambda t: best(TENSORD, t)), best).also(best, "jax", "numpy")


def rolling_scores() -> Job:
    def scores(lib: Any, t: Any) -> Any:
        def rolling_mean(x: Any) -> Any:
            running = x.cumsum(1)
            return (running[:, WINDOW:] - running[:, :-WINDOW]) / WINDOW

        mean, squares = rolling_mean(t["x"]), rolling_mean(t["x"] * t["x"])
        return (t["x"][:, WINDOW:] - mean) / lib.sqrt(squares - mean * mean)

    return written_alike(
        scores, {"x": widened(between(-1, 1, 503, 5003))}, "jax", "numpy", tolerance=1e-7
    )


JOBS = {
    "LSTM step, 61 x 448": lstm_step,
    "Gaussian mixture step, 120,011 x 21, 13 parts": mixture_step,
    "PageRank step, 2,000,003 edges": page_rank,
    "late-interaction top 10 of 1,009 x 67 x 128": late_interaction,
    "rolling z-scores, 503 x 5,003 float64": rolling_scores,
}
