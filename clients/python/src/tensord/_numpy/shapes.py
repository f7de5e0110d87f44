"""NumPy's functions that arrange elements. Those that give a view there give one here."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy.operands import (
    FUNCTIONS,
    Axes,
    Dtype,
    cast,
    dims,
    flat_unless,
    implements,
    lacking,
    perhaps_view,
    promoted,
    tensor,
    tensors,
)

_PAD_MODES = {"constant": "constant", "edge": "replicate", "reflect": "reflect", "wrap": "circular"}


def _sizes(shape: Any) -> list[int]:
    return list(map(operator.index, shape if np.iterable(shape) else [shape]))


# Views.

FUNCTIONS.update(
    {
        np.ravel: lambda a: _viewable(a).reshape(-1),
        np.swapaxes: Expression.swapaxes,
        np.broadcast_to: lambda array, shape: array.expand(np.broadcast_shapes(shape)),
        np.diagonal: lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
        np.flipud: lambda m: m[::-1],
        np.fliplr: lambda m: m[:, ::-1],
        np.atleast_1d: lambda a: _with_rank(a, 1),
        np.atleast_2d: lambda a: _with_rank(a, 2),
    }
)


def _viewable(x: Expression) -> Expression:
    """What has rank 0 may be a scalar to NumPy, which would then copy it."""
    may_be_scalar = x._use().may_be_scalar or not x._use().is_stored
    return perhaps_view(x, x) if may_be_scalar and x.ndim == 0 else x


def _with_rank(x: Expression, rank: int) -> Expression:
    return _viewable(x)[(*[None] * (rank - x.ndim), ...)]


@implements(np.reshape)
def reshape(a: Expression, /, shape: Any, order: str = "C") -> Expression:
    if order != "C":
        raise lacking(f"reshape in the order {order!r}")
    return _viewable(a).reshape(_sizes(shape))


@implements(np.transpose)
def transpose(a: Expression, axes: Sequence[int] | None = None) -> Expression:
    return a.permute(_sizes(range(a.ndim)[::-1] if axes is None else axes))


@implements(np.moveaxis)
def moveaxis(a: Expression, source: Axes, destination: Axes) -> Expression:
    # NumPy moves the axes of an empty array whose sizes are their numbers.
    return a.permute(np.moveaxis(np.empty(tuple(range(a.ndim))), source, destination).shape)  # type: ignore[arg-type]


@implements(np.squeeze)
def squeeze(a: Expression, axis: Axes = None) -> Expression:
    if axis is None:
        return a.squeeze()
    shape = a.shape
    chosen = dims(axis, len(shape))
    if any(shape[dim] != 1 for dim in chosen):
        raise ValueError(f"the axes {axis} of the shape {shape} are not all of size 1")
    return a.squeeze(chosen) if chosen else a[...]


@implements(np.expand_dims)
def expand_dims(a: Expression, axis: Axes) -> Expression:
    a = _viewable(a)
    if isinstance(axis, int):
        return a.unsqueeze(axis)
    rank = a.ndim + np.size(axis)  # type: ignore[arg-type]
    added = dims(axis, rank)
    return a[tuple(None if dim in added else slice(None) for dim in range(rank))]


@implements(np.flip)
def flip(m: Expression, axis: Axes = None) -> Expression:
    rank = m.ndim
    chosen = dims(axis, rank)
    return m[tuple(slice(None, None, -1 if dim in chosen else 1) for dim in range(rank))]


@implements(np.array_split)
def array_split(ary: Expression, indices_or_sections: Any, axis: int = 0) -> list[Expression]:
    shape, cuts = ary.shape, indices_or_sections
    (dim,) = dims(axis, len(shape))
    if not np.iterable(cuts):
        if cuts <= 0:
            raise ValueError("the number of sections must be above 0")
        each, longer = divmod(shape[dim], cuts)
        cuts = accumulate(each + (number < longer) for number in range(cuts - 1))
    return [ary[(*[slice(None)] * dim, slice(*ends))] for ends in pairwise([0, *cuts, None])]


@implements(np.split)
def split(ary: Expression, indices_or_sections: Any, axis: int = 0) -> list[Expression]:
    if not np.iterable(indices_or_sections) and ary.shape[axis] % indices_or_sections:
        raise ValueError("the sections would not be equal; array_split allows that")
    return array_split(ary, indices_or_sections, axis)


# Joins.


def _parts(arrays: Sequence[Operand], dtype: Dtype) -> list[Expression]:
    parts = tensors(*arrays)
    if dtype is not None and not all(np.can_cast(x.dtype, dtype, "same_kind") for x in parts):
        raise TypeError(
            f"the arrays cannot all be cast to {np.dtype(dtype)} by the rule 'same_kind'"
        )
    return promoted(*parts, dtype=dtype)


@implements(np.concatenate)
def concatenate(arrays: Sequence[Operand], axis: int | None = 0, *, dtype: Dtype = None) -> Any:
    parts = _parts(arrays, dtype)
    flat = [flat_unless(part, axis)[0] for part in parts]
    return cast(parts[0]._scope.cat(flat, axis or 0), parts[0].dtype)


@implements(np.stack)
def stack(arrays: Sequence[Operand], axis: int = 0, *, dtype: Dtype = None) -> Expression:
    parts = _parts(arrays, dtype)
    return cast(parts[0]._scope.stack(parts, axis), parts[0].dtype)


@implements(np.vstack)
def vstack(tup: Sequence[Operand], *, dtype: Dtype = None) -> Any:
    return concatenate([_with_rank(x, 2) for x in tensors(*tup)], dtype=dtype)


@implements(np.hstack)
def hstack(tup: Sequence[Operand], *, dtype: Dtype = None) -> Any:
    parts = [_with_rank(x, 1) for x in tensors(*tup)]
    return concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


@implements(np.dstack)
def dstack(tup: Sequence[Operand]) -> Any:
    return concatenate([x if x.ndim > 2 else _with_rank(x, 2)[..., None] for x in tensors(*tup)], 2)


@implements(np.column_stack)
def column_stack(tup: Sequence[Operand]) -> Any:
    return concatenate([x.reshape(-1, 1) if x.ndim < 2 else x for x in tensors(*tup)], 1)


@implements(np.append)
def append(arr: Operand, values: Operand, axis: int | None = None) -> Any:
    return concatenate([arr, values], axis)


# Copies.


@implements(np.roll)
def roll(a: Operand, shift: Any, axis: Axes = None) -> Expression:
    x = tensor(a)
    if axis is None:
        return cast(x.roll(int(np.sum(shift))), x.dtype)
    shifts, axes = (each.ravel().tolist() for each in np.broadcast_arrays(shift, axis))
    return cast(x.roll(shifts, axes), x.dtype)


@implements(np.tile)
def tile(A: Operand, reps: Any) -> Expression:
    x = tensor(A)
    return cast(x.tile(_sizes(reps)), x.dtype)


@implements(np.repeat)
def repeat(a: Operand, repeats: Operand, axis: int | None = None) -> Expression:
    x = tensors(a, repeats)[0]
    return cast(x.repeat_interleave(repeats, axis), x.dtype)


@implements(np.pad)
def pad(array: Operand, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    x = tensor(array)
    if mode not in _PAD_MODES or np.ndim(constant_values):
        raise lacking(f"pad in the mode {mode!r}, or with several values")
    widths = np.broadcast_to(pad_width, (x.ndim, 2))
    if (widths < 0).any():
        raise ValueError("a width cannot be negative")
    value = np.full((), constant_values, x.dtype).item() if mode == "constant" else None
    padded = x._call("pad", pad=widths[::-1].ravel(), mode=_PAD_MODES[mode], value=value)
    return cast(padded, x.dtype)


@implements(np.diag)
def diag(v: Operand, k: int = 0) -> Expression:
    x = tensor(v)
    result = cast(x.diag(k), x.dtype)
    return perhaps_view(result, v) if x.ndim == 2 else result


def _triangle(op: str, m: Operand, k: int) -> Expression:
    x = tensor(m)
    return cast((x.expand(len(x), -1) if x.ndim == 1 else x)._call(op, diagonal=k), x.dtype)


FUNCTIONS[np.tril] = lambda m, k=0: _triangle("tril", m, k)
FUNCTIONS[np.triu] = lambda m, k=0: _triangle("triu", m, k)
