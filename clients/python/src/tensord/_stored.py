"""Stored tensors, and the scopes that can change them."""

from __future__ import annotations

from numpy.typing import ArrayLike, DTypeLike

from tensord import _arguments as to
from tensord._expression import Expression, Operand, Scope, converted
from tensord._generated.in_place import StoredMethods
from tensord._graph import Read, Step, Value, apply, tick
from tensord._history import Histories, stale
from tensord._variables import Computed, Params, Variable


class Named(Variable):
    """The tensor that a name referred to at creation. Its views do not follow a replacement."""

    is_stored = is_contiguous = True

    def __init__(self, holder: Holder, name: str) -> None:
        self.holder, self.name = holder, name

    @property
    def is_replaced(self) -> bool:
        raise NotImplementedError

    def read(self) -> Value:
        return Value(Read(self.holder._session_name, self.name), self.holder)

    def change(self, op: str, params: Params) -> None:
        self.holder._write(Step(op, {"input": self.read(), **params}))

    def require(self, check: Value) -> None:
        self.holder._require(check)


class InSession(Named):
    """A session's tensor. Its views become stale once it is replaced."""

    writes_at_once = True

    def __init__(self, holder: Holder, name: str, histories: Histories) -> None:
        super().__init__(holder, name)
        self._histories, self._time = histories, tick()

    @property
    def is_replaced(self) -> bool:
        return self._histories.own[self.name].replaced > self._time

    def read(self) -> Value:
        read = Read(self.holder._session_name, self.name, self._histories, self._histories.own)
        return Value(read, self.holder)

    def changed_since(self, time: int) -> bool:
        if self.is_replaced:
            raise stale(self.name)
        return self._histories.own[self.name].written > time

    def has_rank(self, rank: int) -> bool:
        return self._histories.own[self.name].rank == rank


class InProgram(Named):
    """A program's tensor. Once it is replaced, a temporary clone backs its views."""

    def __init__(self, holder: Holder, name: str) -> None:
        super().__init__(holder, name)
        self.written = 0
        self._former: Computed | None = None

    @property
    def is_replaced(self) -> bool:
        return self._former is not None

    def replace(self, write: Step) -> None:
        self._former = Computed(apply(self.read(), "clone"))
        write.time = tick()  # Orders the write after the clone.

    def read(self) -> Value:
        return self._former.read() if self._former else super().read()

    def changed_since(self, time: int) -> bool:
        return self.written > time

    def change(self, op: str, params: Params) -> None:
        if self._former:
            self._former.change(op, params)
        else:
            super().change(op, params)
        self.written = tick()


class Stored(Expression, StoredMethods):
    """A reference by name to a stored tensor, resolved at each use.

    A write takes effect at once in a session, and in a program when the program runs.
    """

    _home: Holder
    _variable: Named

    def __init__(self, holder: Holder, name: str) -> None:
        super().__init__(holder._named(checked_name(name)), holder)
        self.name = name

    def _use(self) -> Named:
        if self._variable.is_replaced:
            self._variable = self._home._named(self.name)
        super()._use()
        return self._variable

    def _stands_for(self, holder: Holder, name: str) -> bool:
        return self._home is holder and self.name == name and not self._variable.is_replaced

    def __imatmul__(self, other: Operand) -> Stored:
        self._home._write(self._home._storing(self.name, self @ other))
        self._use()
        return self

    def __repr__(self) -> str:
        return f"<tensord.Stored {self.name!r}; numpy() downloads it>"


def checked_name(name: str) -> str:
    """Validates a tensor's name. The server would parse NaN and ±Infinity as numbers."""
    if not isinstance(name, str) or name in ("NaN", "Infinity", "-Infinity"):
        raise TypeError(f"{name!r} cannot be a tensor's name")
    return name


class Holder(Scope):
    """A scope with stored tensors: a session or a program."""

    _session_name: str

    __iter__ = None  # Python would otherwise iterate by calling __getitem__ with 0, 1, 2…

    def __getitem__(self, name: str) -> Stored:
        return Stored(self, name)

    def __setitem__(self, name: str, value: Operand) -> None:
        # `holder[name] += 1` ends by assigning the tensor to itself.
        if isinstance(value, Stored) and value._stands_for(self, name):
            return
        self._check_assignable(value)
        write = self._storing(name, value._assigned() if isinstance(value, Expression) else value)
        self._prepare_assignment(self._named(name), write.params["input"], replaces=True)
        self._write(write)

    def __delitem__(self, name: str) -> None:
        self[name].delete()

    def _named(self, name: str) -> Named:
        raise NotImplementedError

    def _check_assignable(self, value: Operand) -> None:
        """Refuses a value that would be read too late, as `a` is in `a, b = b, a`."""
        raise NotImplementedError

    def _storing(self, name: str, value: Operand | Value, dtype: DTypeLike | None = None) -> Step:
        if not isinstance(value, Value):
            value = value._read() if isinstance(value, Expression) else self._to_store(value)
        return Step("clone", {"input": converted(value, dtype), "out": checked_name(name)})

    def _to_store(self, data: ArrayLike) -> Value:
        return Value(to.array(data))

    def _write(self, step: Step) -> None:
        raise NotImplementedError

    def _require(self, check: Value) -> None:
        """Blocks further writes unless the server can compute `check`."""
        raise NotImplementedError
