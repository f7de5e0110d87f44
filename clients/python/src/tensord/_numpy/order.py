"""NumPy's sorts, searches and selections."""

from __future__ import annotations

from typing import Any

import numpy as np

from tensord._expression import Expression, Operand
from tensord._numpy.operands import (
    cast,
    flat_unless,
    implements,
    lacking,
    promoted,
    requiring,
    tensor,
    tensors,
)


@implements(np.sort)
def sort(a: Operand, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Expression:
    """The op is stable, which suits every `kind`."""
    whole = tensor(a)
    x, dim = flat_unless(whole, axis)
    return cast(x.sort(dim).values, whole.dtype)


@implements(np.argsort)
def argsort(a: Operand, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    x, dim = flat_unless(tensor(a), axis)
    return cast(x.argsort(dim), np.intp)


@implements(np.partition)
def partition(a: Operand, kth: Any, axis: int | None = -1) -> Expression:
    return sort(a, axis)


@implements(np.argpartition)
def argpartition(a: Operand, kth: Any, axis: int | None = -1) -> Any:
    return argsort(a, axis)


@implements(np.searchsorted)
def searchsorted(a: Operand, v: Operand, side: Any = "left") -> Expression:
    table, wanted = promoted(*tensors(a, v))
    if table.ndim != 1:
        raise ValueError("the sorted sequence must be a vector")
    return cast(table._scope.searchsorted(table, wanted, side=side), np.intp)


@implements(np.digitize)
def digitize(x: Operand, bins: Any, right: bool = False) -> Expression:
    side = "left" if right else "right"
    if isinstance(bins, Expression):
        ascends = bins[:-1] <= bins[1:]
        return requiring(searchsorted(bins, x, side), ascends, "remote bins must ascend")
    edges = np.asarray(bins)
    if (edges[:-1] <= edges[1:]).all():
        return searchsorted(edges, x, side)
    if (edges[:-1] >= edges[1:]).all():
        return cast(len(edges) - searchsorted(edges[::-1], x, side), np.intp)
    raise ValueError("the bins must ascend or descend")


@implements(np.isin)
def isin(
    element: Operand, test_elements: Operand, assume_unique: bool = False, invert: bool = False
) -> Expression:
    x, among = tensors(element, test_elements)
    if {x.dtype.kind, among.dtype.kind} == {"i", "u"}:  # Their common dtype may be a float.
        narrowed = x.cast(among.dtype.name)
        found: Any = narrowed.isin(among) & np.equal(narrowed, x)
        return cast(~found if invert else found, bool)
    x, among = promoted(x, among)
    return cast(x.isin(among, invert), bool)


@implements(np.unique)
def unique(
    ar: Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> Any:
    if axis is not None:
        raise lacking("unique along an axis")
    x = tensor(ar)
    flat, scope = x.flatten(), x._scope
    # The op keeps NaNs apart, and NumPy merges them, so the groups are numbered here.
    ordered, order = flat.sort(0)
    is_new = (ordered[1:] != ordered[:-1]) & ~ordered[:-1].isnan()
    is_first = scope.cat([ordered[:1].ones_like("bool"), is_new])
    group = is_first.cumsum(0) - 1
    results = [cast(ordered.masked_select(is_first), x.dtype)]
    if return_index:
        results.append(cast(order.masked_select(is_first), np.intp))
    if return_inverse:
        results.append(cast(group.scatter(0, order, group).reshape(x.shape), np.intp))
    if return_counts:
        results.append(cast(group.bincount(), np.intp))
    return results[0] if len(results) == 1 else tuple(results)


@implements(np.argwhere)
def argwhere(a: Operand) -> Expression:
    return cast(tensor(a).nonzero(), np.intp)


@implements(np.nonzero)
def nonzero(a: Operand) -> tuple[Expression, ...]:
    x = tensor(a)
    if x.ndim == 0:
        raise ValueError("nonzero needs a rank of at least 1")
    places = x.nonzero()
    return tuple(cast(places[:, dim], np.intp) for dim in range(x.ndim))


@implements(np.flatnonzero)
def flatnonzero(a: Operand) -> Expression:
    return cast(tensor(a).flatten().nonzero()[:, 0], np.intp)


@implements(np.take)
def take(a: Operand, indices: Operand, axis: int | None = None) -> Expression:
    whole, index = tensors(a, indices)
    x, dim = flat_unless(whole, axis)
    before: list[Any] = [None] * range(x.ndim)[dim]
    return cast(x.index([*before, index.cast("int64", exact=True)]), whole.dtype)


@implements(np.take_along_axis)
def take_along_axis(arr: Operand, indices: Operand, axis: int | None = -1) -> Expression:
    x, index = tensors(arr, indices)
    return cast(x.take_along_dim(index, axis), x.dtype)
