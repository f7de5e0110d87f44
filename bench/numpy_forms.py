"""Efficient NumPy forms of the ops that NumPy has no single call for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bench.service import Array


def assigned(array: Array, where: Any, values: Any) -> Array:
    array[where] = values
    return array


def added_at(array: Array, where: Any, values: Array) -> Array:
    np.add.at(array, where, values)
    return array


def put(array: Array, places: Array, values: Array) -> Array:
    array.put(places, values)
    return array


def filled(array: Array, value: float) -> Array:
    array.fill(value)
    return array


def with_indices(find: Callable[..., Array], array: Array, axis: int) -> tuple[Array, Array]:
    """`find` is argmin or argmax; looking the values up saves a second pass."""
    indices = find(array, axis=axis, keepdims=True)
    return np.take_along_axis(array, indices, axis).squeeze(axis), indices.squeeze(axis)


def kth_of_rows(array: Array, k: int) -> tuple[Array, Array]:
    indices = np.argpartition(array, k - 1, axis=1)[:, k - 1]
    return array[np.arange(len(array)), indices], indices


def lower_median(array: Array) -> Any:
    middle = (array.size - 1) // 2
    return np.partition(array, middle, axis=None)[middle]


def sorted_rows(array: Array) -> tuple[Array, Array]:
    """Sorts each row with NumPy's faster unstable sort, whereas tensord's sort is stable."""
    return np.sort(array, axis=1), np.argsort(array, axis=1)


def top(scores: Array, k: int) -> tuple[Array, Array]:
    best = np.argpartition(scores, -k)[..., -k:]
    values = np.take_along_axis(scores, best, -1)
    order = np.argsort(-values)
    return np.take_along_axis(values, order, -1), np.take_along_axis(best, order, -1)


def squares_of_rows(array: Array) -> Any:
    return np.vecdot(array, array)


def renorm_rows(array: Array, maxnorm: float) -> Any:
    norms = np.sqrt(squares_of_rows(array))
    return array * np.where(norms > maxnorm, maxnorm / (norms + 1e-7), 1)[:, None]


def squared_distances(rows: Array, others: Array) -> Any:
    distances = rows @ (-2 * others.T)
    distances += squares_of_rows(rows)[:, None]
    distances += squares_of_rows(others)
    return distances


def softmax(array: Array, axis: int) -> Any:
    shifted = array - array.max(axis, keepdims=True)
    np.exp(shifted, out=shifted)
    shifted /= shifted.sum(axis, keepdims=True)
    return shifted
