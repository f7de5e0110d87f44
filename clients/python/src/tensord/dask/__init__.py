"""Tensors that are sharded over replicas, as Dask arrays whose chunks tensord computes.

It needs the package's `dask` extra.
"""

from tensord.dask._arrays import download, open
from tensord.dask._writes import delete, store

__all__ = ["delete", "download", "open", "store"]
