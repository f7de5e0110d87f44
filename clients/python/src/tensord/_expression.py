"""Lazy tensor expressions. Building one sends no request."""

from __future__ import annotations

import dis
import math
import sys
import weakref
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensord import _arguments as to
from tensord._assumptions import note
from tensord._connections import Progress
from tensord._generated.in_place import InPlaceMethods
from tensord._generated.makers import Makers
from tensord._generated.methods import Methods
from tensord._graph import (
    Aspect,
    Parameter,
    Readable,
    Step,
    TensorType,
    Value,
    apply,
    joint_scope,
    latest_step,
    stated_dtype,
)
from tensord._habits import Habits
from tensord._indexing import ProbableCopy, indexed, picked_along, replaced_along
from tensord._preview import as_html
from tensord._records import OnProfile
from tensord._safetensors import DTYPES, Array
from tensord._variables import Computed, Variable, View

if TYPE_CHECKING:
    from tensord._client import Session

Operand: TypeAlias = "Expression | ArrayLike"
_Operator: TypeAlias = "Callable[[Expression, Operand], Expression]"
_Self = TypeVar("_Self", bound="Expression")

_IN_PROGRAM = "this expression belongs to a program; pass it to the program's run()"

_REFLECTED: dict[np.ufunc, str] = {
    np.add: "__radd__", np.subtract: "__rsub__", np.multiply: "__rmul__", np.divide: "__rtruediv__",
    np.floor_divide: "__rfloordiv__", np.remainder: "__rmod__", np.power: "__rpow__",
    np.matmul: "__rmatmul__", np.bitwise_and: "__rand__", np.bitwise_or: "__ror__",
    np.bitwise_xor: "__rxor__", np.left_shift: "__rlshift__", np.right_shift: "__rrshift__",
    np.equal: "__eq__", np.not_equal: "__ne__", np.less: "__gt__", np.less_equal: "__ge__",
    np.greater: "__lt__", np.greater_equal: "__le__",
}  # fmt: skip


def _is_at_an_operator(caller: FrameType) -> bool:
    """NumPy turns `array * x` into `np.multiply(array, x)`, so only the caller's code differs."""
    instruction = dis.opname[caller.f_code.co_code[caller.f_lasti]]
    return instruction.startswith(("BINARY_", "INPLACE_", "COMPARE_OP"))


def _operator(op: str, reflected: bool = False, **params: object) -> _Operator:
    def call(self: Expression, other: Operand) -> Expression:
        if reflected:
            return self._scope._call(op, input=to.operand(other), other=self._read(), **params)
        return self._call(op, other=to.operand(other), **params)

    return call


def _both_ways(op: str, **params: object) -> tuple[_Operator, _Operator]:
    return _operator(op, False, **params), _operator(op, True, **params)


def _augmented(op: str, **params: object) -> Callable[[_Self, Operand], _Self]:
    def call(self: Any, other: Operand) -> Any:
        return self._augment(op, {"other": to.operand(other), **params})

    return call


class Expression(Readable, Habits, InPlaceMethods):
    """A lazy tensor, computed from the values that its operands had when it was made.

    Slices and transposes are views, as in NumPy.
    """

    # State for assignments with several targets; see _assignment.py.
    _is_used = _is_assignable = False
    _kept: Value | None = None

    _subscript: tuple[Variable | None, object] = (None, None)  # the `x` and `key` of `x[key]`
    _augmented_at: int | None = None  # the latest step's time, if this came from `x[key] +=`
    _rows: weakref.WeakValueDictionary[int, Expression] | None = None  # those taken since `len`

    def __init__(self, variable: Variable, scope: Scope) -> None:
        self._variable = variable
        self._home = scope
        scope._hold(self)

    def numpy(self, *, on_download: Progress | None = None) -> Array:
        """Computes the expression in one request."""
        return self._scope._evaluate([self], on_download)[0]

    def item(self) -> Any:
        """Computes the expression and returns its only element."""
        return self.numpy().item()

    def tolist(self) -> Any:
        """Computes the expression and returns nested lists."""
        return self.numpy().tolist()

    @property
    def shape(self) -> tuple[int, ...]:
        """Asks the server, which computes nothing unless the shape depends on elements."""
        return self._type(self._read(), "shape").shape

    @property
    def dtype(self) -> np.dtype[Any]:
        value = self._read()
        stated = stated_dtype(value)
        return DTYPES[stated] if stated in DTYPES else self._type(value, "dtype").dtype

    @property
    def ndim(self) -> int:
        return len(self._type(self._read(), "rank").shape)

    def _type(self, value: Value, aspect: Aspect) -> TensorType:
        found = value.known_type() or self._scope._describe(value, aspect)
        if not isinstance(value.source, np.ndarray):
            note(value, aspect, found)
        return found

    @property
    def size(self) -> int:
        """The number of elements, as in NumPy."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not (shape := self.shape):
            raise TypeError("a tensor of rank 0 has no length")
        self._rows = weakref.WeakValueDictionary()
        return shape[0]

    @property
    def T(self) -> Expression:
        """A matrix's transpose."""
        return self.t()

    @T.setter
    def T(self, view: Expression) -> None:
        """Accepts only the assignment that ends `x.T += 1`, whose write is already done."""
        variable = view._variable if isinstance(view, Expression) else None
        if not (isinstance(variable, View) and variable.ends_augmenting()):
            raise AttributeError("T cannot be assigned; write `x.T[...] = values`")

    @property
    def _scope(self) -> Scope:
        """The value's scope, which an in-place op's operand may have changed from `_home`."""
        return self._read().scope or self._home

    def _use(self) -> Variable:
        self._is_used, self._is_assignable, self._kept = True, False, None
        return self._variable

    def _use_for_writing(self) -> Variable:
        self._variable = self._use().for_writing()
        return self._variable

    def _read(self) -> Value:
        return self._use().read()

    def _assigned(self) -> Value:
        """The expression's value on the right side of an assignment."""
        kept = self._kept
        variable = self._use()
        return kept or variable.read()

    def _call(self, op: str, /, **params: object) -> Expression:
        variable = self._use()
        if op == "clone" and variable.is_stored and self._home._writes_at_once:
            raise TypeError(
                "outside a program, clone() would not keep the present value; "
                "download it with numpy(), or copy it with put()"
            )
        result = variable.derive(op, params)
        return Expression(result, result.read().scope or self._home)

    def _call_several(self, op: str, count: int, /, **params: object) -> list[Expression]:
        return self._scope._call_several(op, count, input=self._read(), **params)

    def _change(self, op: str, /, **params: object) -> None:
        self._use_for_writing().change(op, params)

    def _augment(self, op: str, params: dict[str, object]) -> Expression:
        is_new = not (self._is_used or self._augmented_at)
        variable = self._use_for_writing()
        result = variable.augment(op, params)
        if result is variable and isinstance(variable, Computed):
            self._variable = View.alias(variable)
        if result is self._variable:
            return self
        rebound = Expression(result, self._home)
        if is_new:
            rebound._subscript, rebound._augmented_at = self._subscript, latest_step.time
        return rebound

    def __getitem__(self, key: object) -> Expression:
        if trailing := to.trailing_index(key):
            cut, dim, index = trailing
            picked = picked_along(self[cut]._read(), dim, index)
            return Expression(Computed(picked), picked.scope or self._home)
        part, indices = to.subscript(key)
        result = self if part is None else self._call("slice", slice=part)
        if indices is not None:
            variable = indexed(result._use(), indices)
            result = Expression(variable, variable.read().scope or self._home)
        result._subscript = (self._variable, key)
        if self._rows is not None and isinstance(key, int):
            self._rows[key] = result
        return result

    def _refuse_to_swap_rows(self, key: object, values: object) -> None:
        """The shuffles take anything with a length, and swap its rows, which are views."""
        row = self._rows.get(key) if self._rows and isinstance(key, int) else None
        is_pending = row is not None and row is not values and not row._is_used
        is_own = isinstance(values, Expression) and values._subscript[0] is self._variable
        if is_pending and is_own and self.ndim > 1:
            raise TypeError(
                "swapping two rows through their views would lose one; "
                "index with a permutation, as in `x[session.randperm(len(x))]`"
            )

    def _ends_augmenting(self, target: Variable, key: object) -> bool:
        """Whether this is the assignment that ends `x[key] += 1`, whose write is already done."""
        parent, own_key = self._subscript
        if parent is not target or own_key is not key or self._kept:
            return False
        if self._augmented_at == latest_step.time and isinstance(self._variable, ProbableCopy):
            self._variable.withdraw_check()
        return isinstance(self._variable, View) and self._variable.ends_augmenting()

    def __setitem__(self, key: object, values: Operand) -> None:
        target = self._use_for_writing()
        if isinstance(values, Expression) and values._ends_augmenting(target, key):
            return
        self._refuse_to_swap_rows(key, values)
        trailing = to.trailing_index(key)
        part, indices = to.subscript(trailing[0] if trailing else key)
        given = values._assigned() if isinstance(values, Expression) else to.operand(values)
        self._home._prepare_assignment(target.root, given, replaces=False)
        if trailing:
            _, dim, index = trailing
            old = apply(target.read(), "slice", slice=part)
            given = replaced_along(old, dim, index, given)
        if indices is None:
            target.change("slice_put_", {"slice": part, "values": given})
        else:
            target = target if part is None else View(target, "slice", {"slice": part})
            target.change("index_put_", {"indices": indices, "values": given})

    def fill(self, *positional: Operand, **named: Operand) -> Expression:
        """A tensor like this one, filled with `value`, which must be given by name."""
        if positional:
            raise TypeError("NumPy's fill() writes: use fill_(), or for a new tensor, full_like()")
        return super().fill(**named)

    def __copy__(self) -> Expression:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Expression:
        return self.clone()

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

    def __pos__(self) -> Expression:
        return Expression(Computed(apply(self._read(), "clone")), self._scope)

    def __divmod__(self, other: Operand) -> tuple[Expression, Expression]:
        return self // other, self % other

    __neg__, __abs__, __invert__ = Methods.neg, Methods.abs, Methods.bitwise_not
    __hash__ = object.__hash__

    __iadd__ = _augmented("add_")
    __isub__ = _augmented("sub_")
    __imul__ = _augmented("mul_")
    __itruediv__ = _augmented("div_")
    __ifloordiv__ = _augmented("div_", rounding_mode="floor")
    __imod__ = _augmented("remainder_")
    __ipow__ = _augmented("pow_")
    __iand__ = _augmented("bitwise_and_")
    __ior__ = _augmented("bitwise_or_")
    __ixor__ = _augmented("bitwise_xor_")
    __ilshift__ = _augmented("bitwise_left_shift_")
    __irshift__ = _augmented("bitwise_right_shift_")

    def __imatmul__(self, other: Operand) -> Expression:
        product = self @ other
        self._use().abandon("`@=` is in place in NumPy but not in PyTorch; write `y = y @ m`")
        return product

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        from tensord import _numpy  # It is built on this module.

        if ufunc in _REFLECTED and not options and _is_at_an_operator(sys._getframe(1)):
            return getattr(self, _REFLECTED[ufunc])(inputs[0])
        return _numpy.call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        from tensord import _numpy

        return _numpy.call_function(function, types, args, options)

    def _refuse_to_convert(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(
            "an expression has no value yet: use its own methods, or call its numpy() or item(). "
            "Of an op's several results, choose one, such as .values"
        )

    # Stops NumPy from converting an expression implicitly. These are hidden from type checkers,
    # which would otherwise accept an expression as a number.
    if not TYPE_CHECKING:
        __bool__ = __float__ = __index__ = _refuse_to_convert

    def __array__(self, *args: object, **options: object) -> Array:
        self._refuse_to_convert()

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "each row would be a request; iterate over numpy(), or index the expression"
        )

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        return "<tensord.Expression; numpy() computes it>"


def converted(value: Value, dtype: DTypeLike | None) -> Value:
    return value if dtype is None else apply(value, "cast", dtype=to.dtype(dtype), exact=True)


class Scope(Makers):
    """Where expressions are made and run: a client, one or more of its sessions, or a program."""

    _writes_at_once = _is_program = False

    def __init__(self, client: object, names: frozenset[str]) -> None:
        self._client = client  # the same object for all of a client's scopes
        self._names = names  # of its sessions

    def literal(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Expression:
        """Copies a local array into an expression."""
        return Expression(Computed(converted(Value(to.array(data), self), dtype)), self)

    def parameter(
        self,
        name: str,
        dtype: DTypeLike | None = None,
        shape: Sequence[int | str | None] | None = None,
    ) -> Expression:
        """Stands for an argument in a formula that is to be stored. A dim may be a name or None."""
        given = {"dtype": to.dtype(dtype), "shape": None if shape is None else list(shape)}
        parameter = Parameter(name, {key: each for key, each in given.items() if each is not None})
        return Expression(Computed(Value(parameter, self)), self)

    def _evaluate(
        self,
        wanted: Sequence[Expression],
        on_download: Progress | None = None,
        on_upload: Progress | None = None,
        on_profile: OnProfile | None = None,
    ) -> tuple[Array, ...]:
        raise TypeError(_IN_PROGRAM)

    def _describe(self, value: Value, aspect: Aspect) -> TensorType:
        """Only that aspect of the result can be relied on."""
        raise NotImplementedError

    def _sessions(self) -> Sequence[Session]:
        raise NotImplementedError

    def _mix(self, other: Scope) -> Scope:
        """Returns a scope with the sessions of both."""
        raise NotImplementedError

    def _hold(self, expression: Expression) -> None:
        """A hook that is called for each expression made in this scope."""

    def _prepare_assignment(self, target: Variable, assigned: object, replaces: bool) -> None:
        """A hook that is called before an assignment writes to a tensor, or `replaces` it."""

    def _join(self, other: Scope) -> Scope:
        """Returns the scope of an expression that has operands from both."""
        self._check_client(other)
        if self._is_program and other._is_program and other is not self:
            raise TypeError("these expressions belong to different programs")
        if self._is_program or other._is_program:
            return self if self._is_program else other
        if other._names <= self._names:
            return self
        return other if self._names <= other._names else self._mix(other)

    def _check(self, value: Value) -> None:
        """Raises unless `value` can be computed here."""
        if value.scope is not None and value.scope is not self:
            self._check_client(value.scope)
            if value.scope._is_program:
                raise TypeError(_IN_PROGRAM)

    def _check_client(self, other: Scope) -> None:
        if other._client is not self._client:
            raise TypeError("these expressions belong to different clients")

    def _call(self, op: str, /, **params: object) -> Expression:
        return self._call_several(op, 1, **params)[0]

    def _call_several(self, op: str, count: int, /, **params: object) -> list[Expression]:
        step = Step(op, params, count)
        scope = joint_scope(self, step) or self
        return [Expression(Computed(Value(step, scope, i)), scope) for i in range(count)]
