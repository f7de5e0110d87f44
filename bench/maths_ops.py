"""Statistics, windows, layers, repeats and elementwise functions, on float32 unless stated."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from bench.case import PAIR, Case, Peer, op, values_only
from bench.operands import Recipe, integers, normal
from bench.service import Array

# The rows and columns of the main operand. Rows are a multiple of 12, to be cut into planes.
SIZES = {"1 MiB": (516, 509), "32 MiB": (2820, 2971)}


def recipes(rows: int, columns: int) -> Mapping[str, Recipe]:
    def of_normal(change: Callable[[Array], Array]) -> Recipe:
        return lambda random: change(normal(rows, columns)(random))

    count, heads = rows * columns, (2, 4, rows // 2, 48)
    return {
        **dict.fromkeys(["x", "y"], normal(rows, columns)),
        "unit": of_normal(lambda x: np.sin(x) * 0.99),
        "positive": of_normal(lambda x: 1 + abs(x)),
        "near_one": of_normal(lambda x: 1 + x / 1000),
        "gapped": of_normal(lambda x: np.where(x > 1.5, np.nan, x)),
        "coarse": of_normal(lambda x: np.round(5 * x)),
        "planes": normal(2, 6, rows // 12, columns),
        "signals": normal(12, rows // 12, columns),
        "variables": normal(24, count // 24),
        **dict.fromkeys(["points", "more_points"], normal(count // 3, 3)),
        **dict.fromkeys(["queries", "keys", "values"], normal(*heads)),
        **dict.fromkeys(["cube", "other_cube"], normal(12, rows // 12, columns // 4)),
        "corner": normal(rows // 4, columns // 4),
        "block": normal(4, 4),
        "row": normal(columns),
        "channels": lambda random: random.uniform(1, 2, 6).astype(np.float32),
        "edges": lambda random: np.sort(normal(200)(random)),
        "in_rows": integers(0, columns, rows, columns),
        "row_numbers": integers(0, rows, rows),
        "classes": integers(0, 50, count // 100),
        "ids": lambda random: random.permutation(count // 2) * 7919,
        "wanted": lambda random: random.integers(0, count // 2, count // 20) * 7919,
    }


def simple(name: str, numpy: Peer | None, pytorch: Peer, /, **params: Any) -> Case:
    comparable = values_only if "out" in params else list
    # PyTorch finds the places to interpolate at in float32, and tensord in float64.
    tolerance = 1e-2 if params.get("mode") == "bilinear" else 1e-3
    return Case(name, op(name.partition(",")[0], **params), numpy, pytorch, tolerance, comparable)


def elementwise(name: str, in_numpy: str | None, *operands: str) -> Case:
    def form(library: Any, function: str) -> Peer:
        return lambda d: getattr(library, function)(*(getattr(d, each) for each in operands))

    pytorch = form(torch if hasattr(torch, name) else functional, name)
    params = dict(zip(("input", "other"), operands, strict=False))
    return simple(name, form(np, in_numpy) if in_numpy else None, pytorch, **params)


def _indexed(d: Any) -> Any:
    """pandas keeps its hash table from call to call, as tensord does."""
    if not hasattr(d, "table"):
        d.table = pd.Index(np.asarray(d.ids))
    return d.table.get_indexer(np.asarray(d.wanted))


ELEMENTWISE = [
    *(elementwise(name, name, "x") for name in ("tan", "sinh", "cosh")),
    *(elementwise(f"a{name}", f"arc{name}", "unit") for name in ("sin", "cos", "tanh")),
    *(elementwise(f"a{name}", f"arc{name}", "positive") for name in ("tan", "sinh", "cosh")),
    *(elementwise(name, None, "x") for name in ("erfc", "silu", "softplus", "leaky_relu", "elu")),
    elementwise("lgamma", None, "positive"),
    elementwise("atan2", "arctan2", "x", "y"),
    *(
        elementwise(name, name, "x", "y")
        for name in ("hypot", "logaddexp", "isclose", "floor_divide")
    ),
    simple("lerp", None, lambda d: d.x.lerp(d.y, 0.3), input="x", other="y", weight=0.3),
]

STATISTICS = [
    simple(
        "nansum",
        lambda d: np.nansum(d.gapped, 1),
        lambda d: d.gapped.nansum(1),
        input="gapped",
        dim=1,
    ),
    simple(
        "nanmean",
        lambda d: np.nanmean(d.gapped, 0),
        lambda d: d.gapped.nanmean(0),
        input="gapped",
        dim=0,
    ),
    simple("nanmedian", None, lambda d: d.gapped.nanmedian(1), input="gapped", dim=1, out=PAIR),
    simple(
        "nanquantile",
        lambda d: np.nanquantile(d.gapped, 0.9, 1),
        lambda d: d.gapped.nanquantile(0.9, 1),
        input="gapped",
        q=0.9,
        dim=1,
    ),
    simple(
        "histogram",
        lambda d: np.histogram(d.coarse, 67)[0],
        lambda d: d.coarse.histc(67),
        input="coarse",
        bins=67,
        out=PAIR,
    ),
    simple(
        "bucketize",
        lambda d: np.searchsorted(d.edges, d.x),
        lambda d: torch.bucketize(d.x, d.edges),
        input="x",
        boundaries="edges",
    ),
    simple(
        "cov",
        lambda d: np.cov(d.variables, dtype="f"),
        lambda d: d.variables.cov(),
        input="variables",
    ),
    simple(
        "corrcoef",
        lambda d: np.corrcoef(d.variables, dtype="f"),
        lambda d: d.variables.corrcoef(),
        input="variables",
    ),
    simple("diff", lambda d: np.diff(d.x), lambda d: d.x.diff(), input="x"),
    simple(
        "cumprod",
        lambda d: d.near_one.cumprod(1),
        lambda d: d.near_one.cumprod(1),
        input="near_one",
        dim=1,
    ),
    simple("cummax", None, lambda d: d.x.cummax(1), input="x", dim=1, out=PAIR),
    simple("cummin, dim 0", None, lambda d: d.x.cummin(0), input="x", dim=0, out=PAIR),
    simple("mode", None, lambda d: d.coarse.mode(), input="coarse", out=PAIR),
    simple(
        "scatter_reduce, amax",
        None,
        lambda d: d.x.scatter_reduce(1, d.in_rows, d.y, "amax"),
        input="x",
        dim=1,
        index="in_rows",
        source="y",
        reduce="amax",
    ),
    simple(
        "index_reduce, mean",
        None,
        lambda d: d.x.index_reduce(0, d.row_numbers, d.y, "mean"),
        input="x",
        dim=0,
        index="row_numbers",
        source="y",
        reduce="mean",
    ),
    simple("lookup, against pandas", None, _indexed, input="ids", other="wanted"),
]

PRODUCTS = [
    simple(
        "einsum, bik,bjk",
        lambda d: d.cube @ d.other_cube.mT,
        lambda d: torch.einsum("bik,bjk->bij", d.cube, d.other_cube),
        equation="bik,bjk->bij",
        tensors=["cube", "other_cube"],
    ),
    simple(
        "einsum, ij,ij",
        lambda d: np.einsum("ij,ij->i", d.x, d.y),
        lambda d: torch.einsum("ij,ij->i", d.x, d.y),
        equation="ij,ij->i",
        tensors=["x", "y"],
    ),
    simple(
        "tensordot",
        lambda d: np.tensordot(d.cube, d.other_cube, ([0, 2], [0, 2])),
        lambda d: torch.tensordot(d.cube, d.other_cube, [[0, 2], [0, 2]]),
        input="cube",
        other="other_cube",
        dims=[[0, 2], [0, 2]],
    ),
    simple(
        "kron",
        lambda d: np.kron(d.corner, d.block),
        lambda d: d.corner.kron(d.block),
        input="corner",
        other="block",
    ),
    simple(
        "cross",
        lambda d: np.cross(d.points, d.more_points),
        lambda d: d.points.cross(d.more_points, 1),
        input="points",
        other="more_points",
    ),
    simple(
        "cosine_similarity",
        None,
        lambda d: functional.cosine_similarity(d.x, d.y),
        input="x",
        other="y",
    ),
]

LAYERS = [
    simple(
        "max_pool1d",
        None,
        lambda d: functional.max_pool1d(d.signals, 4),
        input="signals",
        kernel_size=4,
    ),
    simple(
        "max_pool2d",
        None,
        lambda d: functional.max_pool2d(d.planes, 3, 2, 1),
        input="planes",
        kernel_size=3,
        stride=2,
        padding=1,
    ),
    simple(
        "avg_pool1d",
        None,
        lambda d: functional.avg_pool1d(d.signals, 21, 1),
        input="signals",
        kernel_size=21,
        stride=1,
    ),
    simple(
        "avg_pool2d",
        None,
        lambda d: functional.avg_pool2d(d.planes, 2),
        input="planes",
        kernel_size=2,
    ),
    simple(
        "adaptive_avg_pool2d",
        None,
        lambda d: functional.adaptive_avg_pool2d(d.planes, 7),
        input="planes",
        output_size=7,
    ),
    simple(
        "pad",
        lambda d: np.pad(d.x, 3),
        lambda d: functional.pad(d.x, [3] * 4),
        input="x",
        pad=[3] * 4,
    ),
    simple(
        "pad, reflect",
        None,
        lambda d: functional.pad(d.planes, [3] * 4, "reflect"),
        input="planes",
        pad=[3] * 4,
        mode="reflect",
    ),
    simple(
        "interpolate, nearest",
        None,
        lambda d: functional.interpolate(d.planes, scale_factor=1.5),
        input="planes",
        scale_factor=1.5,
    ),
    simple(
        "interpolate, bilinear",
        None,
        lambda d: functional.interpolate(d.planes, scale_factor=0.75, mode="bilinear"),
        input="planes",
        scale_factor=0.75,
        mode="bilinear",
    ),
    simple(
        "scaled_dot_product_attention",
        None,
        lambda d: functional.scaled_dot_product_attention(d.queries, d.keys, d.values),
        input="queries",
        key="keys",
        value="values",
    ),
    simple(
        "batch_norm",
        None,
        lambda d: functional.batch_norm(d.planes, d.channels, d.channels),
        input="planes",
        running_mean="channels",
        running_var="channels",
    ),
    simple(
        "group_norm",
        None,
        lambda d: functional.group_norm(d.planes, 3, d.channels),
        input="planes",
        num_groups=3,
        weight="channels",
    ),
    simple(
        "rms_norm",
        None,
        lambda d: functional.rms_norm(d.x, d.row.shape, d.row),
        input="x",
        weight="row",
    ),
    simple(
        "one_hot",
        None,
        lambda d: functional.one_hot(d.classes, 50),
        input="classes",
        num_classes=50,
    ),
    Case(
        "multinomial",
        op("multinomial", input="positive", num_samples=5),
        None,
        lambda d: d.positive.multinomial(5),
        comparable=lambda results: [np.array(results[0].shape)],
    ),
]

SHAPES = [
    simple(
        "roll", lambda d: np.roll(d.x, 5, 1), lambda d: d.x.roll(5, 1), input="x", shifts=5, dims=1
    ),
    simple(
        "tile",
        lambda d: np.tile(d.corner, (4, 4)),
        lambda d: d.corner.tile(4, 4),
        input="corner",
        dims=[4, 4],
    ),
    simple(
        "repeat_interleave",
        lambda d: d.corner.repeat(16, 1),
        lambda d: d.corner.repeat_interleave(16, 1),
        input="corner",
        repeats=16,
        dim=1,
    ),
    simple(
        "take_along_dim",
        lambda d: np.take_along_axis(d.x, d.in_rows, 1),
        lambda d: d.x.take_along_dim(d.in_rows, 1),
        input="x",
        index="in_rows",
        dim=1,
    ),
]

CASES = [*ELEMENTWISE, *STATISTICS, *PRODUCTS, *LAYERS, *SHAPES]
