"""A file that the server reads: its bytes, and the options that say how to read it."""

import os
from collections.abc import Sequence
from typing import Any, Literal, TypedDict
from urllib.parse import urlencode

import numpy as np
from numpy.typing import DTypeLike

FileOrPath = bytes | str | os.PathLike[str]


class ReadOptions(TypedDict, total=False):
    """The query options of an upload. All but `dtype` and `cast` are for CSV."""

    dtype: DTypeLike
    cast: DTypeLike
    columns: Sequence[str | int]
    header: bool
    delimiter: str
    decimal: str
    skip: int
    blank: Literal["skip", "nan"]
    total: Literal["skip", "keep"]


def contents_of(file: FileOrPath) -> list[memoryview]:
    """It is sent with no media type, so the server detects the format from its bytes."""
    if isinstance(file, bytes):
        return [memoryview(file)]
    return [np.memmap(file, np.uint8, "r").data] if os.path.getsize(file) else []


def _column(column: str | int) -> str:
    """A position goes as a range, since a column may be named by a number."""
    if isinstance(column, str):
        return '"' + column.replace('"', '""') + '"'
    return f"{column}:{column + 1}"


def _text(option: str, value: Any) -> str:
    if option == "columns":
        return ",".join(map(_column, [value] if isinstance(value, str) else value))
    if option in ("dtype", "cast"):
        return value if isinstance(value, str) else np.dtype(value).name
    return str(value).lower() if isinstance(value, bool) else str(value)


def query_of(options: ReadOptions) -> str:
    if unknown := options.keys() - ReadOptions.__annotations__.keys():
        known = ", ".join(ReadOptions.__annotations__)
        raise TypeError(f"there is no option {unknown.pop()!r} here; a file's are {known}")
    given = {name: _text(name, value) for name, value in options.items() if value is not None}
    return f"?{urlencode(given)}" if given else ""
