"""Converts callers' arguments into step parameters."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensord._graph import Operands, Readable, Value, apply, checked
from tensord._safetensors import Array

_AFTER_ELLIPSIS = "beside an index tensor, '...' must come last or before a single vector; use ':'"


def array(data: Any, copy: bool = True) -> Array:
    """Converts `data` to an array. With `copy`, later changes to `data` do not affect it."""
    if np.ma.is_masked(data):
        raise TypeError("a masked array would lose its mask; send its filled() instead")
    made: Array = np.array(data, order="C") if copy else np.asarray(data)
    if isinstance(data, list | tuple) and made.dtype == np.float64 and (made >= 2**63).any():
        return _unless_integers(np.array(data, object), made)
    return made


def _unless_integers(elements: Array, floats: Array) -> Array:
    """Recovers as uint64 a list of integers that NumPy rounded to floats for exceeding int64."""
    if not all(map(_is_integer, elements.flat)):
        return floats
    if (floats < 0).any():
        raise ValueError("no 64-bit dtype holds all of these integers")
    return elements.astype(np.uint64)


def operand(value: object) -> object:
    """Converts an operand. Numbers and lists stay JSON, to adapt to the other operand's dtype."""
    if isinstance(value, str):
        raise TypeError(f"{value!r} is no tensor; a stored one is session[{value!r}]")
    if isinstance(value, Readable):
        return value._read()
    if isinstance(value, Value | np.generic):
        return value
    has_array_rows = isinstance(value, list | tuple) and value and isinstance(value[0], np.ndarray)
    return Value(array(value)) if has_array_rows or hasattr(value, "__array__") else value


def operands(values: Iterable[object]) -> Operands:
    return Operands(list(map(operand, values)))


def dtype(value: DTypeLike | None) -> str | None:
    return value if value is None or isinstance(value, str) else np.dtype(value).name


def gathered(first: Any, more: tuple[int, ...]) -> Any:
    """Makes `zeros(2, 3)` mean `zeros([2, 3])`."""
    if more and not all(map(_is_integer, (first, *more))):
        raise TypeError("give the sizes as one list or as integers, and the rest by name")
    return [first, *more] if more else first


def listed(first: Any, more: tuple[Any, ...]) -> Sequence[Any]:
    """Makes `einsum("i,i", a, b)` mean `einsum("i,i", [a, b])`, as in PyTorch."""
    return first if isinstance(first, list | tuple) and not more else [first, *more]


def gathered_with_dtype(first: Any, more: tuple[Any, ...], dtype: Any) -> tuple[Any, Any]:
    """As `gathered`, but the last argument may be the dtype, as in `zeros([3], "int64")`."""
    if more and dtype is None and not isinstance(more[-1], int | float | np.number):
        return gathered(first, more[:-1]), more[-1]
    return gathered(first, more), dtype


def skip_first(*values: Any) -> tuple[Any, ...]:
    """Shifts the arguments right if one is missing, so that the first is optional as in `range`."""
    missing = next((i for i, value in enumerate(values) if value is None), 0)
    return (None, *values[:missing], *values[missing + 1 :]) if missing else values


def _is_integer(item: object) -> bool:
    return isinstance(item, int | np.integer) and not isinstance(item, bool)


def _slice_item(item: object) -> str | None:
    if isinstance(item, slice):
        bounds = (item.start, item.stop, item.step)
        return ":".join("" if bound is None else str(operator.index(bound)) for bound in bounds)
    if item is ... or item is None or _is_integer(item):
        return "..." if item is ... else str(item)
    return None


def _axes_indexed(index: object) -> int:
    """The number of axes that an index consumes: a mask's rank, or 1 if that is unknown."""
    if isinstance(index, Readable):
        return 1
    elements = np.asarray(index)
    return elements.ndim if elements.dtype == bool else 1


def _of_one_axis(index: Value) -> Value:
    """Adds a check that `index` consumes one axis: it holds integers, or is a 1-D mask."""
    check = apply(apply(index, "flatten"), "index", indices=Operands([apply(index, "zeros_like")]))
    return checked(index, check, "slice in a step of its own after a mask of several dims")


def trailing_index(key: object) -> tuple[tuple[object, ...], int, Value] | None:
    """For one index tensor after `...`, returns the key with `:` for it, its dim and its value."""
    items = key if isinstance(key, tuple) else (key,)
    places = [i for i, item in enumerate(items) if _slice_item(item) is None or _is_integer(item)]
    if len(places) != 1 or not any(item is ... for item in items[: places[0]]):
        return None
    before, (item, *rest) = items[: places[0]], items[places[0] :]
    if _is_integer(item):
        return None
    index = item._read() if isinstance(item, Readable) else Value(array(item))
    vector = checked(index, apply(index, "permute", dims=[0]), _AFTER_ELLIPSIS)
    return (*before, slice(None), *rest), -1 - len(rest), vector


def subscript(key: object) -> tuple[str | None, Operands | None]:
    """Splits `tensor[key]` into a `slice` and an `index` of its result. Either may be None."""
    items = list(key) if isinstance(key, tuple) else [key]
    texts = list(map(_slice_item, items))
    if None not in texts:
        return ",".join(filter(None, texts)) or "...", None
    if items[-1] is ...:
        del items[-1], texts[-1]
    if "..." in texts:
        raise IndexError(_AFTER_ELLIPSIS)

    # Beside an index tensor, NumPy treats an integer as an advanced index too.
    is_index = [text is None or _is_integer(item) for item, text in zip(items, texts, strict=True)]
    last_cut = max((i for i, t in enumerate(texts) if not is_index[i] and t != "::"), default=-1)
    cuts: list[str] = []
    indices: list[object] = []
    for i, item in enumerate(items):
        index = operand(item) if is_index[i] else None
        if i <= last_cut:
            cuts += [":"] * _axes_indexed(item) if is_index[i] else [str(texts[i])]
            if isinstance(item, Readable):
                index = _of_one_axis(item._read())
        indices.append(index)
    return ",".join(cuts) or None, Operands(indices)
