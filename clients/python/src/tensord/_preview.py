"""Shows a tensor in a notebook."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from tensord._errors import StaleExpressionError, TensordError

if TYPE_CHECKING:
    from tensord._expression import Expression

_MOST_ROWS_OR_COLUMNS = 8
_MOST_MATRICES = 2


def _corner(shape: tuple[int, ...]) -> list[int]:
    """The sizes of the part that is shown."""
    limits = [1] * len(shape) + [_MOST_MATRICES, _MOST_ROWS_OR_COLUMNS, _MOST_ROWS_OR_COLUMNS]
    return list(map(min, reversed(shape), reversed(limits)))[::-1]


def as_html(tensor: Expression) -> str:
    """Only the elements that are shown are downloaded."""
    name = getattr(tensor, "name", None)
    title = "tensord expression" if name is None else f"tensord tensor {name!r}"
    try:
        title += f": {tensor.dtype}"
        shape = tensor.shape
        title += f", shape {shape}"
        sizes = _corner(shape)
        text = np.array2string(tensor[tuple(map(slice, sizes))].numpy(), max_line_width=120)
        if tuple(sizes) != shape:
            text = f"[{', '.join(f':{size}' for size in sizes)}] =\n{text}"
    except (StaleExpressionError, TensordError, TypeError) as error:
        text = f"No preview: {error}"
    return f"<div><b>{escape(title)}</b><pre>{escape(text)}</pre></div>"
