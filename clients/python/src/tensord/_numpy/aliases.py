"""NumPy's functions that are short forms of others. Some came with NumPy 2."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tensord._expression import Expression
from tensord._numpy.operands import FUNCTIONS, dims, flat_unless, tensors


class UniqueCounts(NamedTuple):
    values: Expression
    counts: Expression


def _running(function: Callable[..., Any]) -> Callable[..., Any]:
    def running(x: Any, *, axis: int | None = None, dtype: Any = None) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError("this needs an axis, for a rank above 1")
        return function(x, axis, dtype)

    return running


def _vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    real = x.cast("float64") if x.dtype.kind in "biu" else x
    return real.norm(ord, dims(axis, x.ndim), keepdims)


def _compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    mask, x = tensors(condition, a)
    x, dim = flat_unless(x, axis)
    return np.take(x, np.flatnonzero(mask), dim)


def _windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    for dim, size in zip(dims(axis, x.ndim), np.atleast_1d(window_shape).tolist(), strict=True):
        x = x.unfold(dim, size, 1)
    return x


def _register(module: object, **functions: Callable[..., Any]) -> None:
    for name, function in functions.items():
        if hasattr(module, name):
            FUNCTIONS[getattr(module, name)] = function


_register(
    np,
    compress=_compress,
    cumulative_prod=_running(np.cumprod),
    cumulative_sum=_running(np.cumsum),
    extract=_compress,
    fix=np.trunc,
    matrix_transpose=lambda x: x.transpose(-2, -1),
    unique_counts=lambda x: UniqueCounts(x.unique().values, x.unique().counts),
    unique_values=lambda x: x.unique().values,
)
_register(np.lib.stride_tricks, sliding_window_view=_windows)
_register(
    np.linalg,
    matmul=np.matmul,
    matrix_norm=lambda x, *, keepdims=False, ord="fro": np.linalg.norm(x, ord, (-2, -1), keepdims),
    matrix_transpose=lambda x: x.transpose(-2, -1),
    svdvals=lambda x: np.linalg.svd(x, compute_uv=False),
    tensordot=np.tensordot,
    vector_norm=_vector_norm,
)
