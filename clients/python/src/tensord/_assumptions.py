"""Has the server check the types that NumPy's functions built their formulas on.

A stored tensor may be replaced or extended between the building of a formula and its run.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tensord._graph import Aspect, TensorType, Value, apply, checked

_CHANGED = (
    "a NumPy function was given a tensor whose dtype or shape has changed since; call it again, "
    "or use the ops, which suit any"
)


class _Current(threading.local):
    assumed: dict[Value, dict[str, object]] | None = None


_current = _Current()


@contextmanager
def noting() -> Iterator[dict[Value, dict[str, object]]]:
    """Gathers what is asked of each value meanwhile. A nested use leaves that to the outer one."""
    outer = _current.assumed
    assumed: dict[Value, dict[str, object]] = {}
    _current.assumed = assumed if outer is None else outer
    try:
        yield assumed
    finally:
        _current.assumed = outer


def note(value: Value, aspect: Aspect, type: TensorType) -> None:
    if _current.assumed is None or not (value.scope and value.scope._names):
        return
    expected = _current.assumed.setdefault(value, {})
    if aspect == "dtype":
        expected["dtype"] = type.dtype.name
    elif aspect == "shape" or "shape" not in expected:
        expected["shape"] = type.shape if aspect == "shape" else [None] * len(type.shape)


def provided(result: Value, assumed: dict[Value, dict[str, object]]) -> Value:
    """The result, made to fail unless each value still has the type that was assumed."""
    type = result.known_type()
    for value, expected in assumed.items():
        result = checked(result, apply(value, "clone", expect=expected), _CHANGED)
        result.type = type
    return result
