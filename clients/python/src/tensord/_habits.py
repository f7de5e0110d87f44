"""Methods that users of NumPy and PyTorch expect, and that are no ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from tensord._generated.methods import Methods

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand


def _conversion(dtype: str) -> Callable[[Habits], Expression]:
    return lambda self: self.cast(dtype)


class Habits(Methods):
    def astype(self, dtype: DTypeLike, *, casting: Any = "unsafe", copy: bool = True) -> Expression:
        """`cast`, with NumPy's names for dtypes."""
        own: Any = self
        if casting != "unsafe" and not np.can_cast(own.dtype, dtype, casting):
            raise TypeError(
                f"{own.dtype} cannot be cast to {np.dtype(dtype)} by the rule {casting!r}"
            )
        is_kept = not copy and own.dtype == dtype
        return own if is_kept else self.cast(np.dtype(dtype).name)

    def to(self, dtype: DTypeLike) -> Expression:
        return self.cast(dtype)

    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Expression:
        return self.clamp(min, max)

    def copy(self) -> Expression:
        return self.clone()

    def ravel(self) -> Expression:
        return self.reshape(-1)

    def swapaxes(self, axis1: int, axis2: int) -> Expression:
        return self.transpose(axis1, axis2)

    # These come last, since they hide the built-in types.
    half, bfloat16, float, double = map(_conversion, ("float16", "bfloat16", "float32", "float64"))
    bool, int, long = map(_conversion, ("bool", "int32", "int64"))
