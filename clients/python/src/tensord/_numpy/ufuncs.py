"""NumPy's ufuncs."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._graph import TensorType
from tensord._numpy.operands import (
    Dtype,
    cast,
    is_plain,
    lacking,
    requiring,
    typed,
    with_plain_numbers,
)
from tensord._numpy.products import product

Formula = Callable[..., Expression]


def where(condition: Operand, x: Operand, y: Operand) -> Expression:
    home = next(each for each in (condition, x, y) if isinstance(each, Expression))
    return home._scope.where(condition, x, y)


def _on_floats(formula: Formula) -> Formula:
    return lambda x: formula(x) if x.dtype.kind not in "biu" else x


def _constant(x: Expression) -> Any:
    """The number, if `x` is a local scalar. The server has faster ways with those."""
    source = x._read().source
    return source.item() if isinstance(source, np.ndarray) and source.ndim == 0 else None


def _dividing(formula: Formula) -> Formula:
    """NumPy's integers give 0 for a divisor of 0."""

    def divide(x: Expression, y: Expression) -> Expression:
        if x.dtype.kind not in "iu" or _constant(y):
            return formula(x, y)
        return formula(x, y.masked_fill(y == 0, 1)).masked_fill(y == 0, 0)

    return divide


def _skipping_nan(formula: Formula) -> Formula:
    return lambda x, y: where(x.isnan(), y, where(y.isnan(), x, formula(x, y)))


def _power(x: Expression, y: Expression) -> Expression:
    if (exponent := _constant(y)) is not None:
        return x.pow(exponent)
    power = x.pow(y)
    if x.dtype.kind != "i":
        return power
    return requiring(power, y >= 0, "NumPy does not raise integers to negative powers")


def _comparison(op: str) -> Formula:
    """NumPy compares int64 with uint64 exactly, though no dtype holds both."""

    def compare(x: Any, y: Any) -> Any:
        if is_plain(x):
            return y._scope._call(op, input=x, other=y._read())
        if is_plain(y) or x.dtype == y.dtype:
            return getattr(x, op)(y)
        signs = getattr(x >= 0, op)(y >= 0)
        return where((x < 0) | (y < 0), signs, getattr(x.cast("uint64"), op)(y.cast("uint64")))

    return compare


_COMPARISONS = {
    np.equal: "eq",
    np.not_equal: "ne",
    np.less: "lt",
    np.less_equal: "le",
    np.greater: "gt",
    np.greater_equal: "ge",
}
_SAME_NAMES = (
    *("add", "bitwise_and", "bitwise_or", "bitwise_xor", "cos", "cosh", "exp", "expm1", "hypot"),
    *("isfinite", "isinf", "isnan", "log", "log10", "log1p", "log2", "logaddexp", "logical_and"),
    *("logical_not", "logical_or", "logical_xor", "maximum", "minimum", "sin", "sinh", "sqrt"),
    *("square", "tan", "tanh"),
)
_INVERSES = ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")

_FORMULAS: dict[np.ufunc, Formula] = {
    **{getattr(np, name): getattr(Expression, name) for name in _SAME_NAMES},
    **{getattr(np, f"arc{name}"): getattr(Expression, f"a{name}") for name in _INVERSES},
    **{ufunc: _comparison(op) for ufunc, op in _COMPARISONS.items()},
    np.subtract: Expression.sub,
    np.multiply: Expression.mul,
    np.divide: Expression.div,
    np.floor_divide: _dividing(Expression.floor_divide),
    np.remainder: _dividing(Expression.remainder),
    np.fmod: _dividing(Expression.fmod),
    np.power: _power,
    np.float_power: Expression.pow,
    np.fmin: _skipping_nan(Expression.minimum),
    np.fmax: _skipping_nan(Expression.maximum),
    np.left_shift: Expression.bitwise_left_shift,
    np.right_shift: Expression.bitwise_right_shift,
    np.reciprocal: lambda x: x.masked_fill(x.abs() != 1, 0) if x.dtype.kind in "iu" else 1 / x,
    np.invert: Expression.bitwise_not,
    np.negative: Expression.neg,
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.absolute: lambda x: x if x.dtype == bool else x.abs(),
    np.fabs: Expression.abs,
    np.sign: lambda x: where(x.isnan(), x, x.sign()),
    np.floor: _on_floats(Expression.floor),
    np.ceil: _on_floats(Expression.ceil),
    np.trunc: _on_floats(Expression.trunc),
    np.rint: Expression.round,
    np.exp2: lambda x: 2**x,
    **dict.fromkeys((np.deg2rad, np.radians), lambda x: x * (math.pi / 180)),
    **dict.fromkeys((np.rad2deg, np.degrees), lambda x: x * (180 / math.pi)),
    np.matmul: lambda x, y: product(Expression.matmul, x, y),
}

if hasattr(np, "vecdot"):  # from NumPy 2
    _FORMULAS[np.vecdot] = lambda x, y: _FORMULAS[np.matmul](x[..., None, :], y[..., None])[
        ..., 0, 0
    ]
if hasattr(np, "matvec"):  # from 2.2
    _FORMULAS[np.matvec] = lambda x, y: _FORMULAS[np.matmul](x, y[..., None])[..., 0]
    _FORMULAS[np.vecmat] = lambda x, y: _FORMULAS[np.matmul](x[..., None, :], y)[..., 0, :]


def apply(
    ufunc: np.ufunc,
    *inputs: Operand,
    dtype: Dtype = None,
    casting: Any = "same_kind",
    **others: Any,
) -> Any:
    if ufunc is np.divmod:
        return tuple(apply(each, *inputs, dtype=dtype) for each in (np.floor_divide, np.remainder))
    if ufunc not in _FORMULAS or others:
        raise lacking(" with ".join([ufunc.__name__, *others]))
    given = with_plain_numbers(*inputs)
    kinds = (*(type(each) if is_plain(each) else each.dtype for each in given), None)
    stated: Any = {} if dtype is None else {"signature": (*[None] * ufunc.nin, np.dtype(dtype))}
    *loop, result_dtype = ufunc.resolve_dtypes(kinds, casting=casting, **stated)

    # A Python integer can be compared with a dtype that does not hold it.
    is_exact = ufunc in _COMPARISONS and int in map(type, given) and loop[0].kind in "iu"
    result = cast(_FORMULAS[ufunc](*given if is_exact else typed(given, loop)), result_dtype)

    types = [each._read().known_type() for each in given if not is_plain(each)]
    if ufunc.signature is None and all(types):
        shape = np.broadcast_shapes(*(each.shape for each in types))
        result._read().type = TensorType(result.dtype, shape)
    return result
