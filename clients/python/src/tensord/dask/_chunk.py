"""The chunks of a sharded tensor's Dask array: formulas on its shards, which act as NumPy arrays.

A chunk stays a formula, so that the server can fuse its steps, until one of these computes it:

- a function that removes its longest axis, which is likely the one that the shards divide;
- one that combines it with a chunk of another shard, if it is a reduction's or a product's whole
  result and smaller than what it reads, or a small part of such a result.

Either way the result is right, so these rules decide only where the work is done.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tensord._client import Client, Session
from tensord._errors import AccessDeniedError
from tensord._expression import Expression
from tensord._graph import Plan, Read, Step, TensorType, Value
from tensord._safetensors import DTYPES, Array
from tensord._variables import Computed
from tensord.dask._formulas import Formulas, flatten, rebuild
from tensord.dask._service import Service, concurrently

TENSOR = "data"
"""The name of the tensor in a shard's session."""

# A computed chunk is downloaded if it has few elements, or if it is both within a larger limit and
# a small share of what it reads. Any other goes through the store.
_FEW, _MOST_DOWNLOADED, _SMALL_SHARE = 1 << 16, 1 << 20, 16
_PARTIAL_SECONDS = 3600
_FEWEST_FOR_A_PATTERN = 1024

_NEEDS_ELEMENTS = (
    "this needs a chunk's elements, which are in tensord; apply it to "
    "tensord.dask.download(array), whose chunks are NumPy arrays"
)

_CONTRACTIONS = {
    *(np.sum, np.prod, np.mean, np.min, np.max, np.amin, np.amax, np.argmin, np.argmax, np.any),
    *(np.all, np.var, np.std, np.nansum, np.nanprod, np.nanmean, np.nanmin, np.nanmax, np.nanvar),
    *(np.nanstd, np.nanargmin, np.nanargmax, np.count_nonzero, np.median, np.nanmedian),
    *(np.quantile, np.percentile, np.bincount, np.histogram, np.unique, np.linalg.norm),
    *(np.matmul, np.dot, np.tensordot, np.einsum, np.vdot, np.inner, np.trace),
}
# After these, a small part of the result may depend on all of a shard.
_COSTLY = {*_CONTRACTIONS, np.cumsum, np.cumprod, np.nancumsum, np.nancumprod, np.sort, np.argsort}


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's functions are not all of a kind that binds to an instance."""

    def method(self: Chunk, *args: Any, **options: Any) -> Any:
        return function(self, *args, **options)

    return method


def _sizes(given: Sequence[Any]) -> Any:
    """Makes `reshape(2, 3)` mean `reshape((2, 3))`."""
    return given[0] if len(given) == 1 else given or None


class Lineage(NamedTuple):
    home: str  # the session that computes the chunk
    is_costly: bool = False  # whether a small part of it may depend on all of a shard
    is_partial: bool = False  # whether it has all of a contraction's result


class Chunk(NDArrayOperatorsMixin):
    """A part of a Dask array that tensord holds or computes. `numpy()` downloads it."""

    __array_priority__ = 1.0
    _picked: tuple[Value, Array, int, Array] | None = None  # by the last topk; see _patterns.py

    def __init__(self, service: Service, expression: Expression, lineage: Lineage) -> None:
        self._service, self._expression, self._lineage = service, expression, lineage

    @staticmethod
    def of_shard(service: Service, session: str, type: TensorType) -> Chunk:
        stored = Value(Read(session, TENSOR), service.client, type=type)
        expected = {"dtype": type.dtype.name, "shape": type.shape}
        step = Step("clone", {"input": stored, "expect": expected}, 1)
        step.refusal = f"the shard {session!r} is not {type.dtype} of shape {type.shape}, as listed"
        value = Value(step, service.client, type=type)
        return Chunk(service, Expression(Computed(value), service.client), Lineage(session))

    _home = property(lambda self: self._lineage.home)
    shape = property(lambda self: self._expression.shape)
    dtype = property(lambda self: self._expression.dtype)
    ndim = property(lambda self: self._expression.ndim)
    size = property(lambda self: self._expression.size)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    T, real, imag = property(np.transpose), property(np.real), property(np.imag)

    @property
    def base(self) -> NoReturn:
        """Only peer-to-peer rechunking asks for this, and it goes on to need the elements."""
        raise AttributeError('a sharded tensor is rechunked with method="tasks", not "p2p"')

    def numpy(self) -> Array:
        return self._run([self._expression])[0]

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"a chunk of shape {self.shape} is not one element")
        return self.numpy().item()

    def astype(self, dtype: Any, **options: Any) -> Chunk:
        return self._derived(self._expression.astype(dtype, **options))

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, _sizes(shape), **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, _sizes(axes))

    def flatten(self) -> Any:
        return np.copy(np.ravel(self))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __len__(self) -> int:
        return len(self._expression)

    def __getitem__(self, key: Any) -> Any:
        return call(operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, values: Any) -> None:
        """Changes this formula and its views, and never a shard."""
        call(_assign, (self, key, values), {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(map(_is_foreign, map(type, inputs))):
            return NotImplemented
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        (out, *_) = options.get("out", (None,))
        if isinstance(out, np.ndarray):  # The result is no larger than what is here already.
            return function(*replaced(inputs, Chunk, Chunk.numpy), **options)
        return call(function, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if any(map(_is_foreign, types)):
            return NotImplemented
        caller: Callable[..., Any] = OVERRIDES.get(function, call)
        return caller(function, args, options)

    def __array__(self, *args: object, **options: object) -> Array:
        raise TypeError(_NEEDS_ELEMENTS)

    def __iter__(self) -> NoReturn:
        raise TypeError(_NEEDS_ELEMENTS)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (self._service, flatten([self._expression._read()]), self._lineage)

    def __repr__(self) -> str:
        return f"<tensord chunk, computed in session {self._home!r}>"

    def _derived(self, expression: Expression) -> Chunk:
        return Chunk(self._service, expression, self._lineage)

    def _run(self, expressions: Sequence[Expression]) -> Sequence[Array]:
        client = self._service.client
        flat = flatten([each._read() for each in expressions])
        session = client.existing_session(self._home)
        return self._service.patiently(lambda: session.run(*rebuild(flat, client)))

    def _store_in(self, session: Session) -> TensorType:
        (expression,) = rebuild(flatten([self._expression._read()]), session)
        return put_shard(self._service, session, expression)

    def _computed(self) -> Any:
        """The result itself, or a chunk that reads it from the store."""
        if self.size > max(_FEW, min(_MOST_DOWNLOADED, self._elements_read() // _SMALL_SHARE)):
            try:
                session = self._service.new_session("partial~", self._home, _PARTIAL_SECONDS)
                return Chunk.of_shard(self._service, session.name, self._store_in(session))
            except AccessDeniedError:
                pass  # A read-only token has no other way to move it.
        return self.numpy()[()]

    def _is_best_computed_at_home(self) -> bool:
        """As opposed to in the session of another chunk, which would have to read this shard."""
        if self._lineage.is_partial:
            return bool(self.size * 2 <= self._elements_read())
        if not self._lineage.is_costly:
            return False
        return bool(self.size <= min(_FEW, self._elements_read() // _SMALL_SHARE))

    def _elements_read(self) -> int:
        values = Plan([self._expression._read()]).values()
        read = {each.source.session: each.type for each in values if isinstance(each.source, Read)}
        return sum(math.prod(type.shape) for type in read.values() if type)


for _name in (
    *("all", "any", "argmax", "argmin", "argsort", "clip", "conj", "copy", "cumprod", "cumsum"),
    *("diagonal", "dot", "max", "mean", "min", "nonzero", "prod", "ravel", "repeat", "round"),
    *("squeeze", "std", "sum", "swapaxes", "take", "trace", "var"),
):
    setattr(Chunk, _name, _method(getattr(np, _name)))

OVERRIDES: dict[Callable[..., Any], Callable[..., Any]] = {}
"""Takes the place of `call` for these functions; see _patterns.py."""


def put_shard(service: Service, session: Session, value: Expression | Array) -> TensorType:
    stored = service.patiently(lambda: session.put(TENSOR, value))
    return TensorType(DTYPES[stored.dtype], stored.shape)


def _arrived(service: Service, flat: Formulas, lineage: Lineage) -> Chunk:
    return Chunk(service, rebuild(flat, service.client)[0], lineage)


def _is_foreign(kind: type) -> bool:
    return hasattr(kind, "__array_ufunc__") and not issubclass(kind, Chunk | np.ndarray)


def _assign(target: Expression, key: Any, values: Any) -> None:
    """NumPy converts the values to the target's dtype, whatever is lost."""
    is_remote = isinstance(values, Expression)
    target[key] = values.astype(target.dtype) if is_remote else np.asarray(values, target.dtype)


def found(tree: Any, kind: type) -> Iterator[Any]:
    if isinstance(tree, kind):
        yield tree
    elif isinstance(tree, list | tuple):
        for each in tree:
            yield from found(each, kind)


def replaced(tree: Any, kind: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(tree, kind):
        return replace(tree)
    if not isinstance(tree, list | tuple):
        return tree
    items = [replaced(each, kind, replace) for each in tree]
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def _compact(array: Array, client: Client) -> Any:
    """A constant or a count, such as Dask makes for each row of a chunk, need not be sent."""
    if array.size < _FEWEST_FOR_A_PATTERN or array.dtype.kind not in "iuf" or np.ma.isMA(array):
        return array
    first, last = array.flat[0], array.flat[-1]
    if first == last != 0 and (array == first).all():
        return client.literal(first).expand(array.shape).cast(array.dtype.name)
    is_count = array.dtype == np.int64 and first == 0 and last == array.size - 1
    if is_count and (array.ravel() == np.arange(array.size)).all():
        return client.arange(array.size).reshape(array.shape).cast("int64")
    return array


def _brought_together(chunks: Sequence[Chunk]) -> dict[int, Any]:
    """Computes the small ones in their own sessions. Returns their results, by the chunks' ids."""
    distinct = {id(each): each for each in chunks}
    small = {key: each for key, each in distinct.items() if each._is_best_computed_at_home()}
    if len(small) < len(distinct):
        home = _largest(chunks)._home
        small = {key: each for key, each in small.items() if each._home != home}
    return dict(zip(small, concurrently(Chunk._computed, small.values()), strict=True))


def _largest(chunks: Sequence[Chunk]) -> Chunk:
    """The chunk in whose session a function of them all is computed."""
    if len({each._home for each in chunks}) == 1:
        return chunks[0]
    return max(chunks, key=lambda each: (each.size, each._elements_read()))


def call(function: Callable[..., Any], args: Sequence[Any], options: dict[str, Any]) -> Any:
    """Calls a function on the chunks' expressions, and makes chunks of its results."""
    given = [args, list(options.values())]
    chunks = list(found(given, Chunk))
    writes = function is _assign or "out" in options
    if len({each._home for each in chunks}) > 1 and not writes:
        results = _brought_together(chunks)
        given = replaced(given, Chunk, lambda each: results.get(id(each), each))
        chunks = list(found(given, Chunk))
    if chunks and (isinstance(function, np.ufunc) or function in (operator.getitem, np.where)):
        given = replaced(given, np.ndarray, lambda each: _compact(each, chunks[0]._service.client))

    args, values = replaced(given, Chunk, lambda each: each._expression)
    result = function(*args, **dict(zip(options, values, strict=True)))
    if not chunks:
        return result
    main = _largest(chunks)
    is_costly = function in _COSTLY or any(each._lineage.is_costly for each in chunks)

    def as_chunk(each: Expression) -> Chunk:
        stays_partial = main._lineage.is_partial and each.size >= main.size
        is_partial = function in _CONTRACTIONS or stays_partial
        return Chunk(main._service, each, Lineage(main._home, is_costly, is_partial))

    result = replaced(result, Expression, as_chunk)
    if function not in _CONTRACTIONS:
        return result
    longest = max(max(each.shape, default=0) for each in chunks)
    return replaced(
        result,
        Chunk,
        lambda each: each._computed() if max(each.shape, default=0) < longest else each,
    )
