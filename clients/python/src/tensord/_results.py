"""Tuples of results that guard against being used as a single tensor."""

import operator
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from tensord._safetensors import Array

_Class = TypeVar("_Class", bound=type)


def several(results: _Class) -> _Class:
    """Makes `==`, `bool` and `*` raise on a result tuple, where they would silently mislead."""

    def refuse(*operands: object) -> NoReturn:
        raise TypeError("this op has several results; choose one, such as .values")

    for name in ("__eq__", "__ne__", "__bool__", "__mul__", "__rmul__"):
        setattr(results, name, refuse)
    return results


def _on_the_array(operation: Callable[..., Any]) -> Any:
    return lambda self, *others: operation(self._only(), *others)


def _comparison(operation: Callable[[Any, Any], Any]) -> Any:
    def compare(self: "Results", other: object) -> Any:
        if isinstance(other, tuple):
            return operation(tuple(self), tuple(other))
        return operation(self._only(), other)

    return compare


class Results(tuple[Array, ...]):
    """A tuple of arrays. In comparisons, `*` and conversions it acts as its only array."""

    __slots__ = ()

    def _only(self) -> Array:
        if len(self) != 1:
            raise TypeError(f"there are {len(self)} results; unpack them, as in `a, b = …`")
        return self[0]

    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
    )
    __mul__ = __rmul__ = _on_the_array(operator.mul)
    __float__, __int__ = _on_the_array(float), _on_the_array(int)

    def __bool__(self) -> bool:
        return len(self) > 0 and bool(self._only())
