"""The single large ops: some from the Torch set, and some beyond it."""

from dataclasses import replace

import numpy as np

from bench import numpy_forms as forms
from bench import torch_set
from bench.case import PAIR, Case, op, values_only

SEARCH = {
    "steps": [
        {"op": "matmul", "input": "tall", "other": "query", "as": "scores"},
        op("topk", input="scores", k=10, out=PAIR),
    ]
}
HALF_SQUARED_ERROR = {
    "steps": [
        {"op": "sub", "input": "x", "other": "y", "as": "error"},
        {"op": "square", "input": "error", "as": "error"},
        {"op": "mul", "input": "error", "other": 0.5, "as": "error"},
        op("sum", input="error"),
    ]
}

# The cases taken from the Torch set, with the memory traffic of the memory-bound ones.
FROM_TORCH_SET = {
    "add, a scalar": ("copy", 128),
    "mul": ("combine", 192),
    "add_, a scalar": ("update", 128),
    "remainder, int32 by a scalar": None,
    "fmod, a scalar": None,
    "sum": ("read", 64),
    "sum, dim 0": ("read", 64),
    "max, dim 1": ("read", 64),
    "max, dim 0": ("read", 64),
    "var": ("read", 64),
    "medianall": None,
    "median, dim 1": None,
    "take": None,
    "index, two axes": None,
    "cat, dim 0": ("copy", 256),
    "tril": ("copy", 96),
    "nonzero, a tenth": None,
    "arange, int64": ("write", 64),
}
BY_NAME = {case.name: case for case in torch_set.CASES}

CASES = [
    *(replace(BY_NAME[name], traffic=traffic) for name, traffic in FROM_TORCH_SET.items()),
    Case(
        "index_select, 100,000 of 200,000 rows",
        op("index_select", input="tall", dim=0, index="tall_rows"),
        lambda d: d.tall.take(d.tall_rows, axis=0),
        lambda d: d.tall.index_select(0, d.tall_rows),
    ),
    Case(
        "index_add_, 100,000 of 200,000 rows",
        op("index_add_", input="tall", dim=0, index="tall_rows", source="tall_updates"),
        lambda d: forms.added_at(d.tall, d.tall_rows, d.tall_updates),
        lambda d: d.tall.index_add_(0, d.tall_rows, d.tall_updates),
    ),
    Case(
        "matmul, 2048 x 2048",
        op("matmul", input="a", other="b"),
        lambda d: d.a @ d.b,
    ),
    Case(
        "matmul, then topk",
        SEARCH,
        lambda d: forms.top(d.tall @ d.query, 10),
        lambda d: (d.tall @ d.query).topk(10),
        traffic=("read", 97.7),
    ),
    Case(
        "sum((x - y)^2 * 0.5)",
        HALF_SQUARED_ERROR,
        lambda d: ((d.x - d.y) ** 2 * 0.5).sum(),
        lambda d: (d.x - d.y).square_().mul_(0.5).sum(),
        traffic=("read", 128),
    ),
    Case(
        "softmax, dim 1",
        op("softmax", input="x", dim=1),
        lambda d: forms.softmax(d.x, 1),
        lambda d: d.x.softmax(1),
    ),
    Case(
        "sort, dim 1",
        op("sort", input="x", dim=1, out=PAIR),
        lambda d: forms.sorted_rows(d.x),
        lambda d: d.x.sort(dim=1, stable=True),
        comparable=values_only,
    ),
    Case(
        "exp, float64",
        op("exp", input="doubles"),
        lambda d: np.exp(d.doubles),
        lambda d: d.doubles.exp(),
    ),
    Case(
        "mul, float16 by a scalar",
        op("mul", input="halves", other=1.5),
        lambda d: d.halves * 1.5,
        traffic=("copy", 128),
    ),
]
