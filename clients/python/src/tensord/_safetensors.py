"""Packs and unpacks safetensors bodies without copying the elements."""

import json
import struct
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MEDIA_TYPE = "application/x-safetensors"

_LENGTH = struct.Struct("<Q")
_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"U{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"I{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BF16": np.dtype(ml_dtypes.bfloat16),
}
_TAGS = {dtype.name: tag for tag, dtype in _DTYPES.items()}
DTYPES = {dtype.name: dtype for dtype in _DTYPES.values()}
"""The server's dtypes, by name."""


def pack(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> list[memoryview]:
    header: dict[str, Any] = {"__metadata__": metadata}
    parts, end = [], 0
    for name, array in arrays.items():
        if not (tag := _TAGS.get(array.dtype.name)):
            raise TypeError(f"tensord has no dtype for an array of {array.dtype}")
        parts.append(np.ascontiguousarray(array, _DTYPES[tag]).reshape(-1).view(np.uint8).data)
        start, end = end, end + array.nbytes
        header[name] = {"dtype": tag, "shape": array.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    return [memoryview(_LENGTH.pack(len(text)) + text), *parts]


def unpack(file: memoryview) -> tuple[dict[str, Array], dict[str, str]]:
    """Returns the arrays, which are views of `file`, and the metadata."""
    start = _LENGTH.size + _LENGTH.unpack_from(file)[0]
    header = json.loads(bytes(file[_LENGTH.size : start]))
    metadata = header.pop("__metadata__", {})
    return {
        name: np.ndarray(
            entry["shape"], _DTYPES[entry["dtype"]], file, start + entry["data_offsets"][0]
        )
        for name, entry in header.items()
    }, metadata
