"""Ways in which Dask uses NumPy that need more than a formula for each function."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensord._safetensors import Array
from tensord.dask._chunk import OVERRIDES, Chunk, Lineage, call


class Fields:
    """Stands for the structured array in which `argmax` keeps values and their places.

    Dask would otherwise use a dict, which it cannot join to the arrays of computed chunks.
    """

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    @property
    def ndim(self) -> int:
        return int(next(iter(self._fields.values())).ndim)

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __setitem__(self, name: str, values: Any) -> None:
        self._fields[name] = values

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is not np.concatenate:
            return NotImplemented
        parts, *rest = args
        return Fields(
            {
                name: function([each[name] for each in parts], *rest, **options)
                for name in self._fields
            }
        )


def _empty_like(function: Any, args: Any, options: Any) -> Any:
    is_structured = np.dtype(options.get("dtype")).names is not None
    return Fields({}) if is_structured else call(function, args, options)


def _place_of_extreme_number(function: Any, args: Any, options: Any) -> Any:
    """Dask has another way for a chunk in which a slice is all NaN, if NumPy's error comes now."""
    axis = args[1] if len(args) > 1 else options.get("axis")
    if args[0].dtype.kind == "f" and np.isnan(args[0]).all(axis).any():
        raise ValueError("a slice is all NaN")
    return call(function, args, options)


class Partitioned(Chunk):
    """The result of `partition` or `argpartition`, either end of which is a `topk`."""

    def __init__(self, whole: Chunk, source: Chunk, axis: int, has_places: bool) -> None:
        super().__init__(whole._service, whole._expression, Lineage(whole._home, is_costly=True))
        self._source, self._axis, self._has_places = source, axis % source.ndim, has_places
        self._operand = source._expression.astype(source.dtype)
        self._unchanged = whole._expression._read()

    def __getitem__(self, key: Any) -> Any:
        items = list(key) if isinstance(key, tuple) else [key]
        shape, axis = self._source.shape, self._axis
        is_cut = len(items) == len(shape) and all(isinstance(each, slice) for each in items)
        if not is_cut or self._expression._read() is not self._unchanged:
            return super().__getitem__(key)
        part = range(shape[axis])[items.pop(axis)]
        is_end = part and part.step == 1 and (part.start == 0 or part.stop == shape[axis])
        if not is_end or any(each != slice(None) for each in items):
            return super().__getitem__(key)

        is_top = part.start > 0
        best = self._operand.topk(len(part), axis, largest=is_top)
        values, places = (each.flip(axis) if is_top else each for each in best)
        if shape[axis] < max(shape):
            return self._derived(places if self._has_places else values)
        if not self._has_places:
            return self._derived(values)._computed()
        found, picked = self._run([places, values])
        found.flags.writeable = False
        self._source._picked = (self._source._expression._read(), found, axis, picked)
        return found


def _partition(function: Any, args: Any, options: Any) -> Any:
    whole = call(function, args, options)
    axis = args[2] if len(args) > 2 else options.get("axis", -1)
    if axis is None or not args or not isinstance(args[0], Chunk):
        return whole
    return Partitioned(whole, args[0], axis, function is np.argpartition)


def _take_along_axis(function: Any, args: Any, options: Any) -> Array | Chunk:
    """`argtopk` next asks for the values at the places that it found, and they came with those."""
    if len(args) == 3 and isinstance(args[0], Chunk) and args[0]._picked:
        value, places, axis, picked = args[0]._picked
        if args[1] is places and args[2] == axis and args[0]._expression._read() is value:
            return picked.copy()
    return call(function, args, options)  # type: ignore[no-any-return]


OVERRIDES.update(
    {
        np.empty_like: _empty_like,
        np.nanargmax: _place_of_extreme_number,
        np.nanargmin: _place_of_extreme_number,
        np.partition: _partition,
        np.argpartition: _partition,
        np.take_along_axis: _take_along_axis,
    }
)
