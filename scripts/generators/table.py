"""The op table, and how a client divides it."""

import json
import urllib.request
from dataclasses import dataclass, field, replace
from typing import Any

NOTICE = "Written by scripts/generate, from the rows under core/ops. Change those, not this."


@dataclass
class Param:
    name: str
    aliases: list[str]
    type: str
    required: bool
    default: Any = None
    by_name: bool = False
    choices: list[str] = field(default_factory=list)


@dataclass
class Op:
    name: str
    aliases: list[str]
    family: str
    summary: str
    params: list[Param]
    dtypes: list[str]
    results: list[str]
    results_need_dim: bool
    in_place: bool
    needs_session: bool
    example: dict[str, Any]

    @property
    def in_place_name(self) -> str:
        return self.name.removesuffix("_") + "_"

    @property
    def positional(self) -> int:
        """How many parameters may be given by position."""
        return next((i for i, param in enumerate(self.params) if param.by_name), len(self.params))

    @property
    def variadic(self) -> bool:
        """Whether it takes just one list of integers by position, which may then be spread out."""
        required = [param.type for param in self.params if param.required]
        others = {param.type for param in self.params[1 : self.positional]}
        return required == ["ints"] and others <= {"dtype"}

    @property
    def ends_in_tensors(self) -> bool:
        """Whether a list of tensors follows its other parameters, and so may be spread out."""
        return len(self.params) > 1 and self.params[-1].type == "tensors"

    @property
    def leading(self) -> int:
        """Where an optional parameter comes before required ones, how many they are together."""
        required = sum(param.required for param in self.params)
        return 1 + required if required and not self.params[0].required else 0


def fetch_ops(url: str) -> list[Op]:
    with urllib.request.urlopen(f"{url}/v1/ops") as reply:
        rows = json.load(reply)["ops"]
    return [Op(**row | {"params": [Param(**param) for param in row["params"]]}) for row in rows]


def methods(ops: list[Op]) -> list[Op]:
    """Those called on an expression, which is their `input` and is left out of `params`."""
    chosen = [op for op in ops if op.params[0].name == "input" and not op.needs_session]
    return [replace(op, params=op.params[1:]) for op in chosen]


def changes(ops: list[Op], needs_session: bool) -> list[Op]:
    """Those that change any expression, or only a stored tensor, likewise.

    Only one that removes its tensor is not `in_place`.
    """
    return [
        replace(op, name=op.in_place_name if op.in_place else op.name, params=op.params[1:])
        for op in ops
        if op.needs_session == needs_session and (op.in_place or needs_session)
    ]


def makers(ops: list[Op]) -> list[Op]:
    """The rest, which are called on a client, a session or a program."""
    return [op for op in ops if op.params[0].name != "input"]


def result_labels(ops: list[Op]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(tuple(op.results) for op in ops if op.results))


def type_name(labels: list[str] | tuple[str, ...]) -> str:
    return "".join(label.title().replace("_", "") for label in labels)
