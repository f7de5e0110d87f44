"""The manifest, which lists a sharded tensor's shards. docs/dask.md gives its format."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields

import numpy as np

from tensord._client import Session
from tensord._errors import NotFoundError
from tensord._safetensors import Array

NAME = "manifest"
_FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    dtype: str
    shape: list[int]
    chunks: list[list[int]]
    shards: list[str]
    generation: str = ""
    previous: str | None = None

    def encoded(self) -> Array:
        return as_tensor(json.dumps({"format": _FORMAT, **asdict(self)}))


def as_tensor(text: str) -> Array:
    return np.frombuffer(text.encode(), np.uint8)


@contextmanager
def unless_absent() -> Iterator[None]:
    """Ignores only tensord's own 404. A proxy's would make shards that are in use seem unused."""
    try:
        yield
    except NotFoundError as error:
        if error.code not in ("session_not_found", "tensor_not_found"):
            raise


def read_bytes(session: Session, name: str) -> bytes | None:
    with unless_absent():
        return session.get_file(name, "raw")
    return None


def read(session: Session) -> Manifest | None:
    if (text := read_bytes(session, NAME)) is None:
        return None
    try:
        members = json.loads(text)
        if members["format"] != _FORMAT:
            raise ValueError(f"its format is {members['format']!r}, so a newer client may read it")
        known = (field.name for field in fields(Manifest))
        manifest = Manifest(**{name: members[name] for name in known if name in members})
        has_every_shard = len(manifest.shards) == math.prod(map(len, manifest.chunks))
        if not has_every_shard or list(map(sum, manifest.chunks)) != manifest.shape:
            raise ValueError("its shape, chunks and shards do not agree")
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"the tensor {NAME!r} of session {session.name!r} is no sharded tensor's: {error}"
        ) from error
    return manifest
