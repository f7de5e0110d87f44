"""NumPy's functions that change their first operand."""

from typing import Any

import numpy as np

from tensord._expression import Expression
from tensord._numpy.operands import implements, lacking, tensors


def _values_for(target: Any, values: Any, casting: Any = "unsafe") -> Expression:
    if not isinstance(target, Expression):
        raise TypeError("an expression cannot change a local array; use its numpy()")
    return tensors(target, values)[1].astype(target.dtype, casting=casting)


def add_at(target: Any, indices: Any, values: Any) -> None:
    added = _values_for(target, values, "same_kind")
    index = list(indices) if isinstance(indices, tuple) else [indices]
    if any(isinstance(each, slice) or each is ... or each is None for each in index):
        raise lacking("add.at with a slice")
    target.index_put_(index, added, accumulate=True)


@implements(np.put)
def put(a: Any, ind: Any, v: Any) -> None:
    values, index = _values_for(a, v).flatten(), tensors(a, ind)[1].flatten()
    # NumPy repeats the values, or leaves some out, to suit the indices.
    a.put_(index, values.take(a._scope.arange(len(index)) % len(values)))
