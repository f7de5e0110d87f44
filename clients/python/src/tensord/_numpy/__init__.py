"""NumPy's functions on expressions: lazy, and with NumPy's dtypes, defaults and special cases.

Each is a formula of ops. NumPy itself chooses the dtypes, and the server infers the shapes.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from tensord._assumptions import noting, provided
from tensord._expression import Expression
from tensord._graph import Value
from tensord._numpy import (  # noqa: F401  They fill FUNCTIONS.
    aliases,
    elementwise,
    linalg,
    order,
    products,
    reductions,
    shapes,
    statistics,
    writes,
)
from tensord._numpy.operands import FUNCTIONS, lacking, tensors
from tensord._numpy.ufuncs import apply
from tensord._variables import Computed

_METHODS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.minimum, "reduce"): np.min,
    (np.maximum, "reduce"): np.max,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
    (np.maximum, "accumulate"): lambda x, axis: x.cummax(axis).values,
    (np.minimum, "accumulate"): lambda x, axis: x.cummin(axis).values,
    (np.add, "at"): writes.add_at,
}


def _is_foreign(kind: type) -> bool:
    """Whether this is another library's array, which may know how to use an expression."""
    return hasattr(kind, "__array_ufunc__") and not issubclass(kind, Expression | np.ndarray)


def _checked(results: Any, assumed: dict[Value, dict[str, object]]) -> Any:
    """A view needs no check, since it is derived again from what its tensor is then."""
    if assumed and isinstance(results, tuple):
        items = [_checked(each, assumed) for each in results]
        return type(results)(*items) if hasattr(results, "_fields") else tuple(items)
    variable = getattr(results, "_variable", None)
    if not assumed or not isinstance(variable, Computed):
        return results
    return Expression(
        Computed(provided(variable.read(), assumed), variable._origin), results._scope
    )


def _written(result: Any, out: Any, casting: Any) -> Any:
    if out is None:
        return result
    if not isinstance(out, Expression):
        raise TypeError("an expression cannot be written to a local array; use its numpy()")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"the result is {result.dtype}, which does not fit an out of {out.dtype}")
    out[...] = result.astype(out.dtype)
    return out


def _written_exactly(result: Any, out: Any) -> Any:
    """NumPy would accumulate in the dtype of `out`, and would not broadcast to it."""
    if isinstance(out, Expression) and result.shape != out.shape:
        raise ValueError(f"the result has shape {result.shape}, but out has {out.shape}")
    return _written(result, out, "no")


def call_function(
    function: Callable[..., Any],
    types: Collection[type],
    args: Sequence[Any],
    options: Mapping[str, Any],
) -> Any:
    if any(map(_is_foreign, types)):
        return NotImplemented
    if function not in FUNCTIONS:
        raise lacking(f"{function.__module__}.{function.__name__}")
    given = dict(options)
    out = given.pop("out", None)
    with noting() as assumed:
        result = FUNCTIONS[function](*args, **given)
    return _written_exactly(_checked(result, assumed), out)


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    given = dict(options)
    outs = given.pop("out", (None,))
    if any(_is_foreign(type(each)) for each in (*inputs, *outs)):
        return NotImplemented
    if len(outs) > 1:
        raise lacking(f"{ufunc.__name__} with out")
    with noting() as assumed:
        result = _by_method(ufunc, method, inputs, given)
    result = _checked(result, assumed)
    if (ufunc, method) in _METHODS:
        return _written_exactly(result, outs[0])
    return _written(result, outs[0], given.get("casting", "same_kind"))


def _by_method(ufunc: np.ufunc, method: str, inputs: Sequence[Any], given: dict[str, Any]) -> Any:
    if method == "__call__":
        return apply(ufunc, *inputs, **given)
    if method == "outer":
        left, right = tensors(*inputs)
        return apply(ufunc, left[(..., *[None] * right.ndim)], right, **given)
    if (ufunc, method) not in _METHODS:
        raise lacking(f"{ufunc.__name__}.{method}")
    return _METHODS[ufunc, method](*inputs, **given if method == "at" else {"axis": 0} | given)
