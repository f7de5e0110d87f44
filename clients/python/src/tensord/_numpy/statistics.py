"""NumPy's quantiles, weighted means, covariances and histograms."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy.operands import (
    Axes,
    cast,
    dims,
    dtype_from,
    exactly_float,
    implements,
    lacking,
    promoted,
    requiring,
    tensor,
    tensors,
)
from tensord._numpy.reductions import Function, reduced
from tensord._numpy.ufuncs import where

_METHODS = ("linear", "lower", "higher", "nearest", "midpoint")


def _quantiles(x: Expression, op: str, q: Any, axis: Axes, keepdims: bool, method: str) -> Any:
    shape, chosen = x.shape, dims(axis, x.ndim)
    kept = [dim for dim in range(len(shape)) if dim not in chosen]
    sizes = [shape[dim] for dim in kept]
    rows = x.permute([*kept, *chosen]).reshape([*sizes, math.prod(shape[dim] for dim in chosen)])
    found = rows._call(op, q=np.ravel(q).tolist(), dim=-1, interpolation=method)
    if keepdims:
        sizes = [1 if dim in chosen else size for dim, size in enumerate(shape)]
    return found.reshape([*np.shape(q), *sizes])


def _quantile(function: Function, op: str, whole: int) -> None:
    @implements(function)
    def quantile(
        a: Operand, q: Any, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
    ) -> Expression:
        if method not in _METHODS:
            raise lacking(f"quantile by the method {method!r}")
        x, shares = tensor(a), np.asarray(q, np.float64) / whole
        dtype = dtype_from(function, x, q, method=method)
        wide = exactly_float(x) if dtype.kind in "iu" else x.cast("float64")
        return cast(_quantiles(wide, op, shares, axis, keepdims, method), dtype)


def _median(function: Function, op: str) -> None:
    @implements(function)
    def median(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Expression:
        x = tensor(a)
        return cast(_quantiles(x, op, 0.5, axis, keepdims, "midpoint"), dtype_from(function, x))


_quantile(np.quantile, "quantile", 1)
_quantile(np.percentile, "quantile", 100)
_quantile(np.nanquantile, "nanquantile", 1)
_quantile(np.nanpercentile, "nanquantile", 100)
_median(np.median, "quantile")
_median(np.nanmedian, "nanquantile")


@implements(np.average)
def average(
    a: Operand, axis: Axes = None, weights: Operand | None = None, *, keepdims: bool = False
) -> Any:
    if weights is None:
        return np.mean(tensor(a), axis, keepdims=keepdims)
    x, w = tensors(a, weights)
    dtype = np.result_type(x.dtype, w.dtype, *["float64"] * (x.dtype.kind in "biu"))
    x, w = promoted(x, w, dtype=dtype)
    if w.shape != x.shape:
        chosen = dims(axis, x.ndim)
        if axis is None or len(chosen) != 1 or w.shape != (x.shape[chosen[0]],):
            raise ValueError("the weights must have the shape of a, or be a vector along the axis")
        w = w.reshape([-1, *[1] * (x.ndim - 1 - chosen[0])]).expand(x.shape)
    total = reduced(w, "sum", axis, keepdims)
    mean = reduced(x * w, "sum", axis, keepdims) / total
    return cast(requiring(mean, total != 0, "the weights sum to zero"), dtype)


def _variables(m: Operand, y: Operand | None, rowvar: bool) -> Expression:
    """One row for each variable, in float64."""
    given = promoted(*([m] if y is None else [m, y]), dtype=np.float64)
    rows = [x.reshape([1, -1]) if x.ndim < 2 else x if rowvar else x.t() for x in given]
    return rows[0] if y is None else rows[0]._scope.cat(rows)


@implements(np.cov)
def cov(
    m: Operand,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Operand | None = None,
    aweights: Operand | None = None,
) -> Expression:
    correction = int(not bias) if ddof is None else ddof
    return cast(_variables(m, y, rowvar).cov(correction, fweights, aweights), np.float64)


@implements(np.corrcoef)
def corrcoef(x: Operand, y: Operand | None = None, rowvar: bool = True) -> Expression:
    return cast(_variables(x, y, rowvar).corrcoef(), np.float64)


@implements(np.bincount)
def bincount(x: Operand, /, weights: Operand | None = None, minlength: int = 0) -> Expression:
    ids, *rest = tensors(x, *([] if weights is None else [weights]))
    if ids.dtype.kind not in "biu":
        raise TypeError(f"bincount counts integers, not {ids.dtype}")
    counts = ids.cast("int64").bincount(rest[0].cast("float64") if rest else None, minlength)
    return cast(counts, np.float64 if rest else np.intp)


def _even_edges(x: Expression, count: int, bounds: Any) -> Expression:
    """The edges are NumPy's to the bit, since they decide where a boundary value goes."""
    if bounds is not None:
        return tensors(x, np.histogram_bin_edges(np.empty(0, x.dtype), count, bounds))[1]
    dtype = np.result_type(x.dtype, 1.0)
    low, high = x.amin().cast(dtype.name), x.amax().cast(dtype.name)
    low, high = where(low == high, low - 0.5, low), where(low == high, high + 0.5, high)
    steps = x._scope.arange(count, dtype="int64").cast(dtype.name)
    edges = x._scope.cat([steps * ((high - low) / count) + low, high.unsqueeze(0)])
    refusal = "the range must be finite, and wide enough for that many bins"
    return cast(requiring(edges, edges.diff() > 0, refusal), dtype)


@implements(np.histogram)
def histogram(
    a: Operand,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Expression, Expression]:
    if isinstance(bins, str):
        raise lacking(f"histogram with bins={bins!r}")
    x, edges, *rest = tensors(a, bins, *([] if weights is None else [weights]))
    edges = _even_edges(x, operator.index(bins), range) if edges.ndim == 0 else edges
    weight = rest[0].cast("float64") if rest else None
    counts = x.cast("float64").histogram(exactly_float(edges), None, weight, bool(density)).hist
    dtype = np.float64 if density else rest[0].dtype if rest else np.intp
    return cast(counts, dtype), cast(edges, edges.dtype)
