"""Storing and deleting sharded tensors.

A write has a random generation, which is part of its shards' names. It first claims the tensor, by
storing that as `manifest.pending`, which revokes any earlier claim. It publishes its manifest only
if it still has the claim. So a shard that is neither claimed nor published never will be, and
anyone may delete it. Until just before they are published, shards also have a TTL.
"""

from __future__ import annotations

import re
import secrets
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product, takewhile
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks
from dask.base import compute
from dask.delayed import delayed

from tensord import _arguments as to
from tensord._client import Client, Session
from tensord._errors import (
    ConflictError,
    DeadlineExceededError,
    NotFoundError,
    PreconditionFailedError,
    TensordError,
)
from tensord._graph import TensorType
from tensord._numpy.operands import supported
from tensord._remote import list_all
from tensord.dask import _manifest
from tensord.dask._arrays import as_array, downloaded, missing
from tensord.dask._chunk import Chunk, put_shard
from tensord.dask._manifest import Manifest, unless_absent
from tensord.dask._service import Service, concurrently

_PENDING = "manifest.pending"
_LONGEST_NAME = 200  # in bytes, which leaves room for the rest of a shard's
_REPLACED_SECONDS = 3600
_OF_A_LOST_CLAIM = (DeadlineExceededError, NotFoundError, PreconditionFailedError)

_Shard = tuple[str, TensorType]


def store(
    client: Client,
    name: str,
    array: Any,
    *,
    chunks: Any = None,
    device: str | None = None,
    time_limit: float = 86400,
) -> da.Array:
    """Stores a Dask or NumPy array, with a shard for each chunk, and replaces any of that name.

    `chunks` is as in Dask; by default a NumPy array is cut by rows. The shards of a write that has
    not ended after `time_limit` seconds are deleted. Returns the stored tensor, as `open` does.
    """
    if len(name.encode()) > _LONGEST_NAME:
        raise ValueError(f"a sharded tensor's name has at most {_LONGEST_NAME} bytes")
    is_local = not isinstance(array, da.Array)
    array = to.array(array, copy=False) if is_local else array
    dtype = supported(array.dtype)
    blocks, sizes = _blocks(array, chunks)

    session = client.session(name, durable=True)
    if session.info().ttl_seconds is not None:
        raise ConflictError(f"the session {name!r} has a TTL, so would lose the manifest")
    _manifest.read(session)  # Refuses to replace what is no manifest.
    generation = secrets.token_hex(8)
    try:
        claim = session.put(_PENDING, _manifest.as_tensor(generation)).version
        _sweep(client, name)
        write = partial(_write, Service(client), f"{name}~{generation}~", device, time_limit)
        tasks = [delayed(write, name=f"tensord-store-{generation}")(each) for each in blocks]
        # A local array has no need to pass through a cluster's scheduler.
        shards = compute(*tasks, scheduler="threads" if is_local else None)
        manifest = Manifest(
            dtype.name, *_layout(dtype, sizes, shards), [shard for shard, _ in shards], generation
        )
        _publish(client, session, manifest, claim)
    except BaseException as error:
        if not _withdraw(client, session, generation) and isinstance(error, _OF_A_LOST_CLAIM):
            detail = f"{name!r} was deleted, or a later store of it began, before this one ended"
            raise ConflictError(detail) from error
        raise
    try:
        _sweep(client, name)
    except TensordError as error:
        warnings.warn(f"{name!r} was stored, but its old shards remain: {error}", stacklevel=2)
    return as_array(client, manifest)


def delete(client: Client, name: str) -> None:
    """Deletes a sharded tensor's shards; and its session, unless that holds anything else."""
    session = client.existing_session(name)
    exists = _manifest.read(session) is not None
    with unless_absent():
        own = _versions(session).keys() & {_PENDING, _manifest.NAME}
        if session.info().tensors == len(own):
            client.delete_session(name)
            exists = True
        else:
            for each in own:
                del session[each]
    if not _sweep(client, name) and not exists:
        raise missing(name)


def _versions(session: Session) -> dict[str, str]:
    return {each.name: each.version for each in session.tensors()}


def _blocks(array: Any, chunks: Any) -> tuple[list[Any], Sequence[Sequence[float]]]:
    """The blocks in row-major order, and their sizes along each dim, which may be NaN."""
    if isinstance(array, da.Array):
        array = array if chunks is None else array.rechunk(chunks)
        return list(array.to_delayed().ravel()), array.chunks
    by_rows = ("auto", *[-1] * array.ndim)[: array.ndim] if array.size else -1
    sizes = normalize_chunks(by_rows if chunks is None else chunks, array.shape, dtype=array.dtype)
    return [array[part] for part in slices_from_chunks(sizes)], sizes


def _write(service: Service, prefix: str, device: str | None, ttl: float, block: Any) -> _Shard:
    """Each attempt makes a session of its own, so a repeat cannot touch a published shard."""
    if isinstance(block, Chunk) and block._service.client._account == service.client._account:
        session = block._service.new_session(prefix, block._home, ttl, device)
        return session.name, block._store_in(session)
    session = service.new_session(prefix, None, ttl, device)
    return session.name, put_shard(service, session, downloaded(block))


def _layout(
    dtype: np.dtype[Any], declared: Sequence[Sequence[float]], shards: Sequence[_Shard]
) -> tuple[list[int], list[list[int]]]:
    """The shape and the chunks, with unknown sizes filled in. Dask does not check its own."""
    sizes: list[list[Any]] = list(map(list, declared))
    for place, (_, type) in zip(product(*map(range, map(len, sizes))), shards, strict=True):
        for along, number, size in zip(sizes, place, type.shape, strict=False):
            along[number] = size if np.isnan(along[number]) else int(along[number])
        expected = tuple(along[number] for along, number in zip(sizes, place, strict=True))
        if type != (dtype, expected):
            raise ValueError(
                f"the chunk at {place} is {type.dtype} of shape {type.shape}, "
                f"but its array says {dtype} of shape {expected}"
            )
    return list(map(sum, sizes)), sizes


def _publish(client: Client, session: Session, manifest: Manifest, claim: str) -> None:
    def keep(shard: str) -> None:
        if not client.session(shard, ttl_seconds=None).info().tensors:
            raise DeadlineExceededError("the store took longer than its time_limit")

    concurrently(keep, manifest.shards)
    old = _manifest.read(session)
    program = session.program()
    program.require(_PENDING, claim)
    program[_manifest.NAME] = replace(manifest, previous=old.generation if old else None).encoded()
    del program[_PENDING]
    program.run()


def _withdraw(client: Client, session: Session, generation: str) -> bool:
    """Cleans up after a failed write, as far as it can. Returns False if it had lost its claim."""
    has_claim = True
    with suppress(TensordError):
        version = None
        with unless_absent():
            version = _versions(session).get(_PENDING)
        has_claim = _manifest.read_bytes(session, _PENDING) == generation.encode()
        if has_claim:
            program = session.program()
            program.require(_PENDING, version)
            del program[_PENDING]
            program.run()
    with suppress(TensordError):
        _sweep(client, session.name)
    return has_claim


def _shards_of(client: Client, name: str) -> Iterator[tuple[dict[str, Any], str]]:
    """The description and the generation of each session that a write of `name` has made."""
    pattern = re.compile(re.escape(name) + "~([0-9a-f]{16})~[0-9a-f]{16}")
    listed = list_all(client._transport, "/v1/sessions", "sessions", after=f"{name}~")
    for each in takewhile(lambda each: each["name"].startswith(f"{name}~"), listed):
        if match := pattern.fullmatch(each["name"]):
            yield each, match[1]


def _sweep(client: Client, name: str) -> int:
    """Deletes the shards that no reader or writer needs. Returns how many shards there were."""
    # A generation is claimed, then has shards, and then is published. This order so misses none.
    shards = list(_shards_of(client, name))
    session = client.existing_session(name)
    pending = (_manifest.read_bytes(session, _PENDING) or b"").decode(errors="replace")
    manifest = _manifest.read(session)
    published = set(manifest.shards if manifest else ())

    def settle(shard: tuple[dict[str, Any], str]) -> None:
        info, generation = shard
        if generation == pending or info["name"] in published:
            return
        if not manifest or generation != manifest.previous:
            with unless_absent():
                client.delete_session(info["name"])
        elif info["ttl_seconds"] is None:  # It may still have readers.
            client.session(info["name"], ttl_seconds=_REPLACED_SECONDS)

    concurrently(settle, shards)
    return len(shards)
