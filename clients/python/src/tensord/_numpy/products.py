"""NumPy's products and convolutions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy.operands import (
    Dtype,
    cast,
    implements,
    lacking,
    perhaps_view,
    promoted,
    requiring,
    tensor,
    tensors,
)


def product(formula: Callable[..., Expression], *operands: Operand, dtype: Dtype = None) -> Any:
    """Applies a sum of products in the common dtype, where that of bools means "any"."""
    factors = promoted(*tensors(*operands), dtype=dtype)
    dtype = factors[0].dtype
    return cast(formula(*(x.cast("int64") if x.dtype == bool else x for x in factors)), dtype)


@implements(np.tensordot)
def tensordot(a: Operand, b: Operand, axes: Any = 2) -> Any:
    pairs = [np.ravel(each).astype(int).tolist() for each in axes] if np.iterable(axes) else None
    if pairs is not None and not pairs[0]:
        pairs, axes = None, 0
    return product(lambda x, y: x._call("tensordot", other=y._read(), dims=pairs or axes), a, b)


@implements(np.dot)
def dot(a: Operand, b: Operand) -> Any:
    x, y = tensors(a, b)
    if x.ndim == 0 or y.ndim == 0:
        return np.multiply(x, y)
    return product(Expression.matmul, x, y) if y.ndim <= 2 else tensordot(x, y, (-1, -2))


@implements(np.inner)
def inner(a: Operand, b: Operand) -> Any:
    x, y = tensors(a, b)
    return np.multiply(x, y) if x.ndim == 0 or y.ndim == 0 else tensordot(x, y, (-1, -1))


@implements(np.vdot)
def vdot(a: Operand, b: Operand) -> Any:
    return product(lambda x, y: x.flatten().dot(y.flatten()), a, b)


@implements(np.outer)
def outer(a: Operand, b: Operand) -> Any:
    return product(lambda x, y: x.flatten().outer(y.flatten()), a, b)


@implements(np.kron)
def kron(a: Operand, b: Operand) -> Any:
    return product(Expression.kron, a, b)


@implements(np.cross)
def cross(a: Operand, b: Operand, *, axis: int = -1) -> Any:
    def formula(x: Expression, y: Expression) -> Expression:
        if x.ndim != y.ndim and axis >= 0:
            raise lacking("cross of different ranks, along an axis that is counted from the front")
        rank = max(x.ndim, y.ndim)
        return x[(None,) * (rank - x.ndim)].cross(y[(None,) * (rank - y.ndim)], axis)

    return product(formula, a, b)


@implements(np.einsum)
def einsum(subscripts: str, *operands: Operand, dtype: Dtype = None, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        raise lacking("einsum with lists of subscripts")
    result = product(lambda *xs: xs[0]._scope.einsum(subscripts, xs), *operands, dtype=dtype)
    given, arrow, kept = subscripts.partition("->")
    sums = arrow and set(filter(str.isalpha, given)) - set(kept)
    return perhaps_view(result, operands[0]) if len(operands) == 1 and not sums else result


@implements(np.trace)
def trace(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Dtype = None) -> Any:
    return np.sum(tensor(a).diagonal(offset, axis1, axis2), -1, dtype)


def _sliding(a: Operand, v: Operand, mode: str, flips: bool) -> Any:
    def formula(x: Expression, y: Expression) -> Expression:
        short, long = sorted((x.size, y.size))
        # For "same", NumPy centres a correlation the other way when it swaps the operands.
        centre = short // 2 if not flips and x.size < y.size else (short - 1) // 2
        parts = {"full": slice(None), "same": slice(centre, centre + long)}
        part = (parts | {"valid": slice(short - 1, long)}).get(mode)
        if part is None or max(x.ndim, y.ndim) > 1:
            raise ValueError("this takes two vectors, and the mode 'full', 'same' or 'valid'")
        y = y.reshape(1, -1) if flips else y.reshape(1, -1).flip(1)
        signal, kernel = (y, x.reshape(1, -1)) if x.size < y.size else (x.reshape(1, -1), y)
        result = signal.conv2(kernel, "full")[0, part]
        refusal = "the shorter vector must be finite, unless the mode is 'valid'"
        return result if mode == "valid" else requiring(result, kernel.isfinite(), refusal)

    return product(formula, a, v)


@implements(np.convolve)
def convolve(a: Operand, v: Operand, mode: str = "full") -> Any:
    return _sliding(a, v, mode, flips=True)


@implements(np.correlate)
def correlate(a: Operand, v: Operand, mode: str = "valid") -> Any:
    return _sliding(a, v, mode, flips=False)
