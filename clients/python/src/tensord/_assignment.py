"""Lets `s["a"], s["b"] = array, s["a"]` mean on a session what it means on a dict.

Python evaluates the whole right side and then assigns its parts one by one, so the first write
could destroy what a later part needs. Such a part is an expression that is still held, and has not
been used. Before an assignment, such expressions that read its target are downloaded, for use only
by later assignments. A swap, as of `x[0]` and `x[x.argmax()]`, downloads its indices too.
"""

from collections.abc import Callable
from weakref import WeakValueDictionary

from tensord._errors import (
    FailedCheckError,
    InvalidRequestError,
    LimitExceededError,
    NotFoundError,
    StaleExpressionError,
)
from tensord._expression import Expression
from tensord._graph import Operands, Plan, Step, Value
from tensord._safetensors import Array
from tensord._stored import Named

Download = Callable[[Value], Array]

# These errors are ignored here, and are raised again if the expression is used.
_UNUSABLE = (
    FailedCheckError,
    InvalidRequestError,
    LimitExceededError,
    NotFoundError,
    StaleExpressionError,
)


def keep_unused(
    held: WeakValueDictionary[int, Expression],
    target: Named,
    replaces: bool,
    download: Download,
) -> bool:
    """Downloads the unused expressions that read `target`. Returns whether there were any."""
    has_kept = False
    for key, expression in list(held.items()):
        if expression._is_used or expression._kept:
            del held[key]
            continue
        expression._is_assignable = True
        variable = expression._variable
        follows_write = variable.is_stored and not replaces
        if follows_write and not variable.may_be_scalar:
            continue
        try:
            value = variable.read()
            if _reads(value, target) and not Plan([value]).parameters():
                del held[key]
                array = download(value)
                expression._kept = None if follows_write and array.ndim else Value(array)
                has_kept = True
        except _UNUSABLE:
            held.pop(key, None)
    return has_kept


def keep_indices(assigned: Value, target: Named, download: Download) -> None:
    """Replaces the indices in `assigned` that read `target` with their downloaded values."""
    lists = (step.params.get("indices") for step in Plan([assigned]).steps)
    for index in (item for each in lists if isinstance(each, Operands) for item in each.items):
        if isinstance(index, Value) and _reads(index, target):
            given = _unchecked(index)
            given.source = download(given)


def _unchecked(index: Value) -> Value:
    """Returns the caller's index, without any check that the subscript wrapped it in."""
    step = index.source
    given = step.params["input"] if isinstance(step, Step) and step.check else index
    assert isinstance(given, Value)
    return given


def _reads(value: Value, target: Named) -> bool:
    tensor = (target.holder._session_name, target.name)
    return any((read.session, read.name) == tensor for read in Plan([value]).reads())
