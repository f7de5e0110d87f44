"""Sharded tensors as Dask arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import dask.array as da
import dask.config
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
    layer = f"tensord-{tokenize(service, manifest.encoded())}"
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


def all_downloaded(results: Any) -> Any:
    chunks = {id(each): each for each in found(results, Chunk)}
    arrays = dict(zip(chunks, concurrently(Chunk.numpy, chunks.values()), strict=True))
    return replaced(results, Chunk, lambda each: arrays[id(each)][()])


def _postcompute(array: da.Array) -> tuple[Callable[[Any], Any], tuple[()]]:
    # A local function is pickled by value, so the workers of other arrays need not have this
    # package. Any worker that holds a chunk has imported it.
    def finish(results: Any) -> Any:
        module = sys.modules.get("tensord.dask._arrays")
        return finalize(module.all_downloaded(results) if module else results)

    return finish, ()


# Dask joins the last chunks with the functions that it uses for any others, so only this hook can
# make compute() give a NumPy array. It changes nothing for arrays that have no tensord chunks.
da.Array.__dask_postcompute__ = _postcompute  # type: ignore[method-assign]

# On a cluster Dask would choose peer-to-peer rechunking for many chunks, without a look at them.
dask.config.update_defaults({"array": {"rechunk": {"method": "tasks"}}})
