"""NumPy's elementwise functions that are no ufuncs, and those that make a tensor like another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy import ufuncs
from tensord._numpy.operands import (
    FUNCTIONS,
    Dtype,
    cast,
    dtype_from,
    implements,
    is_plain,
    promoted,
    supported,
    tensor,
    tensors,
    typed,
    with_plain_numbers,
)
from tensord._numpy.order import nonzero


@implements(np.result_type)
def result_type(*operands: Any) -> Any:
    return np.result_type(*(x.dtype if isinstance(x, Expression) else x for x in operands))


@implements(np.size)
def size(a: Expression, axis: Any = None) -> int:
    return np.size(np.broadcast_to(0, a.shape), axis)


@implements(np.where)
def where(condition: Operand, *choices: Operand) -> Any:
    if not choices:
        return nonzero(condition)
    mask, x, y = with_plain_numbers(condition, *choices)
    dtype = result_type(x, y)
    return cast(ufuncs.where(*typed([mask, x, y], [bool, dtype, dtype])), dtype)


@implements(np.clip)
def clip(
    a: Operand, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    x: Any = a
    low, high = a_min if min is None else min, a_max if max is None else max
    if isinstance(x, Expression) and (x := np.copy(x)).dtype.kind in "iu":
        # NumPy ignores a Python integer that no element can pass.
        limits = np.iinfo(x.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


@implements(np.round, np.around)
def round(a: Operand, decimals: int = 0) -> Expression:
    """NumPy scales, rounds and scales back, where the op rounds the exact value."""
    x = tensor(a)
    dtype, scale = dtype_from(np.round, x, decimals), 10.0 ** abs(decimals)
    if decimals >= 0 and x.dtype.kind in "biu":
        return cast(x, dtype)
    there, back = (np.multiply, np.divide) if decimals >= 0 else (np.divide, np.multiply)
    rounded: Any = back(np.rint(there(x, scale)), scale) if decimals else x.round()
    return cast(rounded, dtype)


@implements(np.nan_to_num)
def nan_to_num(
    x: Operand, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Expression:
    x = tensor(x)
    return cast(x if x.dtype.kind in "biu" else x.nan_to_num(nan, posinf, neginf), x.dtype)


@implements(np.isclose)
def isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Expression:
    given = with_plain_numbers(a, b)
    x, y = promoted(*given, dtype=result_type(*given, 1.0))
    return cast(x.isclose(y, rtol, atol, equal_nan), bool)


@implements(np.allclose)
def allclose(*args: Any, **options: Any) -> Expression:
    return cast(isclose(*args, **options).all(), bool)


@implements(np.array_equal)
def array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> Expression:
    x, y = tensors(a1, a2)
    if x.shape != y.shape:
        return x._scope.literal(False)
    same: Any = np.equal(x, y)
    return cast((same | (x.isnan() & y.isnan()) if equal_nan else same).all(), bool)


@implements(np.full_like)
def full_like(
    a: Operand, fill_value: Operand, dtype: Dtype = None, *, shape: Any = None
) -> Expression:
    x = tensor(a)
    dtype = supported(x.dtype if dtype is None else dtype)
    value = np.full((), fill_value, dtype) if is_plain(fill_value) else fill_value
    filling = cast(tensors(x, value)[1], dtype)
    if shape is None and filling.ndim == 0:
        return cast(x.full_like(filling, dtype), dtype)
    return cast(filling.expand(x.shape if shape is None else np.broadcast_shapes(shape)), dtype)


@implements(np.zeros_like, np.empty_like)
def zeros_like(a: Operand, dtype: Dtype = None, *, shape: Any = None) -> Expression:
    return full_like(a, 0, dtype, shape=shape)


@implements(np.ones_like)
def ones_like(a: Operand, dtype: Dtype = None, *, shape: Any = None) -> Expression:
    return full_like(a, 1, dtype, shape=shape)


_SIMPLE: dict[Any, Callable[..., Any]] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.iscomplexobj: lambda x: False,
    np.isrealobj: lambda x: True,
    np.real: lambda val: val,
    np.imag: lambda val: full_like(val, 0),
    np.copy: lambda a: cast(tensor(a), a.dtype),
    np.isposinf: lambda x: np.equal(x, np.inf) & x.isinf(),
    np.isneginf: lambda x: np.equal(x, -np.inf) & x.isinf(),
}
FUNCTIONS.update(_SIMPLE)
if hasattr(np, "astype"):  # from NumPy 2
    FUNCTIONS[np.astype] = Expression.astype
