"""What the server says about tensors, programs and sessions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

Record = TypeVar("Record", bound="_Record")

OnProfile = Callable[[dict[str, Any]], object]
"""A callback that takes the server's account of where a request's time and memory went."""


@dataclass(frozen=True)
class _Record:
    @classmethod
    def _of(cls: type[Record], reply: Mapping[str, Any]) -> Record:
        """Picks the class's fields from a reply, since a newer server may send more."""
        known = {field.name: reply[field.name] for field in fields(cls) if field.name in reply}
        return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in known.items()})


@dataclass(frozen=True)
class Descriptor(_Record):
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int
    version: str


@dataclass(frozen=True)
class FileDescriptor(Descriptor):
    """If the file was CSV, it also tells what was read, and what was not."""

    columns: tuple[str, ...] = ()
    skipped_columns: tuple[str, ...] = ()
    skipped_lines: int = 0


class Imported(list[Descriptor]):
    """The tensors of a file. If that was CSV, it also tells what was read, and what was not."""

    def __init__(self, reply: Mapping[str, Any]) -> None:
        super().__init__(map(Descriptor._of, reply["tensors"]))
        self.columns: tuple[str, ...] = tuple(reply.get("columns", ()))
        self.skipped_columns: tuple[str, ...] = tuple(reply.get("skipped_columns", ()))
        self.skipped_lines: int = reply.get("skipped_lines", 0)


@dataclass(frozen=True)
class ProgramInfo(_Record):
    """`parameters` and `results` map each name to its "dtype" and "shape"."""

    name: str
    version: str
    format: str
    writes: bool
    steps: int
    weights: tuple[str, ...]
    parameters: dict[str, dict[str, Any]]
    results: dict[str, dict[str, Any]]
    source: str | None = None
    problem: str | None = None
    """Why it cannot run now, as when a tensor that it reads is gone."""


@dataclass(frozen=True)
class SessionInfo(_Record):
    name: str
    durable: bool
    ttl_seconds: float | None
    device: str
    tensors: int
    bytes: int
