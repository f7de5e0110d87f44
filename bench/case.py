"""A benchmark case for tensord, NumPy and PyTorch, and how it is checked and timed."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

from bench.checks import agree
from bench.service import SESSION, Array, Json, Service
from bench.timing import Action, await_idle, milliseconds_of, warmed_up

# Takes the operands as attributes, and returns a result or a tuple of them.
Peer = Callable[[Any], Any]

PAIR = ["result", "indices"]


@dataclass(frozen=True)
class Case:
    name: str
    request: Json  # a step, or a program; it stores its results
    numpy: Peer | None  # None if NumPy has no such op
    torch: Peer | None = None  # None if the NumPy function serves for PyTorch too
    # NumPy and PyTorch accumulate in float32, so long sums need a larger tolerance.
    tolerance: float = 1e-5
    # Selects the results to compare, where the implementations may validly differ.
    comparable: Callable[[list[Array]], list[Array]] = list
    # For a memory-bound op: its mix of reads and writes, and the MiB that it must move.
    traffic: tuple[str, float] | None = None

    @property
    def steps(self) -> list[Json]:
        return list(self.request.get("steps", [self.request]))

    @property
    def in_place(self) -> bool:
        return "out" not in self.steps[-1]

    def operand_names(self, known: Container[str]) -> set[str]:
        given = [value for step in self.steps for key, value in step.items() if key != "op"]
        items = [item for value in given for item in (value if type(value) is list else [value])]
        return {item for item in items if type(item) is str and item in known}

    def result_names(self) -> list[str]:
        names = self.steps[-1]["input" if self.in_place else "out"]
        return [names] if isinstance(names, str) else list(names)


def op(name: str, /, **params: Any) -> Json:
    """A step that stores its result, under `out` or in place."""
    return {"op": name} | ({} if name.endswith("_") else {"out": "result"}) | params


def values_only(results: list[Array]) -> list[Array]:
    """Drops the indices, since the implementations may break ties differently."""
    return results[:1]


class Sides(NamedTuple):
    calls: dict[str, Action]
    first_ms: float  # of tensord's first call


def checked_sides(case: Case, service: Service, arrays: Mapping[str, Array]) -> Sides:
    """Checks and warms up each implementation. The session has `arrays`."""
    call = client_call(case, service)
    forms: dict[str, tuple[Peer | None, Callable[[Array], object]]] = {
        "NumPy": (case.numpy, np.asarray),
        "PyTorch": (case.torch or case.numpy, torch.from_numpy),
    }
    peers = {
        name: _peer_call(case, form, arrays, wrap) for name, (form, wrap) in forms.items() if form
    }
    await_idle([service.pid])
    first_ms = milliseconds_of(call)
    results = [service.get(name) for name in case.result_names()]
    for peer, action in peers.items():
        _check(case, results, action(), peer)
    calls = {"tensord": call, **peers}
    for action in calls.values():
        warmed_up(action, burst_ms=0)
    return Sides(calls, first_ms)


def client_call(case: Case, service: Service, session: str = SESSION) -> Action:
    body = dict(case.request)
    route = f"ops/{body.pop('op')}" if "op" in body else "run"
    return service.prepare(route, body, session)


def _peer_call(
    case: Case, peer: Peer, arrays: Mapping[str, Array], wrap: Callable[[Array], object]
) -> Action:
    """Gives a peer its own copies of the operands, so that it finds none already in the cache."""
    own = {name: arrays[name].copy() for name in case.operand_names(arrays)}
    operands = SimpleNamespace(**{name: wrap(array) for name, array in own.items()})
    return lambda: peer(operands)


def _check(case: Case, results: list[Array], returned: object, peer: str) -> None:
    expected = [np.asarray(r) for r in (returned if isinstance(returned, tuple) else [returned])]
    for ours, theirs in zip(case.comparable(results), case.comparable(expected), strict=True):
        if not agree(ours, theirs, case.tolerance):
            raise AssertionError(f"{case.name}: tensord gave\n{ours}\nbut {peer} gave\n{theirs}")
