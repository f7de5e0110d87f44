"""Sharded tensors as Dask arrays."""

from __future__ import annotations

from functools import partial
from itertools import product
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import finalize
from dask.base import tokenize

from tensord._client import Client
from tensord._errors import NotFoundError
from tensord._graph import TensorType
from tensord._safetensors import DTYPES
from tensord.dask import _manifest, _patterns  # noqa: F401  It fills OVERRIDES.
from tensord.dask._chunk import Chunk, found, replaced
from tensord.dask._service import Service, concurrently


def open(client: Client, name: str) -> da.Array:
    """The sharded tensor as it is now. Its chunks stay in tensord, and are computed there."""
    manifest = _manifest.read(client.existing_session(name))
    if manifest is None:
        raise missing(name)
    return as_array(client, manifest)


def as_array(client: Client, manifest: _manifest.Manifest) -> da.Array:
    service, dtype = Service(client), DTYPES[manifest.dtype]
    layer = f"tensord-{tokenize(service, manifest.shards)}"
    places = product(*(range(len(sizes)) for sizes in manifest.chunks))
    tasks = {
        (layer, *place): (partial(Chunk.of_shard, service, shard, TensorType(dtype, shape)),)
        for place, shard, shape in zip(
            places, manifest.shards, product(*manifest.chunks), strict=True
        )
    }
    # Dask infers dtypes by trying functions on the meta, which so needs no request.
    meta = np.empty((0,) * len(manifest.shape), dtype)
    return da.Array(tasks, layer, tuple(map(tuple, manifest.chunks)), meta=meta)


def missing(name: str) -> NotFoundError:
    return NotFoundError(f"there is no sharded tensor {name!r}", 404, "tensor_not_found")


def download(array: da.Array) -> da.Array:
    """The same array, with NumPy chunks: each task downloads its own. Any function takes those."""
    local: da.Array = array.map_blocks(downloaded, meta=array._meta, token="download")
    return local


def downloaded(chunk: Any) -> Any:
    return chunk.numpy() if isinstance(chunk, Chunk) else chunk


def _finalize(results: Any) -> Any:
    chunks = {id(each): each for each in found(results, Chunk)}
    arrays = dict(zip(chunks, concurrently(Chunk.numpy, chunks.values()), strict=True))
    return finalize(replaced(results, Chunk, lambda each: arrays[id(each)][()]))


# Dask joins the last chunks with the functions that it uses for any others, so only this hook can
# make compute() give a NumPy array. It changes nothing for arrays that have no tensord chunks.
da.Array.__dask_postcompute__ = lambda self: (_finalize, ())  # type: ignore[method-assign]
