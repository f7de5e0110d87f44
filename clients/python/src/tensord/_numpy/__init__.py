"""NumPy's functions on expressions: lazy, and with NumPy's dtypes, defaults and special cases.

Each is a formula of ops. NumPy itself chooses the dtypes, and the server infers the shapes.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from tensord._expression import Expression
from tensord._numpy import (  # noqa: F401  They fill FUNCTIONS.
    elementwise,
    linalg,
    order,
    products,
    reductions,
    shapes,
    statistics,
)
from tensord._numpy.operands import FUNCTIONS, lacking
from tensord._numpy.ufuncs import apply

_METHODS: dict[tuple[np.ufunc, str], Callable[..., Any]] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.minimum, "reduce"): np.min,
    (np.maximum, "reduce"): np.max,
    (np.logical_and, "reduce"): np.all,
    (np.logical_or, "reduce"): np.any,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}


def _is_foreign(kind: type) -> bool:
    """Whether this is another library's array, which may know how to use an expression."""
    return hasattr(kind, "__array_ufunc__") and not issubclass(kind, Expression | np.ndarray)


def _written(result: Any, out: Any, casting: Any = "same_kind") -> Any:
    if out is None:
        return result
    if not isinstance(out, Expression):
        raise TypeError("an expression cannot be written to a local array; use its numpy()")
    if not np.can_cast(result.dtype, out.dtype, casting):
        raise TypeError(f"the result is {result.dtype}, which does not fit an out of {out.dtype}")
    out[...] = result.astype(out.dtype)
    return out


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
    return _written(FUNCTIONS[function](*args, **given), out)


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: Mapping[str, Any]
) -> Any:
    given = dict(options)
    outs = given.pop("out", (None,))
    if any(_is_foreign(type(each)) for each in (*inputs, *outs)):
        return NotImplemented
    if len(outs) > 1:
        raise lacking(f"{ufunc.__name__} with out")
    if (ufunc, method) in _METHODS:
        result = FUNCTIONS[_METHODS[ufunc, method]](*inputs, **{"axis": 0} | given)
    elif method == "outer":
        left, right = inputs
        result = apply(
            ufunc, np.expand_dims(left, tuple(range(-np.ndim(right), 0))), right, **given
        )
    elif method == "__call__":
        result = apply(ufunc, *inputs, **given)
    else:
        raise lacking(f"{ufunc.__name__}.{method}")
    return _written(result, outs[0], given.get("casting", "same_kind"))
