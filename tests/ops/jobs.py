"""Programs that are large enough to run as pipelines, written as formulas."""

import numpy as np

from tests.ops.data import BF16, F16, F32, F64, I8


class Steps:
    """Each method adds a step of that op, and gives the name or names of its results."""

    def __init__(self):
        self.steps = []

    def __getattr__(self, op):
        def add(input=None, other=None, **params):
            count = 2 if op in ("topk", "sort", "max") else 1
            names = [f"v{len(self.steps)}_{number}" for number in range(count)]
            operands = {"input": input, "other": other}
            given = {key: value for key, value in operands.items() if value is not None}
            self.steps.append({"op": op, **given, **params, "as": names if count > 1 else names[0]})
            return names if count > 1 else names[0]

        return add

    def t(self, name):
        return self.transpose(name, dim0=-1, dim1=-2)


def normal(rng, *shape, dtype=F32):
    """Of so many sizes that the order of a sum shows in its bits."""
    return np.ldexp(rng.standard_normal(shape), rng.integers(-3, 2, shape)).astype(dtype)


def attention(s, rng):
    scores = s.masked_fill(s.div(s.matmul("q", s.t("k")), 5), mask="padding", value="-Infinity")
    operands = {"q": normal(rng, 2, 3, 131, 21), "padding": rng.random((2, 1, 1, 307)) < 0.2}
    operands |= {"k": normal(rng, 2, 3, 307, 21), "v": normal(rng, 2, 3, 307, 19)}
    return operands, [s.matmul(s.softmax(scores, dim=-1), "v")]


def feed_forward(rows, dtype):
    def job(s, rng):
        hidden = s.gelu(s.linear("x", weight="up", bias="bias"))
        result = s.layer_norm(s.add(s.matmul(hidden, "down"), "x"))
        shapes = {"x": (rows, 67), "up": (523, 67), "bias": (523,), "down": (523, 67)}
        return {name: normal(rng, *shape, dtype=dtype) for name, shape in shapes.items()}, [result]

    return job


def kept_scores(s, rng):
    """A product that is cut into blocks, and is a result too."""
    scores = s.matmul("a", s.t("b"))
    operands = {"a": normal(rng, 13, 300), "b": normal(rng, 3001, 300, dtype=BF16)}
    return operands, [scores, s.tanh(scores), s.argmax(scores, dim=1), s.sum(scores, dim=1)]


def rows_within_scores(s, rng):
    """Each score has a short row of its own, which cannot be written in blocks."""
    spread = s.mul(s.unsqueeze(s.matmul("a", "b"), dim=2), "levels")
    operands = {"a": normal(rng, 8, 64), "b": normal(rng, 64, 3001), "levels": normal(rng, 3)}
    return operands, [s.sum(spread, dim=2), s.cumsum(spread, dim=2), *s.topk(spread, k=2)]


def kernel_density(s, rng):
    weights = s.exp(s.match("a", "b", gain=-0.5))
    return {"a": normal(rng, 101, 5), "b": normal(rng, 9001, 5)}, [s.mean(weights, dim=1)]


def search(queries, dtype, table_first=False):
    def job(s, rng):
        scores = s.matmul("table", s.t("q")) if table_first else s.matmul("q", s.t("table"))
        scaled = s.mul(scores, s.unsqueeze("scales", dim=1) if table_first else "scales")
        operands = {
            "table": (normal(rng, 10_007, 41) * 9).astype(dtype),
            "q": normal(rng, queries, 41),
        }
        return operands | {"scales": normal(rng, 10_007)}, s.topk(
            scaled, k=7, dim=0 if table_first else 1
        )

    return job


def k_means(s, rng):
    nearest = s.argmin(s.cdist("points", "centres"), dim=1)
    means = s.group_reduce("points", index=nearest, size=37, reduce="mean")
    sums = s.index_add("centres", dim=0, index=nearest, source="points")
    highest = s.group_reduce("points", index=nearest, size=37, reduce="max")
    return {"points": normal(rng, 9001, 19), "centres": normal(rng, 37, 19)}, [means, sums, highest]


def gradient(*classes):
    def job(s, rng):
        errors = s.sub(s.sigmoid(s.matmul("x", "w")), "y")
        operands = {"x": normal(rng, 9001, 43), "w": normal(rng, 43, *classes)}
        results = [s.matmul(s.t("x"), errors), s.sum(errors, dim=0)]
        return operands | {"y": normal(rng, 9001, *classes)}, results

    return job


def covariance(s, rng):
    centred = s.sub("x", s.mean("x", dim=0))
    products = [s.matmul(s.t(centred), centred), s.matmul(s.t("x"), centred)]
    return {"x": normal(rng, 3001, 53)}, products


def column_totals(s, rng):
    weights = s.softmax("x", dim=1)
    results = [s.var(weights, dim=0), s.argmax(weights, dim=0), s.sum(weights)]
    return {"x": normal(rng, 3001, 77, dtype=F64)}, results


def rows_in_order(s, rng):
    running = s.cumsum(s.add("x", s.rand(shape=[2003, 91], seed=3)), dim=1)
    values, indices = s.sort(running, dim=1)
    picked = s.gather(s.log_softmax(values, dim=1), dim=1, index="labels")
    operands = {"x": normal(rng, 2003, 91), "labels": rng.integers(-91, 91, (2003, 2))}
    return operands, [picked, indices, *s.max(running, dim=1)]


def few_of_a_formula(s, rng):
    """Only the gathered elements are computed, from operands of every kind."""
    logs = s.log_softmax(s.matmul("x", "weights"), dim=1)
    shifted = s.masked_fill(s.add(s.mul(logs, 3), "row"), mask="hidden", value=-7)
    operands = {"x": normal(rng, 307, 19), "weights": normal(rng, 19, 1009, dtype=F16)}
    operands |= {"row": normal(rng, 1009, dtype=F64), "hidden": rng.random((307, 1)) < 0.2}
    operands |= {"labels": rng.integers(-1009, 1009, (301, 2))}
    operands |= {"rows": rng.integers(0, 307, (3, 1009))}
    return operands, [
        s.gather(shifted, dim=1, index="labels"),
        s.gather(s.cast(logs, dtype="bfloat16"), dim=0, index="rows"),
    ]


def rare_rows(s, rng):
    """The last tile meets squares that overflow, and a sum that does."""
    x = normal(rng, 2003, 91, dtype=F64)
    x[-1] *= 1e300
    x[-2, :4] = [1e308, 1e308, -1e308, -1e308]
    shifted = s.add("x", 1)
    return {"x": x}, [s.normalize(shifted), s.layer_norm(shifted), s.sum(shifted)]


def groups_with_gaps(s, rng):
    x = normal(rng, 100_003)
    x[rng.integers(0, len(x), 5)] = np.nan
    operands = {"x": x, "groups": rng.integers(-50, 50, len(x))}
    ways = ("sum", "mean", "count")
    return operands, [s.group_reduce("x", index="groups", size=50, reduce=way) for way in ways]


JOBS = {
    "attention": attention,
    "feed-forward on 5 rows": feed_forward(5, F32),
    "feed-forward on 401 rows": feed_forward(401, F32),
    "feed-forward in float64": feed_forward(211, F64),
    "feed-forward in float16": feed_forward(211, F16),
    "kept scores": kept_scores,
    "rows within scores": rows_within_scores,
    "kernel density": kernel_density,
    "search for one": search(1, F16),
    "search for 11": search(11, F32),
    "search for 101 in int8": search(101, I8),
    "search with the table first": search(11, F32, table_first=True),
    "k-means": k_means,
    "logistic gradient": gradient(),
    "gradient for 7 classes": gradient(7),
    "covariance": covariance,
    "column totals": column_totals,
    "rows in order": rows_in_order,
    "a few elements of a formula": few_of_a_formula,
    "rare rows": rare_rows,
    "groups with gaps": groups_with_gaps,
}
