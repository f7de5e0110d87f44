"""Indexing by tensors, where only the server knows the shapes.

`x[i]` is a view if `i` is a scalar, and a copy otherwise. The client guesses from the op that made
`i`, and has the server check the guess wherever the other answer would give another result.
"""

from __future__ import annotations

from functools import reduce

import numpy as np

from tensord._errors import FailedCheckError, StaleExpressionError
from tensord._graph import Operands, Parameter, Read, Step, Value, after, apply, checked, tick
from tensord._variables import INTEGERS, SCALAR, Computed, Params, Variable, View, is_scalar

_MASK_OPS = {"eq", "ne", "lt", "le", "gt", "ge", "isin", "isnan", "logical_and", "logical_not"}
_VECTOR_OPS = {"arange", "argsort", "flatten", "nonzero", "randperm", "topk", "unique"}

_SEVERAL_INDICES = (
    "an index of several elements gives a copy, where one gives a view. Write to the tensor "
    "itself, as in `x[index] += 1`, or write `y = y + 1` for `y += 1`"
)
_ONE_INDEX = (
    "this computed index proved to be a scalar, which gives a view, and not a copy. Index with its "
    "item(), or write to the tensor itself, as in `x[index] += 1`, and index it again afterwards"
)


def indexed(parent: Variable, indices: Operands) -> Variable:
    params = {"indices": indices}
    tensors = [item for item in indices.items if not isinstance(item, int | np.integer | None)]
    computed = [item for item in tensors if isinstance(item, Value) and _may_be_scalar(item)]
    if not computed or len(computed) < len(tensors):
        return parent.derive("index", params)
    are_scalars = reduce(lambda a, b: apply(a, "logical_and", other=b), map(is_scalar, computed))
    kind = ProbableView if all(map(_is_likely_scalar, computed)) else ProbableCopy
    return kind(parent, params, are_scalars)


def picked_along(value: Value, dim: int, index: Value) -> Value:
    """Indexes along a negative `dim`, by swapping it to the front, where `index` applies."""
    picked = apply(_swapped(value, dim), "index", indices=Operands([index]))
    return _swapped(picked, dim)


def replaced_along(value: Value, dim: int, index: Value, new: object) -> Value:
    """`value`, with `new` in place of what `picked_along` gives."""
    spread = apply(picked_along(value, dim, index), "slice_put", slice="...", values=new)
    params = {"indices": Operands([index]), "values": _swapped(spread, dim)}
    return _swapped(apply(_swapped(value, dim), "index_put", **params), dim)


def _swapped(value: Value, dim: int) -> Value:
    return apply(value, "transpose", dim0=0, dim1=dim)


def _may_be_scalar(index: Value) -> bool:
    source = index.source
    if isinstance(source, Step):
        is_range = source.op == "slice" and ":" in str(source.params["slice"])
        return not (is_range or source.op in _MASK_OPS or source.op in _VECTOR_OPS)
    if isinstance(source, Parameter):
        return not source.declaration.get("shape")
    # A NumPy array as an index always gives a copy, even with rank 0.
    return isinstance(source, Read) or (source.ndim == 0 and index.scope is not None)


def _is_likely_scalar(index: Value) -> bool:
    """Whether the index is a full reduction or an element, or simple arithmetic on one."""
    step = index.source
    while isinstance(step, Step) and step.op in ("add", "sub", "remainder", "clone", "cast"):
        step = next(step.operands()).source
    if not isinstance(step, Step):
        return isinstance(step, np.ndarray) and step.ndim == 0
    is_element = bool(INTEGERS.fullmatch(f"{step.params.get('slice')},"))
    is_position = step.op in ("argmax", "argmin") and "dim" not in step.params
    return is_element or is_position or step.is_scalar


def failing_unless(condition: Value) -> Value:
    """A value that fails, by an integer division by zero, unless `condition` is true."""
    number = apply(condition, "cast", dtype="int64")
    return apply(number, "remainder", other=number)


class ProbableView(View):
    """An `x[i]` guessed to be a view. A write to it fails on the server if it is a copy."""

    def __init__(self, parent: Variable, params: Params, is_view: Value) -> None:
        super().__init__(parent, "index", params)
        self._is_view, self.may_be_scalar = is_view, True

    def change(self, op: str, params: Params) -> None:
        self._overwrite(self._unless_several(apply(self.read(), op[:-1], **params)))

    def _unless_several(self, value: Value) -> Value:
        return checked(value, failing_unless(self._is_view), _SEVERAL_INDICES)

    def _unless_copy(self, value: Value) -> Value:
        return checked(value, apply(self._unless_several(value), "slice", slice=":"), SCALAR)

    def _is_copy(self, value: Value) -> Value:
        return apply(is_scalar(value), "logical_or", other=apply(self._is_view, "logical_not"))


class ProbableCopy(Computed):
    """An `x[i]` guessed to be a copy. The guess is checked once it or its parent is written."""

    def __init__(self, parent: Variable, params: Params, is_view: Value) -> None:
        super().__init__(apply(parent.read(), "index", **params))
        self._parent, self._params, self._is_view = parent, params, is_view
        self._is_copy = apply(is_view, "logical_not")
        self._check = checked(self._is_copy, failing_unless(self._is_copy), _ONE_INDEX)
        self._unchecked_since: int | None = tick()
        self._required: Value | None = None  # the check that the last write put on the parent

    def read(self) -> Value:
        # A session needs no check: a write to its tensor makes this formula stale.
        if not self._parent.root.writes_at_once and self._is_outdated():
            # NumPy copies a single element, whatever its index.
            is_copy = apply(is_scalar(self._value), "logical_or", other=self._is_copy)
            self._value = checked(self._value, failing_unless(is_copy), _ONE_INDEX)
            self._changed = self._unchecked_since = tick()
        return super().read()

    def for_writing(self) -> Variable:
        """Checks the guess. A session does so at once, so a wrong one can still become a view."""
        self.read()
        try:
            self._require_copy()
        except FailedCheckError:
            if self._is_outdated():
                raise
            return ProbableView(self._parent, self._params, self._is_view)
        return self

    def require(self, check: Value) -> None:
        if self._unchecked_since:
            self._parent.require(check)
        super().require(check)

    def abandon(self, reason: str) -> None:
        self._require_copy()
        super().abandon(reason)

    def withdraw_check(self) -> None:
        """Drops the check for `x[i] += 1`, whose final assignment is right for a view too."""
        if self._required and isinstance(self._required.source, Step):
            self._required.source.check = None
            self._unchecked_since = tick()

    def _is_outdated(self) -> bool:
        try:
            since = self._unchecked_since
            return since is not None and self._parent.changed_since(since)
        except StaleExpressionError:
            return True

    def _require_copy(self) -> None:
        if self._unchecked_since:
            required = after(Value(np.array(True)), self._check)
            self._parent.require(required)
            self._required, self._unchecked_since = required, None

    def _set(self, value: Value) -> None:
        self._require_copy()
        super()._set(value)
