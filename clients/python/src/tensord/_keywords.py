"""Lets the ops' methods take NumPy's keywords, such as `axis`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

_PYTORCH_NAMES = {"axis": "dim", "keepdims": "keepdim", "ddof": "correction"}
_PYTORCH_ONLY = {*_PYTORCH_NAMES.values(), "descending", "interpolation", "unbiased"}

# Where NumPy's function of the same name takes the same arguments as the method.
_NUMPY_FUNCTIONS = {
    *("all", "amax", "amin", "any", "argmax", "argmin", "argsort", "count_nonzero", "cumprod"),
    *("cumsum", "diff", "flip", "max", "mean", "median", "min", "nanmean", "nanmedian"),
    *("nanquantile", "nansum", "prod", "quantile", "repeat", "roll", "squeeze", "std", "sum"),
    *("take", "var"),
}


def with_numpy_keywords(method: Callable[..., Any]) -> Callable[..., Any]:
    """A call with such a keyword has NumPy's meaning, unless it has one of PyTorch's too."""
    name = method.__name__

    @wraps(method)
    def call(self: Any, *args: Any, **named: Any) -> Any:
        if _PYTORCH_NAMES.keys().isdisjoint(named):
            return method(self, *args, **named)
        if named.keys().isdisjoint(_PYTORCH_ONLY):
            if name == "sort":
                raise TypeError("NumPy's sort() writes: use np.sort(x, axis), or sort(dim).values")
            if name in _NUMPY_FUNCTIONS:
                return getattr(np, name)(self, *args, **named)
        renamed = {_PYTORCH_NAMES.get(key, key): value for key, value in named.items()}
        if len(renamed) < len(named):
            raise TypeError(f"{name}() got an argument under both NumPy's name and PyTorch's")
        return method(self, *args, **renamed)

    return call
