"""The functions of `numpy.linalg`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy.operands import (
    FUNCTIONS,
    Axes,
    cast,
    dims,
    implements,
    lacking,
    promoted,
    tensor,
    tensors,
)
from tensord._numpy.products import product
from tensord._numpy.reductions import Function, reduced
from tensord._numpy.shapes import moveaxis


def _reals(*operands: Operand) -> tuple[list[Expression], Any]:
    """NumPy factorises in float64, and rounds the results if all the operands were float32."""
    given = tensors(*operands)
    if any(x.dtype.kind not in "biu" and x.dtype.itemsize < 4 for x in given):
        raise TypeError("NumPy's linear algebra takes no 16-bit floats")
    dtype = np.float32 if all(x.dtype == np.float32 for x in given) else np.float64
    return promoted(*given, dtype=np.float64), dtype


def _apply(op: str, *operands: Operand, **params: Any) -> Any:
    (x, *others), dtype = _reals(*operands)
    results = getattr(x, op)(*others, **params)
    if isinstance(results, Expression):
        return cast(results, dtype)
    return type(results)(*(cast(each, dtype) for each in results))


_SIMPLE: dict[Function, Function] = {
    np.linalg.inv: lambda a: _apply("inv", a),
    np.linalg.det: lambda a: _apply("det", a),
    np.linalg.slogdet: lambda a: _apply("slogdet", a),
    np.linalg.cholesky: lambda a, *, upper=False: _apply("cholesky", a, upper=upper),
    np.linalg.eigh: lambda a, UPLO="L": _apply("eigh", a, UPLO=UPLO.upper()),
    np.linalg.eigvalsh: lambda a, UPLO="L": _apply("eigvalsh", a, UPLO=UPLO.upper()),
    np.linalg.multi_dot: lambda arrays: reduce(np.dot, tensors(*arrays)),
}
FUNCTIONS.update(_SIMPLE)


@implements(np.linalg.solve)
def solve(a: Operand, b: Operand) -> Any:
    """Only an operand of rank 1 is a vector; the op would take a batch of them too."""
    x, y = tensors(a, b)
    return _apply("solve", x, y if y.ndim == 1 else y[(None,) * (x.ndim - y.ndim)])


@implements(np.linalg.qr)
def qr(a: Operand, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise lacking(f"qr in the mode {mode!r}")
    results = _apply("qr", a, mode=mode)
    return results.R if mode == "r" else results


@implements(np.linalg.svd)
def svd(a: Operand, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return (
        _apply("svd", a, full_matrices=bool(full_matrices)) if compute_uv else _apply("svdvals", a)
    )


@implements(np.linalg.pinv)
def pinv(a: Operand, rcond: float = 1e-15, *, rtol: float | None = None) -> Any:
    return _apply("pinv", a, rtol=rcond if rtol is None else rtol)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Operand, tol: float | None = None, *, rtol: float | None = None) -> Expression:
    x = tensor(A)
    if x.ndim < 2:
        return cast(x.any(), np.intp)
    (x,), dtype = _reals(x)
    if tol is None and rtol is None:
        rtol = max(x.shape[-2:]) * float(np.finfo(dtype).eps)
    return cast(x.matrix_rank(atol=tol or 0, rtol=rtol or 0), np.intp)


@implements(np.linalg.matrix_power)
def matrix_power(a: Operand, n: int) -> Any:
    x = tensor(a)
    if n == 1 and x.shape[-1] == x.shape[-2]:
        return a
    return _apply("matrix_power", x, n=n) if n < 0 else product(lambda m: m.matrix_power(n), x)


@implements(np.linalg.lstsq)
def lstsq(a: Operand, b: Operand, rcond: float | None = None) -> tuple[Expression, ...]:
    (x, y), dtype = _reals(a, b)
    rows, columns = x.shape
    eps = float(np.finfo(np.float64).eps)
    cutoff = eps * max(rows, columns) if rcond is None else eps if rcond < 0 else rcond
    found = x.lstsq(y.reshape(rows, -1), cutoff, "gelsd")
    solution = found.solution.reshape([columns, *y.shape[1:]])
    # NumPy gives residuals only for a tall matrix of full rank.
    residuals = found.residuals.masked_select((found.rank == columns) & (rows > columns))
    singular = cast(found.singular_values, dtype)
    return cast(solution, dtype), cast(residuals, dtype), cast(found.rank, np.int32), singular


def _matrix_norm(x: Expression, ord: Any, axes: Sequence[int]) -> Expression:
    """It keeps the dims."""
    rows, columns = axes
    extreme = "amin" if not isinstance(ord, str) and ord < 0 else "amax"
    if ord in (1, -1, np.inf, -np.inf):
        summed = x.abs().sum(rows if abs(ord) == 1 else columns, keepdim=True)
        return reduced(summed, extreme, axes, True)
    if ord not in (2, -2, "nuc"):
        raise ValueError(f"{ord!r} is no order of a matrix norm")
    values = _apply("svdvals", moveaxis(x, axes, (-2, -1)))
    sizes = [1 if dim in axes else size for dim, size in enumerate(x.shape)]
    return reduced(values, "sum" if ord == "nuc" else extreme, -1, False).reshape(sizes)


@implements(np.linalg.norm)
def norm(x: Operand, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Expression:
    x = tensor(x)
    x = cast(x, np.float64) if x.dtype.kind in "biu" else x
    if ord is None and axis is None:
        return cast(reduced(x, "norm", None, keepdims), x.dtype)
    axes = dims(axis, x.ndim)
    if len(axes) == 2 and ord not in (None, "fro", "f"):
        found = _matrix_norm(x, ord, axes)
        return cast(found if keepdims else found.squeeze(axes), x.dtype)
    if len(axes) not in (1, 2) or (len(axes) == 1 and isinstance(ord, str)):
        raise ValueError(f"there is no norm of order {ord!r} over {len(axes)} axes")
    order = 2 if ord is None or len(axes) == 2 else ord
    return cast(reduced(x, "norm", axes, keepdims, p=order), x.dtype)
