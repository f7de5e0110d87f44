"""The table of NumPy's functions, and the conversion of their arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from tensord import _arguments as to
from tensord._expression import Expression, Operand
from tensord._graph import TensorType, Value, checked
from tensord._indexing import failing_unless
from tensord._safetensors import DTYPES
from tensord._variables import Computed

Axes: TypeAlias = "int | Sequence[int] | None"
Dtype: TypeAlias = "DTypeLike | None"
_Function = TypeVar("_Function", bound=Callable[..., Any])

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}


def implements(*functions: Callable[..., Any]) -> Callable[[_Function], _Function]:
    def register(implementation: _Function) -> _Function:
        implementation.__qualname__ = functions[0].__name__  # for errors in a call's arguments
        FUNCTIONS.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def lacking(what: str) -> TypeError:
    return TypeError(f"tensord has no {what}; to compute it locally, download the operands first")


def supported(dtype: DTypeLike) -> np.dtype[Any]:
    if (found := DTYPES.get(np.dtype(dtype).name)) is None:
        raise lacking(f"dtype {np.dtype(dtype)}")
    return found


def tensors(*operands: Operand) -> list[Expression]:
    """Each operand as it is now. The server is asked for its type at most once."""
    first = next((each for each in operands if isinstance(each, Expression)), None)
    if first is None:
        raise TypeError("an expression stands where this function takes only local values")
    scope = first._scope
    values = [
        each._read() if isinstance(each, Expression) else Value(_array(each), scope)
        for each in operands
    ]
    return [Expression(Computed(value), value.scope or scope) for value in values]


def _array(data: object) -> Any:
    array = to.array(data)
    supported(array.dtype)
    return array


def tensor(operand: Operand) -> Expression:
    return tensors(operand)[0]


def is_plain(operand: object) -> bool:
    """Whether this is a Python number, which adapts to the dtype of the other operands."""
    return type(operand) in (int, float)


def cast(x: Expression, dtype: DTypeLike) -> Expression:
    """A copy whose dtype needs no request; nor does its shape, if that of `x` is known."""
    dtype, known = supported(dtype), x._read().known_type()
    result = x.cast(dtype.name)
    result._read().type = known and TensorType(dtype, known.shape)
    return result


def typed(operands: Sequence[Any], dtypes: Sequence[DTypeLike]) -> list[Expression]:
    pairs = zip(operands, dtypes, strict=True)
    made = tensors(*(x if isinstance(x, Expression) else _as(x, dtype) for x, dtype in pairs))
    return [
        x if x.dtype == dtype else cast(x, dtype) for x, dtype in zip(made, dtypes, strict=True)
    ]


def _as(data: Any, dtype: DTypeLike) -> Any:
    """A Python integer that does not fit is an error, as it is from NumPy 2 on."""
    if type(data) is int and np.dtype(dtype).kind in "iu":
        limits = np.iinfo(np.dtype(dtype).name)
        if not limits.min <= data <= limits.max:
            raise OverflowError(f"the integer {data} does not fit {limits.dtype}")
    return np.array(data, dtype) if is_plain(data) else _array(data).astype(dtype, copy=False)


def with_plain_numbers(*operands: Operand) -> list[Any]:
    """As `tensors`, but Python's numbers stay as they are."""
    made = iter(tensors(*(each for each in operands if not is_plain(each))))
    return [each if is_plain(each) else next(made) for each in operands]


def promoted(*operands: Operand, dtype: Dtype = None) -> list[Expression]:
    """The operands in `dtype`, or else in their common one."""
    given = with_plain_numbers(*operands)
    if dtype is None:
        dtype = np.result_type(*(each if is_plain(each) else each.dtype for each in given))
    return typed(given, [dtype] * len(given))


def requiring(x: Expression, condition: Expression, refusal: str) -> Expression:
    """A copy of `x` whose computation fails with `refusal`, unless all of `condition` holds."""
    value = checked(x._read(), failing_unless(condition.all()._read()), refusal)
    return Expression(Computed(value), value.scope or x._scope)


def perhaps_view(result: Expression, of: Operand) -> Expression:
    """For where NumPy may give a view, and this does not. Writes that would tell are refused."""
    origin = of._use() if isinstance(of, Expression) else None
    return Expression(Computed(result._read(), origin), result._scope)


def exactly_float(x: Expression) -> Expression:
    """In float64, which must hold every element."""
    wide = x.cast("float64")
    if x.dtype.kind not in "iu" or x.dtype.itemsize < 8:
        return wide
    return requiring(wide, wide.abs() < 2**53, "this takes only integers below 2⁵³ in size")


def dtype_from(function: Callable[..., Any], x: Expression, *args: Any, **options: Any) -> Any:
    """The dtype that NumPy's function gives for a vector of this one's."""
    return np.asarray(function(np.ones(2, x.dtype), *args, **options)).dtype


def dims(axis: Axes, rank: int) -> list[int]:
    """Axes counted from 0. None stands for all."""
    given = range(rank) if axis is None else map(operator.index, np.atleast_1d(axis).tolist())
    found = []
    for each in given:
        if not -rank <= each < rank:
            raise ValueError(f"axis {each} is out of bounds for rank {rank}")
        found.append(each % rank)
    if len(set(found)) < len(found):
        raise ValueError(f"the axes {axis} repeat one")
    return found


def flat_unless(x: Expression, axis: int | None) -> tuple[Expression, int]:
    """An axis of None means the one axis of the flattened tensor."""
    return (x.flatten(), 0) if axis is None or x.ndim == 0 else (x, operator.index(axis))
