"""Turns expressions into a stored program, and a call of one into expressions."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from tensord import _arguments as to
from tensord._expression import Expression, Operand, Scope
from tensord._graph import Operands, Plan, Step, Value, apply, joint_scope
from tensord._remote import Remote
from tensord._safetensors import Array, pack
from tensord._variables import Computed


def call_step(name: str, inputs: Mapping[str, Operand] | None, session: str | None = None) -> Step:
    """With a `session`, the server refuses a program that writes."""
    inputs = inputs or {}
    arguments = Operands(list(map(to.operand, inputs.values())), list(inputs))
    return Step("call", {"program": name, "session": session, "inputs": arguments})


class CallResults:
    """The results of a call that has not run yet. `results[name]` is an expression."""

    __iter__ = None  # Only the server knows the names.

    def __init__(self, step: Step, scope: Scope) -> None:
        self._step, self._scope = step, joint_scope(scope, step) or scope
        self._results: dict[str, Expression] = {}

    def __getitem__(self, name: str) -> Expression:
        if not isinstance(name, str):
            raise TypeError(f"a call's results have names, not positions such as {name!r}")
        if name not in self._results:
            value = Value(self._step, self._scope, name)
            self._results[name] = Expression(Computed(value), self._scope)
        return self._results[name]


def _values(results: object) -> dict[str, Value]:
    if isinstance(results, Expression):
        return {"result": results._read()}
    # An op's several results are a named tuple.
    named = results._asdict() if hasattr(results, "_asdict") else {} if results is None else results
    if not isinstance(named, Mapping) or not all(isinstance(e, Expression) for e in named.values()):
        raise TypeError("a program's results are an expression, or a dict from names to those")
    return {name: each._read() for name, each in named.items()}


def _declarations(plan: Plan, session: str | None) -> dict[str, object]:
    stored = {read.name for read in plan.reads() if read.session == session}
    declared: dict[str, object] = {}
    for each in sorted(plan.parameters(), key=lambda parameter: parameter.time):
        if each.name in stored:
            raise TypeError(f"the parameter {each.name!r} would hide the tensor of that name")
        if declared.setdefault(each.name, each.declaration) != each.declaration:
            raise TypeError(f"two different parameters are named {each.name!r}")
    return declared


def _inline(array: Array) -> dict[str, object]:
    _, elements = pack({"": array}, {})
    text = base64.b64encode(elements).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": text}


def define(
    scope: Remote,
    results: object,
    writes: Sequence[Step] = (),
    checks: Sequence[Expression] = (),
    conditions: Mapping[str, str | None] | None = None,
) -> tuple[Plan, dict[str, Any]]:
    """Returns the JSON of a stored program, and the plan of its steps."""
    session, named = scope._runs_in, _values(results)
    # A result may take the name of a parameter or a tensor, so all are temporaries by then.
    wanted = [v if isinstance(v.source, Step) else apply(v, "clone") for v in named.values()]
    plan = scope._own_plan([*wanted, *(check._read() for check in checks)], writes)
    parameters = _declarations(plan, session)
    program, arrays = plan.spell(session, conditions or {}, [*parameters, *named])

    for step, spelled in zip(plan.steps, program["steps"], strict=True):
        if step.is_unseeded:
            del spelled["seed"]  # Each call makes its own draw.
        if step.op == "call" and spelled.get("session") == session:
            del spelled["session"]  # A copy of the session then calls its own program.
    for name, temporary in zip(named, program["return"], strict=False):
        program["steps"].append({"op": "clone", "input": temporary, "as": name})
    inputs = {name: _inline(array) for name, array in arrays.items()}
    return plan, {"parameters": parameters, "inputs": inputs} | program | {"return": list(named)}
