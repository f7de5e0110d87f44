"""What expressions are made of, and how they become the body of one request."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tensord._safetensors import Array, pack

_serials = itertools.count()


class Value:
    """A stored tensor's name, an array to send, or one of a step's results."""

    def __init__(self, source: str | Array | Step, result_number: int = 0) -> None:
        self._source = source
        self._result_number = result_number


@dataclass
class Operands:
    """A list of tensors, as against a literal that is a list of numbers."""

    items: list[object]


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Value):
        raise TypeError("a tensor stands where only plain numbers can; stack() joins tensors")
    raise TypeError(f"a {type(value).__name__} cannot be sent to tensord")


def _frozen(argument: object) -> object:
    """A copy that JSON can write, and that later changes to the caller's list do not reach."""
    if isinstance(argument, Operands):
        return Operands(list(map(_frozen, argument.items)))
    if isinstance(argument, Value | str | int | float):
        return argument
    return json.loads(json.dumps(argument, default=_plain))


@dataclass(eq=False, repr=False)
class Step:
    """One call of an op. Steps run in the order in which they were made."""

    op: str
    params: dict[str, object]
    result_count: int = 0  # for a write
    serial: int = field(default_factory=_serials.__next__)

    def __post_init__(self) -> None:
        self.params = {key: _frozen(arg) for key, arg in self.params.items() if arg is not None}

    def operands(self) -> Iterator[Value]:
        for argument in self.params.values():
            items = argument.items if isinstance(argument, Operands) else [argument]
            yield from (item for item in items if isinstance(item, Value))


@dataclass
class Compiled:
    body: list[memoryview]
    steps: list[Step]
    returned: list[str]


def _survey(wanted: Sequence[Value], writes: Sequence[Step]) -> tuple[list[Step], list[Value]]:
    """Every step that is needed, in order, and every value that is read."""
    steps = set(writes)
    read = [*wanted, *(operand for step in writes for operand in step.operands())]
    for value in read:  # which grows meanwhile
        if isinstance(value._source, Step) and value._source not in steps:
            steps.add(value._source)
            read += value._source.operands()
    return sorted(steps, key=lambda step: step.serial), read


def compile_program(
    wanted: Sequence[Value], writes: Sequence[Step], conditions: Mapping[str, str | None]
) -> Compiled:
    """The same calls give the same bytes, as a repeat under one idempotency key must."""
    steps, read = _survey(wanted, writes)

    # A temporary hides a stored tensor of its name, so it takes none that the request mentions.
    arguments = [*(v._source for v in read), *(a for step in steps for a in step.params.values())]
    mentioned = {argument for argument in arguments if isinstance(argument, str)}
    numbers = itertools.count(1)

    names: dict[int, list[str | None]] = {}
    inputs: dict[str, Array] = {}
    for value in read:
        source = value._source
        if isinstance(source, str):
            continue
        stem, count = (source.op, source.result_count) if isinstance(source, Step) else ("input", 1)
        own = names.setdefault(id(source), [None] * count)
        if not own[value._result_number]:
            name = next(n for n in (f"{stem}#{i}" for i in numbers) if n not in mentioned)
            own[value._result_number] = name
            if not isinstance(source, Step):
                inputs[name] = source

    def refer(argument: object) -> Any:
        if isinstance(argument, Operands):
            return list(map(refer, argument.items))
        if not isinstance(argument, Value):
            return argument
        source = argument._source
        return source if isinstance(source, str) else names[id(source)][argument._result_number]

    def spell(step: Step) -> dict[str, object]:
        given = {key: refer(arg) for key, arg in step.params.items()}
        return {"op": step.op, **given, "as": names.get(id(step))}

    returned = list(map(refer, wanted))
    request = {"steps": list(map(spell, steps)), "return": returned, "if": conditions}
    return Compiled(pack(inputs, {"request": json.dumps(request)}), steps, returned)
