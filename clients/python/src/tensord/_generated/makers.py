# Written by scripts/generate, from the rows under core/ops. Change those, not this.
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from numpy.typing import DTypeLike, NDArray

from tensord import _arguments as to
from tensord._keywords import with_numpy_keywords

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand


class Makers:
    def _call(self, op: str, /, **params: object) -> Expression:
        raise NotImplementedError

    def searchsorted(self, sorted_sequence: Operand, input: Operand, right: bool = False, side: Literal["left", "right"] | None = None) -> Expression:
        """Where each element would go in a sorted sequence."""
        return self._call("searchsorted", sorted_sequence=to.operand(sorted_sequence), input=to.operand(input), right=right, side=side)

    def where(self, condition: Operand, input: Operand, other: Operand) -> Expression:
        """input where the condition holds, and other elsewhere."""
        return self._call("where", condition=to.operand(condition), input=to.operand(input), other=to.operand(other))

    def zeros(self, shape: int | Sequence[int], *more: int | DTypeLike, dtype: DTypeLike | None = None) -> Expression:
        """A tensor of zeros."""
        shape, dtype = to.gathered_with_dtype(shape, more, dtype)
        return self._call("zeros", shape=shape, dtype=to.dtype(dtype))

    def ones(self, shape: int | Sequence[int], *more: int | DTypeLike, dtype: DTypeLike | None = None) -> Expression:
        """A tensor of ones."""
        shape, dtype = to.gathered_with_dtype(shape, more, dtype)
        return self._call("ones", shape=shape, dtype=to.dtype(dtype))

    def full(self, shape: int | Sequence[int], value: Operand, dtype: DTypeLike | None = None) -> Expression:
        """A tensor of one value."""
        return self._call("full", shape=shape, value=to.operand(value), dtype=to.dtype(dtype))

    def eye(self, n: int, m: int | None = None, dtype: DTypeLike | None = None) -> Expression:
        """An n × m matrix with ones on its diagonal; m is n by default."""
        return self._call("eye", n=n, m=m, dtype=to.dtype(dtype))

    def arange(self, start: float | None = None, end: Any = None, step: float = 1, dtype: DTypeLike | None = None) -> Expression:
        """From start up to end, without it, in steps."""
        start, end = to.skip_first(start, end)
        return self._call("arange", start=start, end=end, step=step, dtype=to.dtype(dtype))

    def range(self, start: float | None = None, end: Any = None, step: float = 1, dtype: DTypeLike | None = None) -> Expression:
        """From start up to end, with it, in steps."""
        start, end = to.skip_first(start, end)
        return self._call("range", start=start, end=end, step=step, dtype=to.dtype(dtype))

    def linspace(self, start: float, end: float, steps: int, dtype: DTypeLike | None = None) -> Expression:
        """Evenly spaced values from start to end, with both."""
        return self._call("linspace", start=start, end=end, steps=steps, dtype=to.dtype(dtype))

    def rand(self, shape: int | Sequence[int], *more: int, seed: float | None = None, dtype: DTypeLike | None = None) -> Expression:
        """Uniform floats in [0, 1)."""
        shape = to.gathered(shape, more)
        return self._call("rand", shape=shape, seed=seed, dtype=to.dtype(dtype))

    def randn(self, shape: int | Sequence[int], *more: int, seed: float | None = None, dtype: DTypeLike | None = None) -> Expression:
        """Standard normal floats."""
        shape = to.gathered(shape, more)
        return self._call("randn", shape=shape, seed=seed, dtype=to.dtype(dtype))

    def randint(self, low: float | None = None, high: Any = None, shape: Any = None, *, seed: float | None = None, dtype: DTypeLike | None = None) -> Expression:
        """Uniform integers in [low, high)."""
        low, high, shape = to.skip_first(low, high, shape)
        return self._call("randint", low=low, high=high, shape=shape, seed=seed, dtype=to.dtype(dtype))

    def randperm(self, n: int, *, seed: float | None = None, dtype: DTypeLike | None = None) -> Expression:
        """The integers below n, in a random order."""
        return self._call("randperm", n=n, seed=seed, dtype=to.dtype(dtype))

    @overload
    def cat(self, tensors: Sequence[Operand], dim: int = 0) -> Expression: ...
    @overload
    def cat(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def cat(self, tensors: Sequence[Operand], dim: int = 0) -> Expression:
        """Joins tensors along a dim that they have."""
        return self._call("cat", tensors=to.operands(tensors), dim=dim)

    @overload
    def stack(self, tensors: Sequence[Operand], dim: int = 0) -> Expression: ...
    @overload
    def stack(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def stack(self, tensors: Sequence[Operand], dim: int = 0) -> Expression:
        """Joins tensors of one shape along a new dim."""
        return self._call("stack", tensors=to.operands(tensors), dim=dim)

    def einsum(self, equation: str, tensors: Operand | Sequence[Operand], *more: Operand) -> Expression:
        """Sums of products, in Einstein's notation."""
        tensors = to.listed(tensors, more)
        return self._call("einsum", equation=equation, tensors=to.operands(tensors))
