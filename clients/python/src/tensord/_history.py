"""Tracks this process's writes to each session, to detect stale expressions."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from tensord._errors import (
    AlreadyAppliedError,
    OutcomeUnknownError,
    StaleExpressionError,
    TensordError,
)
from tensord._graph import EVERYTHING, Read, Step, Value, tick

if TYPE_CHECKING:
    from tensord._expression import Expression

_MOST_NAMES = 100_000

# Ops that replace a tensor. Other writes change its elements, and its views stay valid.
_REPLACING_OPS = ("clone", "append_", "rename", "delete")


def targets(writes: Iterable[Step]) -> dict[str, bool]:
    """Maps each name that the steps write to whether they replace or remove its tensor."""
    found: dict[str, bool] = {}
    for step in writes:
        for param in ("out",) if "out" in step.params else ("input", "to"):
            target = step.params.get(param)
            if isinstance(target, Value) and isinstance(target.source, Read):
                target = target.source.name
            if isinstance(target, str):
                found[target] = found.get(target) or step.op in _REPLACING_OPS
    return found


class _Entry(NamedTuple):
    written: int = 0
    replaced: int = 0
    key: str | None = None  # the write's idempotency key
    rank: int | None = None


class History:
    """One thread's writes to one session."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._others = _Entry()  # the default for names that have no entry
        self.held: WeakValueDictionary[int, Expression] = WeakValueDictionary()
        """The session's expressions that the caller still references, by id."""

    def __getitem__(self, name: str) -> _Entry:
        return self._entries.get(name, self._others)

    def check(self, read: Read, key: str | None) -> None:
        """Raises if `read` is stale. A write repeated under its key may read what it replaced."""
        entries = [history[read.name] for history in (self, read.history) if history]
        later = [entry for entry in entries if entry.written > read.time]
        is_repeat = key and later and all(entry.key == key for entry in later)
        if (later or read.is_overwritten) and not is_repeat:
            raise stale(read.name)

    def record(self, names: Mapping[str, bool] | None, key: str | None = None) -> None:
        """Records a write to `names`. None means that any tensor may have been replaced."""
        now = tick()
        for name, is_replaced in (names or {}).items():
            replaced = now if is_replaced else self[name].replaced
            self._entries[name] = _Entry(now, replaced, key)
        if names:
            self._entries[EVERYTHING] = _Entry(now, now, key)
        if names is None or len(self._entries) > _MOST_NAMES:
            self._entries, self._others = {}, _Entry(now, now, key)

    def record_rank(self, name: str, rank: int) -> None:
        self._entries[name] = self[name]._replace(rank=rank)

    @contextmanager
    def recording(
        self, names: Mapping[str, bool] | None, key: str | None = None, reads: Iterable[Read] = ()
    ) -> Iterator[None]:
        """Records a write that uses `reads`, unless it surely did not happen."""
        may_have_happened = True
        try:
            yield
        except TensordError as error:
            may_have_happened = isinstance(error, OutcomeUnknownError | AlreadyAppliedError)
            raise
        finally:
            if may_have_happened:
                self.record(names, key)
                for read in reads:
                    read.is_overwritten |= names is None or read.name in names

    @contextmanager
    def recording_any(self, key: str | None = None) -> Iterator[list[str]]:
        """Records a write that may replace any tensor. The caller lists those that it did."""
        names: list[str] = []
        try:
            yield names
        except BaseException:
            with self.recording(None, key):
                raise
        self.record(dict.fromkeys(names, True), key)


class Histories:
    """One History per thread, or another thread's write could make `x.sum().item()` stale.

    It is no `threading.local`: in Python 3.11, collecting one can deadlock with a profiler that
    samples the threads, as Dask's workers do.
    """

    def __init__(self) -> None:
        self._by_thread: WeakKeyDictionary[threading.Thread, History] = WeakKeyDictionary()

    @property
    def own(self) -> History:
        thread = threading.current_thread()
        return self._by_thread.get(thread) or self._by_thread.setdefault(thread, History())


_histories: WeakValueDictionary[object, Histories] = WeakValueDictionary()


def histories_of(account: object, session: str) -> Histories:
    """Returns a session's histories, which all clients of the same URL and token share."""
    key = (account, session)
    return _histories.get(key) or _histories.setdefault(key, Histories())


def stale(name: str) -> StaleExpressionError:
    needed = "the session of its lazy_call()" if name == EVERYTHING else repr(name)
    return StaleExpressionError(
        f"this expression needs {needed} as it was before a later write. To keep its value, call "
        "numpy() or put() before the write, or make both in one program. For the present value, "
        "build it again"
    )
