"""Who has yet to read a stored tensor.

Python's syntax promises that `a, b = b, a` keeps both values, but a formula reads a name only when
it is computed. So whatever has yet to read a name holds a claim on it, and a write that would take
the value away first is refused. A claim ends with its last holder. It binds only the thread that
made it, so that a refusal never depends on timing.
"""

from __future__ import annotations

from collections.abc import Hashable
from threading import get_ident
from weakref import WeakValueDictionary


class Claim:
    pass


_held: WeakValueDictionary[Hashable, Claim] = WeakValueDictionary()


def claim(owner: Hashable, name: str) -> Claim:
    return _held.setdefault((get_ident(), owner, name), Claim())


def check_unclaimed(owner: Hashable, name: str) -> None:
    if (get_ident(), owner, name) in _held:
        raise TypeError(
            f"an expression made earlier has yet to read {name!r}, and would miss the value that "
            "this write takes away. Compute it first, or clone() the tensor within a program; "
            "put() replaces a tensor regardless"
        )
