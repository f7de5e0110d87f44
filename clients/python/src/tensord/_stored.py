"""Stored tensors, and the scopes that can change them."""

from __future__ import annotations

from collections.abc import Callable

from numpy.typing import ArrayLike, DTypeLike

from tensord import _arguments as to
from tensord._expression import Expression, Operand, Scope
from tensord._generated.in_place import InPlaceMethods
from tensord._graph import Step


def _assignment(op: str, **params: object) -> Callable[[Stored, Operand], Stored]:
    def apply(self: Stored, other: Operand) -> Stored:
        self._change(op, other=to.operand(other), **params)
        return self

    return apply


class Stored(Expression, InPlaceMethods):
    """Whichever tensor has a name when it is used.

    A session's changes at once, and a program's when the program runs.
    """

    _scope: Holder

    def __init__(self, holder: Holder, name: str) -> None:
        if not isinstance(name, str) or name in ("NaN", "Infinity", "-Infinity"):
            raise TypeError(f"{name!r} cannot be a tensor's name")
        super().__init__(holder, name)
        self.name = name

    def _change(self, op: str, /, **params: object) -> None:
        self._scope._write(Step(op, {"input": self, **params}))

    def __setitem__(self, key: object, values: Operand) -> None:
        op, params = to.subscript(key)
        self._change(f"{op}_put_", values=to.operand(values), **params)

    # Python would otherwise rebind the variable to a formula, and leave the tensor as it was.
    __iadd__ = _assignment("add_")
    __isub__ = _assignment("sub_")
    __imul__ = _assignment("mul_")
    __itruediv__ = _assignment("div_")
    __ifloordiv__ = _assignment("div_", rounding_mode="floor")
    __imod__ = _assignment("remainder_")
    __ipow__ = _assignment("pow_")
    __iand__ = _assignment("bitwise_and_")
    __ior__ = _assignment("bitwise_or_")
    __ixor__ = _assignment("bitwise_xor_")
    __ilshift__ = _assignment("bitwise_left_shift_")
    __irshift__ = _assignment("bitwise_right_shift_")

    def __imatmul__(self, other: Operand) -> Stored:
        self._scope._write(self._scope._storing(self.name, self @ other))
        return self

    def __repr__(self) -> str:
        return f"<tensord.Stored {self.name!r}; numpy() downloads it>"


class Holder(Scope):
    """A session, or a program in one."""

    __iter__ = None  # Python would otherwise look up 0, 1, 2…

    def __getitem__(self, name: str) -> Stored:
        return Stored(self, name)

    def __setitem__(self, name: str, value: Operand) -> None:
        # `holder[name] += 1` ends by assigning the tensor to itself.
        if not (isinstance(value, Stored) and value._scope is self and value.name == name):
            self._check_assignable(value)
            self._write(self._storing(name, value))

    def __delitem__(self, name: str) -> None:
        self[name].delete()

    def _check_assignable(self, value: Operand) -> None:
        """Refuses what would be read too late, after `a, b = b, a` has replaced `a`."""
        raise NotImplementedError

    def _storing(self, name: str, value: Operand, dtype: DTypeLike | None = None) -> Step:
        source = value if isinstance(value, Expression) else self._to_store(value)
        return Step("clone", {"input": source._converted(dtype), "out": self[name].name})

    def _to_store(self, data: ArrayLike) -> Expression:
        return self.literal(data)

    def _write(self, step: Step) -> None:
        raise NotImplementedError
