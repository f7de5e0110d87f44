"""Variables: the mutable tensors and views that expressions refer to.

Values are immutable, so a write gives a variable a new value, and its views are derived again.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

from tensord._errors import FailedCheckError, StaleExpressionError
from tensord._graph import Read, Step, Value, after, apply, checked, tick

Params: TypeAlias = Mapping[str, Any]

_PART_OPS, _REPEATING_OPS = ("narrow", "diagonal"), ("expand", "unfold")
_VIEW_OPS = (
    "slice",
    "t",
    "transpose",
    "permute",
    "squeeze",
    "unsqueeze",
    *_PART_OPS,
    *_REPEATING_OPS,
)
INTEGERS = re.compile(r"(-?\d+,)+")
_CONTIGUOUS_SLICE = re.compile(r"(-?\d+,)*(-?\d*:-?\d*(:1?)?,)?((::?|\.\.\.),)*")

SCALAR = (
    "NumPy treats a single element as a copy and PyTorch as shared, which matters to one that is "
    "used after a write. Call item() before the write, or write `t = t + 1` for `t += 1`"
)
_PERHAPS_SHARED = (
    "flatten(), and reshape() of what may not be contiguous, give a view or a copy, as the library "
    "and the layout have it. Write to the tensor itself and reshape it afterwards, or write "
    "`y = y + 1` for `y += 1`"
)


class Variable:
    is_stored = False
    """Whether a write to this variable reaches a stored tensor."""
    writes_at_once = False
    """Whether this is a session's tensor, as opposed to a program's tensor or a formula."""
    is_contiguous = False
    """Whether NumPy's array is known to be contiguous, so that `reshape` gives a view."""
    may_be_scalar = False
    """Whether this may be a single element, which NumPy copies instead of viewing."""

    @property
    def root(self) -> Variable:
        return self

    def read(self) -> Value:
        raise NotImplementedError

    def changed_since(self, time: int) -> bool:
        raise NotImplementedError

    def change(self, op: str, params: Params) -> None:
        """Applies an in-place op."""
        raise NotImplementedError

    def augment(self, op: str, params: Params) -> Variable:
        """Applies an augmented assignment such as `+=`, and returns the variable to rebind."""
        self.change(op, params)
        return self

    def for_writing(self) -> Variable:
        """Returns the variable that replaces this one before a write."""
        return self

    def require(self, check: Value) -> None:
        """Makes further use of this variable fail unless the server can compute `check`."""
        raise NotImplementedError

    def abandon(self, reason: str) -> None:
        """Invalidates this variable, after a write that may or may not have reached it."""
        raise TypeError(reason)

    def has_rank(self, rank: int) -> bool:
        """Whether the variable is known to have this rank."""
        return False

    def derive(self, op: str, params: Params) -> Variable:
        """Returns the result of an op on this variable, as a view where NumPy gives one."""
        if op in _VIEW_OPS or (op == "reshape" and self.is_contiguous):
            return View(self, op, params)
        value = apply(self.read(), op, **params)
        return Computed(value, self if op in ("reshape", "flatten") else None)


class Computed(Variable):
    """An op's result, which exists only as a formula."""

    def __init__(self, value: Value, origin: Variable | None = None) -> None:
        self._value = value
        self._origin = origin  # the variable that this one may alias
        self._changed = tick()
        self._refusal: str | None = None

    def read(self) -> Value:
        if self._refusal:
            raise StaleExpressionError(self._refusal)
        if self._origin and self._origin.changed_since(self._changed):
            raise StaleExpressionError(f"its tensor has been written since. {_PERHAPS_SHARED}")
        return self._value

    def changed_since(self, time: int) -> bool:
        self.read()
        return self._changed > time

    def change(self, op: str, params: Params) -> None:
        old = self.read()
        new = apply(old, op[:-1], **params)
        # `slice_put` gives the result the old dtype and shape, as an in-place op must.
        self._set(new if op.endswith("put_") else apply(old, "slice_put", slice="...", values=new))

    def augment(self, op: str, params: Params) -> Variable:
        if isinstance(source := self.read().source, Step) and source.is_scalar:
            return Computed(apply(self.read(), op[:-1], **params))
        # A plain number adapts to the dtype, or else promotes it, as it would a NumPy scalar's.
        if isinstance(params["other"], int | float):
            self._set(apply(self.read(), op[:-1], **params))
        else:
            self.change(op, params)
        return self

    def require(self, check: Value) -> None:
        value = self.read()
        if self._origin:
            self._origin.require(check)
        self._value, self._changed = after(value, check), tick()

    def abandon(self, reason: str) -> None:
        if self._origin:
            self._origin.abandon(reason)
        self._refusal = reason

    def _set(self, value: Value) -> None:
        if self._origin:
            self._origin.abandon(_PERHAPS_SHARED)
        self._value, self._origin, self._changed = value, None, tick()


class View(Variable):
    """A view, which sees its parent's writes and forwards its own to the parent."""

    _augmented: Step | None  # the checked step that `+=` has just written

    def __init__(self, parent: Variable, op: str, params: Params) -> None:
        value = apply(parent.read(), op, **params)
        assert isinstance(value.source, Step)
        self._parent, self._root, self._op = parent, parent.root, op
        self._params: Params = {k: arg for k, arg in value.source.params.items() if k != "input"}
        self._set(value)

        self._items = f"{params.get('slice')},".replace(" ", "")
        self.may_be_scalar = bool(INTEGERS.fullmatch(self._items))
        keeps_order = op in ("reshape", "squeeze", "unsqueeze")
        self.is_contiguous = parent.is_contiguous and (
            keeps_order or bool(_CONTIGUOUS_SLICE.fullmatch(self._items))
        )

    @classmethod
    def alias(cls, parent: Variable) -> View:
        """A view for other references to `parent`, which see a `+=` unless it is a scalar."""
        view = cls(parent, "slice", {"slice": "..."})
        view._value, view.may_be_scalar = view._unless_copy(view._value), True
        return view

    @property
    def root(self) -> Variable:
        return self._root

    @property
    def is_stored(self) -> bool:  # type: ignore[override]
        return self._root.is_stored

    def read(self) -> Value:
        if self._root.changed_since(self._time) or self._deriver_has_written():
            old = self._value
            new = self._derive_again()
            if self.may_be_scalar:
                new = self._as_in_numpy(old, new)
            self._set(new)
        return self._value

    def changed_since(self, time: int) -> bool:
        return self._root.changed_since(time)

    def change(self, op: str, params: Params) -> None:
        self._overwrite(apply(self.read(), op[:-1], **params))

    def augment(self, op: str, params: Params) -> Variable:
        new = apply(self.read(), op[:-1], **params)
        if self.may_be_scalar and self._parent.has_rank(self._items.count(",")):
            return Computed(new)
        began = tick()
        written = self._unless_copy(new) if self.may_be_scalar else new
        try:
            self._overwrite(written)
        except FailedCheckError as error:
            if error.step_time < began:
                raise
            return Computed(new)  # A scalar is a copy; `x[0] += 1` assigns it back next.
        assert isinstance(written.source, Step)
        self._augmented = written.source
        return self

    def ends_augmenting(self) -> bool:
        """Whether assigning this view back only ends `x[part] += …`, whose write is done."""
        self.read()
        if self._augmented:
            self._augmented.check = None  # The assignment writes even a scalar's copy.
        return self._augmented is not None

    def require(self, check: Value) -> None:
        self._root.require(check)

    def abandon(self, reason: str) -> None:
        self._root.abandon(reason)

    def _set(self, value: Value) -> None:
        self._value, self._time = value, tick()
        self._augmented = None
        self._read = self._root.read().source if self._root.writes_at_once else None

    def _deriver_has_written(self) -> bool:
        """Whether the thread that derived this view has since written its tensor."""
        return isinstance(self._read, Read) and self._read.is_outdated

    def _derive_again(self) -> Value:
        return apply(self._parent.read(), self._op, **self._params)

    def _unless_copy(self, value: Value) -> Value:
        return checked(value, apply(value, "slice", slice=":"), SCALAR)

    def _is_copy(self, value: Value) -> Value:
        return is_scalar(value)

    def _as_in_numpy(self, old: Value, new: Value) -> Value:
        """The view's value after a write: an element keeps the old one, and a row gets the new."""
        if self._root.writes_at_once:
            return self._unless_copy(new)
        return apply(old, "where", condition=self._is_copy(new), other=new)

    def _overwrite(self, new: Value) -> None:
        if self._op == "index":
            self._parent.change("index_put_", {**self._params, "values": new})
        else:
            part = self._params.get("slice", "...")
            self._parent.change("slice_put_", {"slice": part, "values": self._as_parent(new)})
        self._set(self._derive_again())

    def _as_parent(self, new: Value) -> Value:
        """Applies the inverse of the view's op, to give `new` the parent's layout."""
        if self._op == "slice":
            return new
        if self._op in _REPEATING_OPS:
            raise TypeError(
                f"{self._op}() repeats elements, so cannot be written; write to its input"
            )
        if self._op in ("t", "transpose"):
            return apply(new, self._op, **self._params)
        if self._op == "permute":
            dims = self._params["dims"]
            dims = [dim % len(dims) for dim in dims] if isinstance(dims, list) else [0]
            return apply(new, "permute", dims=sorted(range(len(dims)), key=dims.__getitem__))
        # Only the server knows the parent's shape, so the flat indices are computed there.
        parent = self._parent.read()
        ones = apply(parent, "ones_like", dtype="int64")
        index = apply(apply(apply(ones, "flatten"), "cumsum", dim=0), "sub", other=1)
        if self._op in _PART_OPS:
            numbered = apply(ones, "put", index=index, source=index)
            index = apply(apply(numbered, self._op, **self._params), "flatten")
        return apply(parent, "put", index=index, source=apply(new, "flatten"))


def is_scalar(value: Value) -> Value:
    """A bool that says whether `value` has rank 0. Only the server knows shapes."""
    return apply(apply(value, "zeros_like", dtype="bool"), "equal", other=False)
