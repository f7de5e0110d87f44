"""NumPy's reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy.operands import (
    FUNCTIONS,
    Axes,
    Dtype,
    cast,
    dtype_from,
    flat_unless,
    implements,
    requiring,
    tensor,
    tensors,
)

Function = Callable[..., Any]


def reduced(x: Expression, op: str, axis: Axes, keepdims: bool, **params: object) -> Expression:
    if isinstance(axis, tuple | list) and op.startswith("arg"):
        raise TypeError(f"{op} takes one axis, not {axis}")
    if isinstance(axis, tuple | list) and not axis:  # To an op, no dims would mean all.
        x, axis, keepdims = x.unsqueeze(0), 0, False
    return x._call(op, dim=axis, keepdim=bool(keepdims), **params)


def without_nan(x: Expression, value: float) -> Expression:
    return x if x.dtype.kind in "biu" else x.masked_fill(x.isnan(), value)


def _term(x: Expression, dtype: Dtype) -> Expression:
    """NumPy converts the elements to a stated dtype before it accumulates them."""
    return x if dtype is None else cast(x, dtype)


def _total(function: Function, op: str, nan: float | None = None) -> None:
    @implements(function)
    def total(a: Operand, axis: Axes = None, dtype: Dtype = None, *, keepdims: bool = False) -> Any:
        x = tensor(a)
        terms = _term(x if nan is None else without_nan(x, nan), dtype)
        return cast(reduced(terms, op, axis, keepdims), dtype_from(function, x, dtype=dtype))


def _running(function: Function, op: str, nan: float | None = None) -> None:
    @implements(function)
    def running(a: Operand, axis: int | None = None, dtype: Dtype = None) -> Expression:
        x = tensor(a)
        terms, dim = flat_unless(_term(x if nan is None else without_nan(x, nan), dtype), axis)
        return cast(terms._call(op, dim=dim), dtype_from(function, x, dtype=dtype))


def _plain(function: Function, op: str) -> None:
    @implements(function)
    def plain(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Expression:
        x = tensor(a)
        return cast(reduced(x, op, axis, keepdims), dtype_from(function, x))


def _extreme_number(function: Function, op: str, nan: float) -> None:
    @implements(function)
    def extreme(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Expression:
        x = tensor(a)
        found = reduced(without_nan(x, nan), op, axis, keepdims)
        if x.dtype.kind not in "biu":
            found = found.masked_fill(reduced(x.isnan(), "all", axis, keepdims), np.nan)
        return cast(found, x.dtype)


def _place_of_extreme_number(function: Function, op: str, nan: float) -> None:
    @implements(function)
    def place(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Expression:
        x = tensor(a)
        found = reduced(without_nan(x, nan), op, axis, keepdims)
        has_numbers = reduced(~x.isnan(), "any", axis, False)
        return cast(requiring(found, has_numbers, "a slice is all NaN"), np.intp)


def _spread(function: Function, op: str, skips_nan: bool = False) -> None:
    @implements(function)
    def spread(
        a: Operand,
        axis: Axes = None,
        dtype: Dtype = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        correction: float | None = None,
    ) -> Expression:
        x = tensor(a)
        ddof = ddof if correction is None else correction
        result_dtype = dtype_from(function, x, dtype=dtype)
        wide = x.cast("float64") if skips_nan or result_dtype != x.dtype else x
        if not skips_nan:
            return cast(reduced(wide, op, axis, keepdims, correction=ddof), result_dtype)
        deviations = (wide - reduced(wide, "nanmean", axis, True)).masked_fill(x.isnan(), 0)
        count = reduced(~x.isnan(), "sum", axis, keepdims) - ddof
        variance = reduced(deviations.square(), "sum", axis, keepdims) / count
        variance = variance.masked_fill(count <= 0, np.nan)
        return cast(variance.sqrt() if op == "std" else variance, result_dtype)


for _function, _op in ((np.sum, "sum"), (np.prod, "prod"), (np.mean, "mean")):
    _total(_function, _op)
_total(np.nansum, "sum", nan=0)
_total(np.nanprod, "prod", nan=1)
_total(np.nanmean, "nanmean")
_running(np.cumsum, "cumsum")
_running(np.cumprod, "cumprod")
_running(np.nancumsum, "cumsum", nan=0)
_running(np.nancumprod, "cumprod", nan=1)
for _name in ("amin", "amax", "argmin", "argmax", "any", "all"):
    _plain(getattr(np, _name), _name)
FUNCTIONS.update({np.min: FUNCTIONS[np.amin], np.max: FUNCTIONS[np.amax]})
_extreme_number(np.nanmin, "amin", np.inf)
_extreme_number(np.nanmax, "amax", -np.inf)
_place_of_extreme_number(np.nanargmin, "argmin", np.inf)
_place_of_extreme_number(np.nanargmax, "argmax", -np.inf)
_spread(np.var, "var")
_spread(np.std, "std")
_spread(np.nanvar, "var", skips_nan=True)
_spread(np.nanstd, "std", skips_nan=True)


@implements(np.count_nonzero)
def count_nonzero(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Expression:
    return cast(reduced(tensor(a).cast("bool"), "sum", axis, keepdims), np.intp)


@implements(np.ptp)
def ptp(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Any:
    x = tensor(a)
    return np.subtract(np.max(x, axis, keepdims=keepdims), np.min(x, axis, keepdims=keepdims))


@implements(np.diff)
def diff(a: Operand, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if n == 0:
        return a
    x, *ends = tensors(a, *(each for each in (prepend, append) if each is not None))
    if ends:
        slab = np.take(x, [0], axis).shape
        ends = [each.expand(slab) if each.ndim == 0 else each for each in ends]
        ends.insert(prepend is not None, x)
        x = tensor(np.concatenate(ends, axis))
    return cast(x.diff(n, axis), x.dtype)
