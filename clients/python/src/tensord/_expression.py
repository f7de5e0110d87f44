"""Formulas over tensors. Building one sends nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from tensord import _arguments as to
from tensord._connections import Progress
from tensord._generated.makers import Makers
from tensord._generated.methods import Methods
from tensord._graph import Step, Value
from tensord._safetensors import Array

Operand: TypeAlias = "Expression | ArrayLike"
_Operator: TypeAlias = "Callable[[Expression, Operand], Expression]"


def _operator(op: str, reflected: bool = False, **params: object) -> _Operator:
    def apply(self: Expression, other: Operand) -> Expression:
        left, right = (to.operand(other), self) if reflected else (self, to.operand(other))
        return self._scope._call(op, input=left, other=right, **params)

    return apply


def _both_ways(op: str, **params: object) -> tuple[_Operator, _Operator]:
    return _operator(op, False, **params), _operator(op, True, **params)


class Expression(Value, Methods):
    """A tensor that is yet to be computed. Each run reads its stored tensors afresh."""

    def __init__(self, scope: Scope, source: str | Array | Step, result_number: int = 0) -> None:
        super().__init__(source, result_number)
        self._scope = scope

    def numpy(self, *, on_download: Progress | None = None) -> Array:
        """Computes it, in one request."""
        return self._scope._evaluate([self], on_download)[0]

    def item(self) -> Any:
        """Computes it, and gives its only element."""
        return self.numpy().item()

    def tolist(self) -> Any:
        """Computes it, and gives nested lists."""
        return self.numpy().tolist()

    @property
    def T(self) -> Expression:
        """A matrix's transpose."""
        return self.t()

    def _converted(self, dtype: DTypeLike | None) -> Expression:
        return self if dtype is None else self.cast(dtype, exact=True)

    def _call(self, op: str, /, **params: object) -> Expression:
        return self._scope._call(op, input=self, **params)

    def _call_several(self, op: str, count: int, /, **params: object) -> list[Expression]:
        return self._scope._call_several(op, count, input=self, **params)

    def __getitem__(self, key: object) -> Expression:
        op, params = to.subscript(key)
        return self._call(op, **params)

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("div")
    __floordiv__, __rfloordiv__ = _both_ways("div", rounding_mode="floor")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("bitwise_left_shift")
    __rshift__, __rrshift__ = _both_ways("bitwise_right_shift")
    __lt__, __le__, __gt__, __ge__ = Methods.lt, Methods.le, Methods.gt, Methods.ge
    __eq__, __ne__ = Methods.eq, Methods.ne  # type: ignore[assignment]
    __neg__, __abs__, __invert__ = Methods.neg, Methods.abs, Methods.bitwise_not
    __hash__ = Value.__hash__

    # Makes `array @ expression` an expression.
    __array_ufunc__ = None

    def _refuse_to_convert(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(
            "an expression has no value yet: use its own methods, or call its numpy() or item(). "
            "Of an op's several results, choose one, such as .values"
        )

    # NumPy would download it unasked, or take a method of the same name for its own. Its stubs
    # would take this for an array.
    if not TYPE_CHECKING:
        __array__ = __array_function__ = __bool__ = __float__ = __index__ = _refuse_to_convert

    def __iter__(self) -> NoReturn:
        raise TypeError("an expression has no length yet; call its numpy()")

    def __repr__(self) -> str:
        made_by = self._source.op if isinstance(self._source, Step) else "literal"
        return f"<tensord.Expression {made_by}; numpy() computes it>"


class Scope(Makers):
    """Where expressions are made and run: a client, one of its sessions, or a program in that."""

    def __init__(self, *place: object) -> None:
        self._place = place  # its parent's, and one thing more

    def literal(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Expression:
        """A copy of an array in this process, to call ops on."""
        return Expression(self, to.array(data))._converted(dtype)

    def _evaluate(
        self, wanted: Sequence[Expression], on_download: Progress | None = None
    ) -> tuple[Array, ...]:
        raise TypeError("this expression belongs to a program; pass it to the program's run()")

    def _join(self, other: Scope) -> Scope:
        """The narrower of two scopes, which may use the other's expressions."""
        wide, narrow = (self, other) if len(self._place) < len(other._place) else (other, self)
        if narrow._place[: len(wide._place)] != wide._place:
            raise TypeError("these expressions belong to different clients, sessions or programs")
        return narrow

    def _check(self, value: object) -> None:
        """Raises unless `value` can be computed here."""
        if not isinstance(value, Value):
            raise TypeError(f"run() takes expressions, but got a {type(value).__name__}")
        if isinstance(value, Expression) and self._join(value._scope) is not self:
            raise TypeError("this expression belongs to a session or a program; run it there")

    def _call(self, op: str, /, **params: object) -> Expression:
        return self._call_several(op, 1, **params)[0]

    def _call_several(self, op: str, count: int, /, **params: object) -> list[Expression]:
        step, scope = Step(op, params, count), self
        for operand in step.operands():
            if isinstance(operand, Expression):
                scope = scope._join(operand._scope)
        return [Expression(scope, step, number) for number in range(count)]
