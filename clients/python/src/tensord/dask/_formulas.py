"""A formula as a flat list, which pickles at any depth and has each distinct step once.

Dask may pickle two chunks apart and then combine them, so equal steps cannot be told by identity.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensord._expression import Expression, Scope
from tensord._graph import Operands, Plan, Read, Step, TensorType, Value
from tensord._variables import Computed

_LARGEST_COMPARED = 1 << 20  # in bytes


class _Operand(NamedTuple):
    entry: int
    result: int | str


class _Call(NamedTuple):
    op: str
    params: dict[str, Any]
    result_count: int
    check: _Operand | None
    refusal: str | None


class Formulas(NamedTuple):
    entries: list[Any]  # each a _Call, an array, or the session and name of a stored tensor
    types: dict[_Operand, TensorType]
    results: list[_Operand]


def _mapped(params: dict[str, Any], kind: type, convert: Callable[[Any], Any]) -> dict[str, Any]:
    def one(argument: Any) -> Any:
        if isinstance(argument, Operands):
            return Operands(list(map(one, argument.items)), argument.names)
        return convert(argument) if isinstance(argument, kind) else argument

    return {key: one(argument) for key, argument in params.items()}


def flatten(values: Sequence[Value]) -> Formulas:
    flat = Formulas([], {}, [])
    by_content: dict[Hashable, int] = {}
    by_source: dict[int, int] = {}

    def add(source: object, entry: object, content: Hashable) -> None:
        number = by_source[id(source)] = by_content.setdefault(content, len(flat.entries))
        if number == len(flat.entries):
            flat.entries.append(entry)

    def refer(value: Value) -> _Operand:
        source = value.source
        if isinstance(source, Read):
            add(source, (source.session, source.name), (source.session, source.name))
        elif isinstance(source, np.ndarray) and id(source) not in by_source:
            elements = source.tobytes() if source.nbytes <= _LARGEST_COMPARED else id(source)
            add(source, source, (source.dtype, source.shape, elements))
        operand = _Operand(by_source[id(source)], value.result)
        if value.type:
            flat.types[operand] = value.type
        return operand

    for step in Plan(values).steps:
        check = refer(step.check) if step.check else None
        call = _Call(
            step.op, _mapped(step.params, Value, refer), step.result_count, check, step.refusal
        )
        add(step, call, repr(call))
    flat.results.extend(map(refer, values))
    return flat


def rebuild(flat: Formulas, scope: Scope) -> list[Expression]:
    sources: list[Any] = []
    values: dict[_Operand, Value] = {}

    def value(operand: _Operand) -> Value:
        if operand not in values:
            source = sources[operand.entry]
            values[operand] = Value(source, scope, operand.result, flat.types.get(operand))
        return values[operand]

    for entry in flat.entries:
        if isinstance(entry, _Call):
            step = Step(entry.op, _mapped(entry.params, _Operand, value), entry.result_count)
            step.check, step.refusal = value(entry.check) if entry.check else None, entry.refusal
            sources.append(step)
        else:
            sources.append(Read(*entry) if isinstance(entry, tuple) else entry)
    return [Expression(Computed(value(each)), scope) for each in flat.results]
