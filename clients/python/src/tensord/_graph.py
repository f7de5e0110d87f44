"""The expression graph, and its compilation into the body of one request."""

from __future__ import annotations

import hashlib
import itertools
import json
import secrets
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from tensord._safetensors import Array, pack

if TYPE_CHECKING:
    from tensord._expression import Scope
    from tensord._history import Histories, History

tick = itertools.count(1).__next__
"""A logical clock, which orders steps, reads and writes."""


class _Latest(threading.local):
    time = 0


latest_step = _Latest()
"""The logical time at which this thread last made a step."""

EVERYTHING = ""
"""Stands for all of a session's tensors and programs, any of which a stored program may read."""

_REDUCTIONS = {"sum", "prod", "mean", "min", "max", "std", "var", "norm", "count_nonzero", "numel"}
_ARITHMETIC = {"add", "sub", "mul", "div"}


@dataclass(eq=False, slots=True)
class Read:
    """A read of a stored tensor at a logical time."""

    session: str
    name: str
    histories: Histories | None = None  # the session's; None for a read in a program
    history: History | None = None  # the reading thread's, among those
    time: int = field(default_factory=tick)
    is_overwritten: bool = False  # set when a write in any thread uses this read and its tensor

    @property
    def is_outdated(self) -> bool:
        """Whether the reading thread has written the tensor since this read."""
        return self.history is not None and self.history[self.name].written > self.time

    def operand(self, session: str | None) -> str | dict[str, str]:
        """The tensor, as a request to `session` names it."""
        if self.session == session:
            return self.name
        return {"session": self.session, "tensor": self.name}


@dataclass(eq=False, slots=True)
class Parameter:
    """Stands for an argument of a stored program."""

    name: str
    declaration: dict[str, object]
    time: int = field(default_factory=tick)


Aspect = Literal["dtype", "rank", "shape"]
"""The part of a type that is wanted."""


class TensorType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """An immutable node of the graph: a stored tensor, an array, a parameter or a step's result."""

    source: Read | Array | Parameter | Step
    scope: Scope | None = None  # None if it can be computed anywhere
    result: int | str = 0  # its position among an op's results, or its name among a call's
    type: TensorType | None = None  # once it has been found

    def known_type(self) -> TensorType | None:
        source = self.source
        return (
            TensorType(source.dtype, source.shape) if isinstance(source, np.ndarray) else self.type
        )


class Readable:
    """The interface of Expression, for modules that cannot import it without a cycle."""

    def _read(self) -> Value:
        """The expression's current value."""
        raise NotImplementedError


@dataclass
class Operands:
    """A list of tensor operands, as opposed to one literal that is a list of numbers."""

    items: list[object]
    names: list[str] | None = None  # of a call's arguments


def plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Readable):
        raise TypeError("a tensor stands where only plain numbers can; stack() joins tensors")
    raise TypeError(f"a {type(value).__name__} cannot be sent to tensord")


def _frozen(argument: object) -> object:
    """Copies an argument as JSON data, so that the caller's later changes do not affect it."""
    if isinstance(argument, Value | str | int | float):
        return argument
    if isinstance(argument, Operands):
        return Operands(list(map(_frozen, argument.items)), argument.names)
    return json.loads(json.dumps(argument, default=plain))


def _is_scalar(operand: object) -> bool:
    if isinstance(operand, Value):
        return isinstance(operand.source, Step) and operand.source.is_scalar
    return isinstance(operand, int | float)


class Step:
    """One call of an op. Steps run in the order in which they were made."""

    def __init__(self, op: str, params: Mapping[str, object], result_count: int = 0) -> None:
        self.op = op
        self.params = {key: _frozen(arg) for key, arg in params.items() if arg is not None}
        self.result_count = result_count  # 0 for a write or a call
        self.time = latest_step.time = tick()
        self.generation = 0  # set when the step is first sent; see _loops.py
        self.check: Value | None = None  # an extra dependency, there only to see if it fails
        self.refusal: str | None = None  # the error message if this step is a check and fails
        # Whether NumPy would certainly give a scalar, which `+=` rebinds instead of mutating.
        self.is_scalar = (
            op in _REDUCTIONS and "dim" not in self.params and not params.get("keepdim")
        ) or (
            op in _ARITHMETIC
            and _is_scalar(params.get("input"))
            and _is_scalar(params.get("other"))
        )
        # With a seed, a random tensor is the same in every request that uses it.
        self.may_reseed = self.is_unseeded = "seed" in params and params["seed"] is None
        if self.may_reseed:
            self.params["seed"] = secrets.randbits(63)

    def operands(self) -> Iterator[Value]:
        for argument in (*self.params.values(), self.check):
            if isinstance(argument, Value):
                yield argument
            elif isinstance(argument, Operands):
                yield from (item for item in argument.items if isinstance(item, Value))


def stated_dtype(value: Value) -> Any:
    """The dtype's name, if the formula gives it, so that the server need not be asked."""
    source: object = value.source
    while isinstance(source, Step) and source.op == "clone":
        operand = source.params["input"]
        source = operand.source if isinstance(operand, Value) else None
    if isinstance(source, Step):
        return source.params["dtype"] if source.op == "cast" else None
    return source.declaration.get("dtype") if isinstance(source, Parameter) else None


def _standing_for(type: TensorType) -> Parameter:
    declaration: dict[str, object] = {"dtype": type.dtype.name, "shape": type.shape}
    return Parameter(f"{type.dtype.name}#{type.shape}", declaration)


class Plan:
    """Every step that one request needs, in order, and every value that it reads.

    With `by_type`, a parameter stands for each value whose type is known.
    """

    def __init__(
        self, wanted: Sequence[Value], writes: Sequence[Step] = (), by_type: bool = False
    ) -> None:
        self._wanted, self.writes = wanted, writes
        self._sources: dict[Value, Read | Array | Parameter | Step] = {}
        steps = set(writes)
        pending = [*wanted, *(operand for step in writes for operand in step.operands())]
        for value in pending:  # The loop appends to this list.
            known = value.known_type() if by_type else None
            source = self._sources.setdefault(
                value, _standing_for(known) if known else value.source
            )
            if isinstance(source, Step) and source not in steps:
                steps.add(source)
                pending += source.operands()
        self.steps = sorted(steps, key=lambda step: step.time)

    def values(self) -> Iterator[Value]:
        return iter(self._sources)

    def reads(self) -> Iterator[Read]:
        return (source for source in self._sources.values() if isinstance(source, Read))

    def parameters(self) -> list[Parameter]:
        return [source for source in self._sources.values() if isinstance(source, Parameter)]

    def fix_seeds(self, key: str | None) -> None:
        """Derives a write's seeds from its idempotency key, so that any process can repeat it."""
        for number, step in enumerate(self.steps):
            if step.may_reseed and key:
                digest = hashlib.sha256(f"{number} {key}".encode()).digest()
                step.params["seed"] = int.from_bytes(digest[:8], "little") >> 1
            step.may_reseed = False

    def _name_values(
        self, session: str | None, taken: Iterable[str]
    ) -> tuple[dict[int, Any], dict[str, Any]]:
        """Returns how to refer to each source's results, by its id, and the request's inputs."""
        # A temporary would shadow a stored tensor of the same name, so names in use are skipped.
        mentioned = {a for step in self.steps for a in step.params.values() if isinstance(a, str)}
        mentioned.update(taken, (read.name for read in self.reads()))
        numbers, wanted = itertools.count(1), set(self._wanted)

        names: dict[int, Any] = {}
        inputs: dict[str, Read | Array] = {}
        for value, source in self._sources.items():
            if isinstance(source, Parameter):
                names[id(source)] = [source.name]
                continue
            # `return` takes only names, so another session's tensor is returned as an input.
            if isinstance(source, Read) and (source.session == session or value not in wanted):
                names[id(source)] = [source.operand(session)]
                continue
            stem = source.op if isinstance(source, Step) else "input"
            name = next(n for n in (f"{stem}#{i}" for i in numbers) if n not in mentioned)
            if isinstance(source, Step):
                unnamed = {} if source.op == "call" else [None] * source.result_count
                names.setdefault(id(source), unnamed)[value.result] = name
            else:
                names[id(source)], inputs[name] = [name], source
        return names, inputs

    def compile(
        self, session: str | None, conditions: Mapping[str, str | None]
    ) -> tuple[list[memoryview], list[str]]:
        """Returns the body of a request to `session`, and the wanted values' names in the reply.

        The output is deterministic, since a repeat under one idempotency key must be identical.
        """
        request, arrays = self.spell(session, conditions)
        return pack(arrays, {"request": json.dumps(request)}), request["return"]

    def spell(
        self, session: str | None, conditions: Mapping[str, str | None], taken: Iterable[str] = ()
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """Returns the program's JSON, and the arrays that it names. No temporary is in `taken`."""
        names, inputs = self._name_values(session, taken)

        def refer(argument: object) -> Any:
            if isinstance(argument, Operands):
                items = list(map(refer, argument.items))
                keys = argument.names
                return items if keys is None else dict(zip(keys, items, strict=True))
            if not isinstance(argument, Value):
                return argument
            source = self._sources[argument]
            return names[id(source)][argument.result if isinstance(source, Step) else 0]

        def spell_step(step: Step) -> dict[str, object]:
            given = {key: refer(arg) for key, arg in step.params.items()}
            return {"op": step.op, **given, "as": names.get(id(step))}

        returned = list(map(refer, self._wanted))
        request = {"steps": list(map(spell_step, self.steps)), "return": returned, "if": conditions}
        reads = {name: each for name, each in inputs.items() if isinstance(each, Read)}
        if reads:
            request["inputs"] = {name: inputs.pop(name).operand(session) for name in reads}
        return request, inputs


def joint_scope(scope: Scope | None, step: Step) -> Scope | None:
    """Joins `scope` with those of the step's operands, which gives the scope of its results."""
    for operand in step.operands():
        if operand.scope is not None and operand.scope is not scope:
            scope = operand.scope if scope is None else scope._join(operand.scope)
    return scope


def apply(value: Value, op: str, /, **params: object) -> Value:
    """The result of an op whose `input` is `value`."""
    step = Step(op, {"input": value, **params}, 1)
    return Value(step, joint_scope(None, step))


def checked(value: Value, check: Value, refusal: str) -> Value:
    """Returns `value`, made to fail with `refusal` if the server cannot compute `check`."""
    assert isinstance(check.source, Step)
    check.source.refusal = refusal
    return after(value, check)


def after(value: Value, check: Value) -> Value:
    """Returns `value` with a dependency on `check`, so that a request for it computes both."""
    step = Step("clone", {"input": value}, 1)
    step.check = check
    return Value(step, joint_scope(None, step))
