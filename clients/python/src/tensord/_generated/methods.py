# Written by scripts/generate, from the rows under core/ops. Change those, not this.
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from numpy.typing import DTypeLike, NDArray

from tensord import _arguments as to
from tensord._keywords import with_numpy_keywords

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand

from tensord._generated.results import (
    QR,
    EigenvaluesEigenvectors,
    HistBinEdges,
    SignLogabsdet,
    SolutionResidualsRankSingularValues,
    USVh,
    ValuesIndices,
    ValuesInverseCounts,
)


class Methods:
    def _call(self, op: str, /, **params: object) -> Expression:
        raise NotImplementedError

    def _call_several(self, op: str, count: int, /, **params: object) -> list[Expression]:
        raise NotImplementedError

    @overload
    def index_select(self, dim: int, index: Operand) -> Expression: ...
    @overload
    def index_select(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def index_select(self, dim: int, index: Operand) -> Expression:
        """The slices along a dim at the given indices."""
        return self._call("index_select", dim=dim, index=to.operand(index))

    @overload
    def index_copy(self, dim: int, index: Operand, source: Operand) -> Expression: ...
    @overload
    def index_copy(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def index_copy(self, dim: int, index: Operand, source: Operand) -> Expression:
        """Replaces slices along a dim; the last of duplicates wins."""
        return self._call("index_copy", dim=dim, index=to.operand(index), source=to.operand(source))

    @overload
    def index_add(self, dim: int, index: Operand, source: Operand, alpha: float = 1) -> Expression: ...
    @overload
    def index_add(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def index_add(self, dim: int, index: Operand, source: Operand, alpha: float = 1) -> Expression:
        """Adds alpha × source to slices along a dim, counting duplicates."""
        return self._call("index_add", dim=dim, index=to.operand(index), source=to.operand(source), alpha=alpha)

    @overload
    def index_fill(self, dim: int, index: Operand, value: Operand) -> Expression: ...
    @overload
    def index_fill(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def index_fill(self, dim: int, index: Operand, value: Operand) -> Expression:
        """Fills slices along a dim with one value."""
        return self._call("index_fill", dim=dim, index=to.operand(index), value=to.operand(value))

    @overload
    def take(self, index: Operand) -> Expression: ...
    @overload
    def take(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def take(self, index: Operand) -> Expression:
        """Elements of the flattened input, in the shape of the index."""
        return self._call("take", index=to.operand(index))

    def put(self, index: Operand, source: Operand, accumulate: bool = False) -> Expression:
        """Writes or adds to elements of the flattened input."""
        return self._call("put", index=to.operand(index), source=to.operand(source), accumulate=accumulate)

    def index(self, indices: Sequence[Operand | None]) -> Expression:
        """Indexes leading axes with index tensors, masks or null, as NumPy does."""
        return self._call("index", indices=to.operands(indices))

    def index_put(self, indices: Sequence[Operand | None], values: Operand, accumulate: bool = False) -> Expression:
        """Writes or adds to the elements that index would read."""
        return self._call("index_put", indices=to.operands(indices), values=to.operand(values), accumulate=accumulate)

    @overload
    def gather(self, dim: int, index: Operand) -> Expression: ...
    @overload
    def gather(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def gather(self, dim: int, index: Operand) -> Expression:
        """For each element of the index, the element there along a dim."""
        return self._call("gather", dim=dim, index=to.operand(index))

    @overload
    def take_along_dim(self, index: Operand, dim: int | None = None) -> Expression: ...
    @overload
    def take_along_dim(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def take_along_dim(self, index: Operand, dim: int | None = None) -> Expression:
        """gather, with input and index broadcast outside the dim."""
        return self._call("take_along_dim", index=to.operand(index), dim=dim)

    @overload
    def scatter(self, dim: int, index: Operand, source: Operand) -> Expression: ...
    @overload
    def scatter(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def scatter(self, dim: int, index: Operand, source: Operand) -> Expression:
        """Writes to the elements that gather would read."""
        return self._call("scatter", dim=dim, index=to.operand(index), source=to.operand(source))

    @overload
    def scatter_add(self, dim: int, index: Operand, source: Operand) -> Expression: ...
    @overload
    def scatter_add(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def scatter_add(self, dim: int, index: Operand, source: Operand) -> Expression:
        """Adds to the elements that gather would read, counting duplicates."""
        return self._call("scatter_add", dim=dim, index=to.operand(index), source=to.operand(source))

    def masked_select(self, mask: Operand) -> Expression:
        """A vector of the elements where the mask is true."""
        return self._call("masked_select", mask=to.operand(mask))

    @overload
    def scatter_reduce(self, dim: int, index: Operand, source: Operand, reduce: Literal["sum", "prod", "mean", "amax", "amin"], include_self: bool = True) -> Expression: ...
    @overload
    def scatter_reduce(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def scatter_reduce(self, dim: int, index: Operand, source: Operand, reduce: Literal["sum", "prod", "mean", "amax", "amin"], include_self: bool = True) -> Expression:
        """Reduces source into the elements that gather would read."""
        return self._call("scatter_reduce", dim=dim, index=to.operand(index), source=to.operand(source), reduce=reduce, include_self=include_self)

    @overload
    def index_reduce(self, dim: int, index: Operand, source: Operand, reduce: Literal["sum", "prod", "mean", "amax", "amin"], include_self: bool = True) -> Expression: ...
    @overload
    def index_reduce(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def index_reduce(self, dim: int, index: Operand, source: Operand, reduce: Literal["sum", "prod", "mean", "amax", "amin"], include_self: bool = True) -> Expression:
        """Reduces source into slices along a dim."""
        return self._call("index_reduce", dim=dim, index=to.operand(index), source=to.operand(source), reduce=reduce, include_self=include_self)

    @overload
    def sum(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def sum(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def sum(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def sum(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The sum; floats add in float64 and round once."""
        return self._call("sum", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    @overload
    def prod(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def prod(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def prod(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def prod(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The product; floats multiply in float64 and round once."""
        return self._call("prod", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    def sumall(self) -> Expression:
        """The sum of every element, as float64 or a 64-bit integer."""
        return self._call("sumall")

    def prodall(self) -> Expression:
        """The product of every element, as float64 or a 64-bit integer."""
        return self._call("prodall")

    @overload
    def cumsum(self, dim: int, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def cumsum(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def cumsum(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """Running sums along a dim."""
        return self._call("cumsum", dim=dim, dtype=to.dtype(dtype))

    @overload
    def mean(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def mean(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def mean(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def mean(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The arithmetic mean."""
        return self._call("mean", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    @overload
    def nansum(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def nansum(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def nansum(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def nansum(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The sum, skipping NaN."""
        return self._call("nansum", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    @overload
    def nanmean(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def nanmean(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def nanmean(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def nanmean(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The mean, skipping NaN."""
        return self._call("nanmean", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    def trace(self) -> Expression:
        """The sum of a matrix's main diagonal."""
        return self._call("trace")

    def numel(self) -> Expression:
        """The number of elements."""
        return self._call("numel")

    @overload
    def min(self, dim: None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def min(self, dim: int, keepdim: bool = False) -> ValuesIndices: ...
    @overload
    def min(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @overload
    def min(self, *args: Any, keepdims: bool, **named: Any) -> Any: ...
    @with_numpy_keywords
    def min(self, dim: int | None = None, keepdim: bool = False) -> Expression | ValuesIndices:
        """The smallest element; along a dim, with its first index."""
        if dim is None:
            return self._call("min", dim=dim, keepdim=keepdim)
        return ValuesIndices(*self._call_several("min", 2, dim=dim, keepdim=keepdim))

    @overload
    def max(self, dim: None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def max(self, dim: int, keepdim: bool = False) -> ValuesIndices: ...
    @overload
    def max(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @overload
    def max(self, *args: Any, keepdims: bool, **named: Any) -> Any: ...
    @with_numpy_keywords
    def max(self, dim: int | None = None, keepdim: bool = False) -> Expression | ValuesIndices:
        """The largest element; along a dim, with its first index."""
        if dim is None:
            return self._call("max", dim=dim, keepdim=keepdim)
        return ValuesIndices(*self._call_several("max", 2, dim=dim, keepdim=keepdim))

    def minall(self) -> Expression:
        """The smallest of all elements."""
        return self._call("minall")

    def maxall(self) -> Expression:
        """The largest of all elements."""
        return self._call("maxall")

    @overload
    def amin(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def amin(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def amin(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def amin(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The smallest element over any dims."""
        return self._call("amin", dim=dim, keepdim=keepdim)

    @overload
    def amax(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def amax(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def amax(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def amax(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The largest element over any dims."""
        return self._call("amax", dim=dim, keepdim=keepdim)

    @overload
    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def argmin(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def argmin(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Expression:
        """The first index of the smallest element."""
        return self._call("argmin", dim=dim, keepdim=keepdim)

    @overload
    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def argmax(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def argmax(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Expression:
        """The first index of the largest element."""
        return self._call("argmax", dim=dim, keepdim=keepdim)

    @overload
    def any(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def any(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def any(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def any(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """Whether any element is non-zero."""
        return self._call("any", dim=dim, keepdim=keepdim)

    @overload
    def all(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def all(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def all(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def all(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """Whether every element is non-zero."""
        return self._call("all", dim=dim, keepdim=keepdim)

    @overload
    def count_nonzero(self, dim: int | Sequence[int] | None = None) -> Expression: ...
    @overload
    def count_nonzero(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def count_nonzero(self, dim: int | Sequence[int] | None = None) -> Expression:
        """How many elements are non-zero."""
        return self._call("count_nonzero", dim=dim)

    @overload
    def var(self, dim: int | Sequence[int] | None = None, correction: float = 1, keepdim: bool = False, unbiased: bool | None = None) -> Expression: ...
    @overload
    def var(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def var(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @overload
    def var(self, *args: Any, ddof: float, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def var(self, dim: int | Sequence[int] | None = None, correction: float = 1, keepdim: bool = False, unbiased: bool | None = None) -> Expression:
        """The variance about the mean, divided by n − correction."""
        return self._call("var", dim=dim, correction=correction, keepdim=keepdim, unbiased=unbiased)

    @overload
    def std(self, dim: int | Sequence[int] | None = None, correction: float = 1, keepdim: bool = False, unbiased: bool | None = None) -> Expression: ...
    @overload
    def std(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def std(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @overload
    def std(self, *args: Any, ddof: float, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def std(self, dim: int | Sequence[int] | None = None, correction: float = 1, keepdim: bool = False, unbiased: bool | None = None) -> Expression:
        """The square root of var."""
        return self._call("std", dim=dim, correction=correction, keepdim=keepdim, unbiased=unbiased)

    @overload
    def norm(self, p: float = 2, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def norm(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def norm(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def norm(self, p: float = 2, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The vector p-norm."""
        return self._call("norm", p=p, dim=dim, keepdim=keepdim)

    def dist(self, other: Operand, p: float = 2) -> Expression:
        """The p-norm of input − other."""
        return self._call("dist", other=to.operand(other), p=p)

    @overload
    def renorm(self, p: float, dim: int, maxnorm: float) -> Expression: ...
    @overload
    def renorm(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def renorm(self, p: float, dim: int, maxnorm: float) -> Expression:
        """Scales down each slice along a dim whose p-norm is over maxnorm."""
        return self._call("renorm", p=p, dim=dim, maxnorm=maxnorm)

    @overload
    def normalize(self, p: float = 2, dim: int | Sequence[int] = -1, eps: float = 1e-12) -> Expression: ...
    @overload
    def normalize(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def normalize(self, p: float = 2, dim: int | Sequence[int] = -1, eps: float = 1e-12) -> Expression:
        """Divides by the p-norm along a dim, or by eps if that is larger."""
        return self._call("normalize", p=p, dim=dim, eps=eps)

    @overload
    def logsumexp(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def logsumexp(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def logsumexp(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def logsumexp(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The logarithm of the sum of exponentials, with no overflow."""
        return self._call("logsumexp", dim=dim, keepdim=keepdim)

    @overload
    def softmax(self, dim: int, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def softmax(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def softmax(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """Exponentials scaled to sum to 1 along a dim."""
        return self._call("softmax", dim=dim, dtype=to.dtype(dtype))

    @overload
    def log_softmax(self, dim: int, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def log_softmax(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def log_softmax(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """The logarithm of softmax."""
        return self._call("log_softmax", dim=dim, dtype=to.dtype(dtype))

    @overload
    def cumprod(self, dim: int, dtype: DTypeLike | None = None) -> Expression: ...
    @overload
    def cumprod(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def cumprod(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """Running products along a dim."""
        return self._call("cumprod", dim=dim, dtype=to.dtype(dtype))

    @overload
    def cummax(self, dim: int) -> ValuesIndices: ...
    @overload
    def cummax(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @with_numpy_keywords
    def cummax(self, dim: int) -> ValuesIndices:
        """The largest so far along a dim, with its latest index."""
        return ValuesIndices(*self._call_several("cummax", 2, dim=dim))

    @overload
    def cummin(self, dim: int) -> ValuesIndices: ...
    @overload
    def cummin(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @with_numpy_keywords
    def cummin(self, dim: int) -> ValuesIndices:
        """The smallest so far along a dim, with its latest index."""
        return ValuesIndices(*self._call_several("cummin", 2, dim=dim))

    @overload
    def diff(self, n: int = 1, dim: int = -1, prepend: Operand | None = None, append: Operand | None = None) -> Expression: ...
    @overload
    def diff(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def diff(self, n: int = 1, dim: int = -1, prepend: Operand | None = None, append: Operand | None = None) -> Expression:
        """Each element less the one before it along a dim, n times over."""
        return self._call("diff", n=n, dim=dim, prepend=to.operand(prepend), append=to.operand(append))

    def histogram(self, bins: Operand = 100, range: Operand | None = None, weight: Operand | None = None, density: bool = False) -> HistBinEdges:
        """How many elements lie in each bin, leaving out NaN. bins is a count, or edges."""
        return HistBinEdges(*self._call_several("histogram", 2, bins=to.operand(bins), range=to.operand(range), weight=to.operand(weight), density=density))

    def cov(self, correction: float = 1, fweights: Operand | None = None, aweights: Operand | None = None) -> Expression:
        """The covariance of each pair of rows, whose columns are observations."""
        return self._call("cov", correction=correction, fweights=to.operand(fweights), aweights=to.operand(aweights))

    def corrcoef(self) -> Expression:
        """Pearson's correlation of each pair of rows."""
        return self._call("corrcoef")

    @overload
    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> ValuesIndices: ...
    @overload
    def kthvalue(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @overload
    def kthvalue(self, *args: Any, keepdims: bool, **named: Any) -> Any: ...
    @with_numpy_keywords
    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> ValuesIndices:
        """The k-th smallest element along a dim, from 1, with its index."""
        return ValuesIndices(*self._call_several("kthvalue", 2, k=k, dim=dim, keepdim=keepdim))

    @overload
    def sort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> ValuesIndices: ...
    @overload
    def sort(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @with_numpy_keywords
    def sort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> ValuesIndices:
        """Sorts along a dim; always stable."""
        return ValuesIndices(*self._call_several("sort", 2, dim=dim, descending=descending, stable=stable))

    @overload
    def argsort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> Expression: ...
    @overload
    def argsort(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def argsort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> Expression:
        """The indices that sort gives."""
        return self._call("argsort", dim=dim, descending=descending, stable=stable)

    @overload
    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, mask: Operand | None = None) -> ValuesIndices: ...
    @overload
    def topk(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @with_numpy_keywords
    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, mask: Operand | None = None) -> ValuesIndices:
        """The k largest or smallest along a dim, in order; of those that a mask selects."""
        return ValuesIndices(*self._call_several("topk", 2, k=k, dim=dim, largest=largest, sorted=sorted, mask=to.operand(mask)))

    @overload
    def median(self, dim: None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def median(self, dim: int, keepdim: bool = False) -> ValuesIndices: ...
    @overload
    def median(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @overload
    def median(self, *args: Any, keepdims: bool, **named: Any) -> Any: ...
    @with_numpy_keywords
    def median(self, dim: int | None = None, keepdim: bool = False) -> Expression | ValuesIndices:
        """The lower middle element; along a dim, with its index."""
        if dim is None:
            return self._call("median", dim=dim, keepdim=keepdim)
        return ValuesIndices(*self._call_several("median", 2, dim=dim, keepdim=keepdim))

    def medianall(self) -> Expression:
        """The lower middle of all elements."""
        return self._call("medianall")

    @overload
    def nanmedian(self, dim: None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def nanmedian(self, dim: int, keepdim: bool = False) -> ValuesIndices: ...
    @overload
    def nanmedian(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @overload
    def nanmedian(self, *args: Any, keepdims: bool, **named: Any) -> Any: ...
    @with_numpy_keywords
    def nanmedian(self, dim: int | None = None, keepdim: bool = False) -> Expression | ValuesIndices:
        """median, skipping NaN."""
        if dim is None:
            return self._call("nanmedian", dim=dim, keepdim=keepdim)
        return ValuesIndices(*self._call_several("nanmedian", 2, dim=dim, keepdim=keepdim))

    @overload
    def quantile(self, q: Operand, dim: int | None = None, keepdim: bool = False, interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = 'linear') -> Expression: ...
    @overload
    def quantile(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def quantile(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def quantile(self, q: Operand, dim: int | None = None, keepdim: bool = False, interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = 'linear') -> Expression:
        """Quantiles along a dim; a vector q adds a first dim."""
        return self._call("quantile", q=to.operand(q), dim=dim, keepdim=keepdim, interpolation=interpolation)

    @overload
    def nanquantile(self, q: Operand, dim: int | None = None, keepdim: bool = False, interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = 'linear') -> Expression: ...
    @overload
    def nanquantile(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @overload
    def nanquantile(self, *args: Any, keepdims: bool, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def nanquantile(self, q: Operand, dim: int | None = None, keepdim: bool = False, interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = 'linear') -> Expression:
        """quantile, skipping NaN."""
        return self._call("nanquantile", q=to.operand(q), dim=dim, keepdim=keepdim, interpolation=interpolation)

    def unique(self) -> ValuesInverseCounts:
        """The distinct elements in order, where each input went, and their counts."""
        return ValuesInverseCounts(*self._call_several("unique", 3))

    def bucketize(self, boundaries: Operand, right: bool = False) -> Expression:
        """Which of the buckets between ascending boundaries each element is in."""
        return self._call("bucketize", boundaries=to.operand(boundaries), right=right)

    def lookup(self, other: Operand, missing: int | None = None) -> Expression:
        """Where each id of other first lies in the vector input; or missing."""
        return self._call("lookup", other=to.operand(other), missing=missing)

    @overload
    def mode(self, dim: int = -1, keepdim: bool = False) -> ValuesIndices: ...
    @overload
    def mode(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Any: ...
    @overload
    def mode(self, *args: Any, keepdims: bool, **named: Any) -> Any: ...
    @with_numpy_keywords
    def mode(self, dim: int = -1, keepdim: bool = False) -> ValuesIndices:
        """The smallest of the commonest elements along a dim, with its last index."""
        return ValuesIndices(*self._call_several("mode", 2, dim=dim, keepdim=keepdim))

    def isin(self, other: Operand, invert: bool = False) -> Expression:
        """Whether each element is among those of other."""
        return self._call("isin", other=to.operand(other), invert=invert)

    def bincount(self, weights: Operand | None = None, minlength: int = 0) -> Expression:
        """How often each integer from 0 up occurs, or the sum of its weights."""
        return self._call("bincount", weights=to.operand(weights), minlength=minlength)

    def embedding_bag(self, index: Operand, offsets: Operand | None = None, mode: Literal["sum", "mean", "max"] = 'mean') -> Expression:
        """Reduces bags of a table's rows, cut by offsets or by a 2-D index."""
        return self._call("embedding_bag", index=to.operand(index), offsets=to.operand(offsets), mode=mode)

    def group_reduce(self, index: Operand, size: int, reduce: Literal["count", "sum", "mean", "min", "max", "quantile", "var", "std"], q: Operand | None = None, correction: float = 1) -> Expression:
        """A statistic of each of size groups of rows, skipping NaN."""
        return self._call("group_reduce", index=to.operand(index), size=size, reduce=reduce, q=to.operand(q), correction=correction)

    def add(self, other: Operand, alpha: float = 1) -> Expression:
        """input + alpha × other."""
        return self._call("add", other=to.operand(other), alpha=alpha)

    def sub(self, other: Operand, alpha: float = 1) -> Expression:
        """input − alpha × other."""
        return self._call("sub", other=to.operand(other), alpha=alpha)

    def mul(self, other: Operand) -> Expression:
        """input × other."""
        return self._call("mul", other=to.operand(other))

    def div(self, other: Operand, rounding_mode: Literal["trunc", "floor"] | None = None) -> Expression:
        """input ÷ other, as a float unless a rounding mode is given."""
        return self._call("div", other=to.operand(other), rounding_mode=rounding_mode)

    def floor_divide(self, other: Operand) -> Expression:
        """input ÷ other, rounded down."""
        return self._call("floor_divide", other=to.operand(other))

    def fmod(self, other: Operand) -> Expression:
        """The exact remainder, with the sign of input."""
        return self._call("fmod", other=to.operand(other))

    def remainder(self, other: Operand) -> Expression:
        """The remainder with the sign of other."""
        return self._call("remainder", other=to.operand(other))

    def pow(self, other: Operand) -> Expression:
        """input to the power of other."""
        return self._call("pow", other=to.operand(other))

    def atan2(self, other: Operand) -> Expression:
        """The angle of the point (other, input), from −π to π."""
        return self._call("atan2", other=to.operand(other))

    def hypot(self, other: Operand) -> Expression:
        """The square root of input² + other², with no overflow."""
        return self._call("hypot", other=to.operand(other))

    def logaddexp(self, other: Operand) -> Expression:
        """log(exp(input) + exp(other)), with no overflow."""
        return self._call("logaddexp", other=to.operand(other))

    def lerp(self, other: Operand, weight: Operand) -> Expression:
        """input + weight × (other − input)."""
        return self._call("lerp", other=to.operand(other), weight=to.operand(weight))

    def minimum(self, other: Operand) -> Expression:
        """The smaller of each pair; NaN wins."""
        return self._call("minimum", other=to.operand(other))

    def maximum(self, other: Operand) -> Expression:
        """The larger of each pair; NaN wins."""
        return self._call("maximum", other=to.operand(other))

    def bitwise_and(self, other: Operand) -> Expression:
        """The bits set in both."""
        return self._call("bitwise_and", other=to.operand(other))

    def bitwise_or(self, other: Operand) -> Expression:
        """The bits set in either."""
        return self._call("bitwise_or", other=to.operand(other))

    def bitwise_xor(self, other: Operand) -> Expression:
        """The bits set in just one."""
        return self._call("bitwise_xor", other=to.operand(other))

    def bitwise_left_shift(self, other: Operand) -> Expression:
        """Shifts left by other; a float is multiplied by 2^other."""
        return self._call("bitwise_left_shift", other=to.operand(other))

    def bitwise_right_shift(self, other: Operand) -> Expression:
        """Shifts right by other; a float is divided by 2^other."""
        return self._call("bitwise_right_shift", other=to.operand(other))

    def eq(self, other: Operand) -> Expression:
        """Whether input = other."""
        return self._call("eq", other=to.operand(other))

    def ne(self, other: Operand) -> Expression:
        """Whether input ≠ other."""
        return self._call("ne", other=to.operand(other))

    def lt(self, other: Operand) -> Expression:
        """Whether input < other."""
        return self._call("lt", other=to.operand(other))

    def le(self, other: Operand) -> Expression:
        """Whether input ≤ other."""
        return self._call("le", other=to.operand(other))

    def gt(self, other: Operand) -> Expression:
        """Whether input > other."""
        return self._call("gt", other=to.operand(other))

    def ge(self, other: Operand) -> Expression:
        """Whether input ≥ other."""
        return self._call("ge", other=to.operand(other))

    def logical_and(self, other: Operand) -> Expression:
        """Whether both are non-zero."""
        return self._call("logical_and", other=to.operand(other))

    def logical_or(self, other: Operand) -> Expression:
        """Whether either is non-zero."""
        return self._call("logical_or", other=to.operand(other))

    def logical_xor(self, other: Operand) -> Expression:
        """Whether just one is non-zero."""
        return self._call("logical_xor", other=to.operand(other))

    def equal(self, other: Operand) -> Expression:
        """Whether two tensors have the same shape and equal elements."""
        return self._call("equal", other=to.operand(other))

    def isclose(self, other: Operand, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Expression:
        """Whether input is within atol + rtol × abs(other) of other."""
        return self._call("isclose", other=to.operand(other), rtol=rtol, atol=atol, equal_nan=equal_nan)

    def masked_fill(self, mask: Operand, value: Operand) -> Expression:
        """One value where the mask is true, and input elsewhere."""
        return self._call("masked_fill", mask=to.operand(mask), value=to.operand(value))

    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Expression:
        """Limits each element to [min, max]."""
        return self._call("clamp", min=to.operand(min), max=to.operand(max))

    def nan_to_num(self, nan: float = 0, posinf: float | None = None, neginf: float | None = None) -> Expression:
        """Replaces NaN and the infinities, by default with the finite extremes."""
        return self._call("nan_to_num", nan=nan, posinf=posinf, neginf=neginf)

    def abs(self) -> Expression:
        """The absolute value."""
        return self._call("abs")

    def neg(self) -> Expression:
        """−input."""
        return self._call("neg")

    def sign(self) -> Expression:
        """−1, 0 or 1; 0 for NaN."""
        return self._call("sign")

    def sqrt(self) -> Expression:
        """The square root."""
        return self._call("sqrt")

    def rsqrt(self) -> Expression:
        """1 ÷ the square root."""
        return self._call("rsqrt")

    def reciprocal(self) -> Expression:
        """1 ÷ input."""
        return self._call("reciprocal")

    def square(self) -> Expression:
        """input × input."""
        return self._call("square")

    def exp(self) -> Expression:
        """e to the power of input."""
        return self._call("exp")

    def expm1(self) -> Expression:
        """exp(input) − 1, accurate near 0."""
        return self._call("expm1")

    def log(self) -> Expression:
        """The natural logarithm."""
        return self._call("log")

    def log1p(self) -> Expression:
        """log(1 + input), accurate near 0."""
        return self._call("log1p")

    def log2(self) -> Expression:
        """The logarithm to base 2."""
        return self._call("log2")

    def log10(self) -> Expression:
        """The logarithm to base 10."""
        return self._call("log10")

    def sin(self) -> Expression:
        """The sine, of radians."""
        return self._call("sin")

    def cos(self) -> Expression:
        """The cosine, of radians."""
        return self._call("cos")

    def tan(self) -> Expression:
        """The tangent, of radians."""
        return self._call("tan")

    def asin(self) -> Expression:
        """The inverse sine."""
        return self._call("asin")

    def acos(self) -> Expression:
        """The inverse cosine."""
        return self._call("acos")

    def atan(self) -> Expression:
        """The inverse tangent."""
        return self._call("atan")

    def sinh(self) -> Expression:
        """The hyperbolic sine."""
        return self._call("sinh")

    def cosh(self) -> Expression:
        """The hyperbolic cosine."""
        return self._call("cosh")

    def tanh(self) -> Expression:
        """The hyperbolic tangent."""
        return self._call("tanh")

    def asinh(self) -> Expression:
        """The inverse hyperbolic sine."""
        return self._call("asinh")

    def acosh(self) -> Expression:
        """The inverse hyperbolic cosine."""
        return self._call("acosh")

    def atanh(self) -> Expression:
        """The inverse hyperbolic tangent."""
        return self._call("atanh")

    def erf(self) -> Expression:
        """The error function."""
        return self._call("erf")

    def erfc(self) -> Expression:
        """1 − erf(input), accurate where that is small."""
        return self._call("erfc")

    def lgamma(self) -> Expression:
        """The logarithm of the absolute value of the gamma function."""
        return self._call("lgamma")

    def sigmoid(self) -> Expression:
        """1 ÷ (1 + exp(−input))."""
        return self._call("sigmoid")

    def relu(self) -> Expression:
        """0 in place of negative elements."""
        return self._call("relu")

    def leaky_relu(self, negative_slope: float = 0.01) -> Expression:
        """Negative elements times negative_slope, and the others as they are."""
        return self._call("leaky_relu", negative_slope=negative_slope)

    def elu(self, alpha: float = 1) -> Expression:
        """alpha × expm1 of negative elements, and the others as they are."""
        return self._call("elu", alpha=alpha)

    def silu(self) -> Expression:
        """input × sigmoid(input)."""
        return self._call("silu")

    def softplus(self, beta: float = 1, threshold: float = 20) -> Expression:
        """log(1 + exp(beta × input)) ÷ beta; or input, where beta × input passes threshold."""
        return self._call("softplus", beta=beta, threshold=threshold)

    def gelu(self, approximate: Literal["none", "tanh"] = 'none') -> Expression:
        """input × the normal distribution function of input."""
        return self._call("gelu", approximate=approximate)

    def floor(self) -> Expression:
        """Rounds down."""
        return self._call("floor")

    def ceil(self) -> Expression:
        """Rounds up."""
        return self._call("ceil")

    def trunc(self) -> Expression:
        """Rounds toward zero."""
        return self._call("trunc")

    def round(self, decimals: int = 0) -> Expression:
        """Rounds to the nearest, and halves to even."""
        return self._call("round", decimals=decimals)

    def isnan(self) -> Expression:
        """Whether each element is NaN."""
        return self._call("isnan")

    def isinf(self) -> Expression:
        """Whether each element is infinite."""
        return self._call("isinf")

    def isfinite(self) -> Expression:
        """Whether each element is neither NaN nor infinite."""
        return self._call("isfinite")

    def logical_not(self) -> Expression:
        """Whether each element is zero."""
        return self._call("logical_not")

    def bitwise_not(self) -> Expression:
        """Flips every bit."""
        return self._call("bitwise_not")

    def zeros_like(self, dtype: DTypeLike | None = None) -> Expression:
        """Zeros in the shape of input."""
        return self._call("zeros_like", dtype=to.dtype(dtype))

    def ones_like(self, dtype: DTypeLike | None = None) -> Expression:
        """Ones in the shape of input."""
        return self._call("ones_like", dtype=to.dtype(dtype))

    def full_like(self, value: Operand, dtype: DTypeLike | None = None) -> Expression:
        """One value in the shape of input."""
        return self._call("full_like", value=to.operand(value), dtype=to.dtype(dtype))

    def fill(self, value: Operand) -> Expression:
        """Sets every element to one value."""
        return self._call("fill", value=to.operand(value))

    def zero(self) -> Expression:
        """Sets every element to zero."""
        return self._call("zero")

    def tril(self, diagonal: int = 0) -> Expression:
        """Zeroes what is above a diagonal of the last two dims."""
        return self._call("tril", diagonal=diagonal)

    def triu(self, diagonal: int = 0) -> Expression:
        """Zeroes what is below a diagonal of the last two dims."""
        return self._call("triu", diagonal=diagonal)

    def diag(self, diagonal: int = 0) -> Expression:
        """A diagonal of a matrix, or a matrix with a vector on a diagonal."""
        return self._call("diag", diagonal=diagonal)

    def diag1d(self) -> Expression:
        """A matrix with a vector on its main diagonal."""
        return self._call("diag1d")

    def one_hot(self, num_classes: int = -1) -> Expression:
        """A last dim of zeros, with a 1 at each element's class."""
        return self._call("one_hot", num_classes=num_classes)

    def nonzero(self) -> Expression:
        """The coordinates of the non-zero elements, one row each."""
        return self._call("nonzero")

    def multinomial(self, num_samples: int, replacement: bool = False, *, seed: float | None = None) -> Expression:
        """Classes drawn in proportion to each row's weights."""
        return self._call("multinomial", num_samples=num_samples, replacement=replacement, seed=seed)

    def reshape(self, shape: int | Sequence[int], *more: int) -> Expression:
        """The same elements in another shape; one dim may be −1."""
        shape = to.gathered(shape, more)
        return self._call("reshape", shape=shape)

    def cast(self, dtype: DTypeLike, exact: bool = False) -> Expression:
        """Converts to a dtype; with exact, refuses values that it cannot hold."""
        return self._call("cast", dtype=to.dtype(dtype), exact=exact)

    def clone(self) -> Expression:
        """The input as it is. Storing it copies nothing until one of them changes."""
        return self._call("clone")

    def slice(self, slice: str) -> Expression:
        """A part, in NumPy's syntax."""
        return self._call("slice", slice=slice)

    def slice_put(self, slice: str, values: Operand) -> Expression:
        """Replaces a part; a bound outside the tensor is an error."""
        return self._call("slice_put", slice=slice, values=to.operand(values))

    def transpose(self, dim0: int, dim1: int) -> Expression:
        """Swaps two dims."""
        return self._call("transpose", dim0=dim0, dim1=dim1)

    def t(self) -> Expression:
        """A matrix's transpose; a vector stays as it is."""
        return self._call("t")

    def permute(self, dims: int | Sequence[int], *more: int) -> Expression:
        """Puts the dims in another order."""
        dims = to.gathered(dims, more)
        return self._call("permute", dims=dims)

    @overload
    def flip(self, dims: int | Sequence[int], *more: int) -> Expression: ...
    @overload
    def flip(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def flip(self, dims: int | Sequence[int], *more: int) -> Expression:
        """Reverses along dims."""
        dims = to.gathered(dims, more)
        return self._call("flip", dims=dims)

    @overload
    def narrow(self, dim: int, start: int, length: int) -> Expression: ...
    @overload
    def narrow(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def narrow(self, dim: int, start: int, length: int) -> Expression:
        """length positions along a dim, from start on."""
        return self._call("narrow", dim=dim, start=start, length=length)

    def diagonal(self, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Expression:
        """The diagonal of two dims, as a last dim."""
        return self._call("diagonal", offset=offset, dim1=dim1, dim2=dim2)

    @overload
    def unfold(self, dim: int, size: int, step: int) -> Expression: ...
    @overload
    def unfold(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def unfold(self, dim: int, size: int, step: int) -> Expression:
        """Windows that slide along a dim, with their elements in a last dim."""
        return self._call("unfold", dim=dim, size=size, step=step)

    @overload
    def squeeze(self, dim: int | Sequence[int] | None = None) -> Expression: ...
    @overload
    def squeeze(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def squeeze(self, dim: int | Sequence[int] | None = None) -> Expression:
        """Removes dims of size 1."""
        return self._call("squeeze", dim=dim)

    @overload
    def unsqueeze(self, dim: int) -> Expression: ...
    @overload
    def unsqueeze(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def unsqueeze(self, dim: int) -> Expression:
        """Inserts a dim of size 1."""
        return self._call("unsqueeze", dim=dim)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Expression:
        """Merges a range of dims."""
        return self._call("flatten", start_dim=start_dim, end_dim=end_dim)

    def expand(self, shape: int | Sequence[int], *more: int) -> Expression:
        """Broadcasts to a shape; −1 keeps a dim."""
        shape = to.gathered(shape, more)
        return self._call("expand", shape=shape)

    @overload
    def roll(self, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Expression: ...
    @overload
    def roll(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def roll(self, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Expression:
        """Shifts along dims, with what falls off the end put first."""
        return self._call("roll", shifts=shifts, dims=dims)

    def tile(self, dims: int | Sequence[int], *more: int) -> Expression:
        """Repeats the whole input along its last dims."""
        dims = to.gathered(dims, more)
        return self._call("tile", dims=dims)

    @overload
    def repeat(self, repeats: int | Sequence[int], *more: int) -> Expression: ...
    @overload
    def repeat(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def repeat(self, repeats: int | Sequence[int], *more: int) -> Expression:
        """Repeats the whole input along each dim."""
        repeats = to.gathered(repeats, more)
        return self._call("repeat", repeats=repeats)

    @overload
    def repeat_interleave(self, repeats: Operand, dim: int | None = None) -> Expression: ...
    @overload
    def repeat_interleave(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def repeat_interleave(self, repeats: Operand, dim: int | None = None) -> Expression:
        """Repeats each slice along a dim, by one count or by its own."""
        return self._call("repeat_interleave", repeats=to.operand(repeats), dim=dim)

    def matmul(self, other: Operand) -> Expression:
        """The matrix product; leading dims are batches, and broadcast."""
        return self._call("matmul", other=to.operand(other))

    def mm(self, other: Operand) -> Expression:
        """The product of two matrices."""
        return self._call("mm", other=to.operand(other))

    def mv(self, other: Operand) -> Expression:
        """The product of a matrix and a vector."""
        return self._call("mv", other=to.operand(other))

    def bmm(self, other: Operand) -> Expression:
        """The products of two batches of matrices."""
        return self._call("bmm", other=to.operand(other))

    def dot(self, other: Operand) -> Expression:
        """The dot product of two vectors."""
        return self._call("dot", other=to.operand(other))

    def outer(self, other: Operand) -> Expression:
        """Every element of one vector times every element of another."""
        return self._call("outer", other=to.operand(other))

    def kron(self, other: Operand) -> Expression:
        """The Kronecker product: a block of other for each element of input."""
        return self._call("kron", other=to.operand(other))

    @overload
    def cross(self, other: Operand, dim: int = -1) -> Expression: ...
    @overload
    def cross(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def cross(self, other: Operand, dim: int = -1) -> Expression:
        """The cross products of vectors of 3 along a dim."""
        return self._call("cross", other=to.operand(other), dim=dim)

    def addmm(self, mat1: Operand, mat2: Operand, beta: float = 1, alpha: float = 1) -> Expression:
        """beta × input + alpha × the product of two matrices."""
        return self._call("addmm", mat1=to.operand(mat1), mat2=to.operand(mat2), beta=beta, alpha=alpha)

    def linear(self, weight: Operand, bias: Operand | None = None) -> Expression:
        """input times the transpose of weight, plus bias."""
        return self._call("linear", weight=to.operand(weight), bias=to.operand(bias))

    def match(self, other: Operand, gain: float = 1) -> Expression:
        """gain × the squared distance from each row of input to each of other."""
        return self._call("match", other=to.operand(other), gain=gain)

    def cdist(self, other: Operand, p: float = 2) -> Expression:
        """The p-norm distance from each row of input to each of other."""
        return self._call("cdist", other=to.operand(other), p=p)

    @overload
    def cosine_similarity(self, other: Operand, dim: int = 1, eps: float = 1e-08) -> Expression: ...
    @overload
    def cosine_similarity(self, *args: Any, axis: int | Sequence[int] | None, **named: Any) -> Expression: ...
    @with_numpy_keywords
    def cosine_similarity(self, other: Operand, dim: int = 1, eps: float = 1e-08) -> Expression:
        """The cosine of the angle between vectors along a dim."""
        return self._call("cosine_similarity", other=to.operand(other), dim=dim, eps=eps)

    def tensordot(self, other: Operand, dims: Operand = 2) -> Expression:
        """Sums products over the last dims of input and the first of other, or listed ones."""
        return self._call("tensordot", other=to.operand(other), dims=to.operand(dims))

    def solve(self, other: Operand, left: bool = True) -> Expression:
        """The x for which input × x = other; or x × input, unless left."""
        return self._call("solve", other=to.operand(other), left=left)

    def solve_triangular(self, other: Operand, upper: bool, left: bool = True, unitriangular: bool = False) -> Expression:
        """solve, from the upper or the lower triangle of input."""
        return self._call("solve_triangular", other=to.operand(other), upper=upper, left=left, unitriangular=unitriangular)

    def inv(self) -> Expression:
        """The inverse."""
        return self._call("inv")

    def det(self) -> Expression:
        """The determinant."""
        return self._call("det")

    def slogdet(self) -> SignLogabsdet:
        """The determinant's sign, and the logarithm of its absolute value."""
        return SignLogabsdet(*self._call_several("slogdet", 2))

    def cholesky(self, upper: bool = False) -> Expression:
        """The triangular L for which L × Lᵀ = input; with upper, Lᵀ."""
        return self._call("cholesky", upper=upper)

    def qr(self, mode: Literal["reduced", "complete", "r"] = 'reduced') -> QR:
        """Q with orthonormal columns and upper triangular R, for which Q × R = input."""
        return QR(*self._call_several("qr", 2, mode=mode))

    def svd(self, full_matrices: bool = True) -> USVh:
        """The singular value decomposition, U × diag(S) × Vh = input."""
        return USVh(*self._call_several("svd", 3, full_matrices=full_matrices))

    def svdvals(self) -> Expression:
        """The singular values, largest first."""
        return self._call("svdvals")

    def eigh(self, UPLO: Literal["L", "U"] = 'L') -> EigenvaluesEigenvectors:
        """A symmetric matrix's eigenvalues, ascending, and its eigenvectors, as columns."""
        return EigenvaluesEigenvectors(*self._call_several("eigh", 2, UPLO=UPLO))

    def eigvalsh(self, UPLO: Literal["L", "U"] = 'L') -> Expression:
        """A symmetric matrix's eigenvalues, ascending."""
        return self._call("eigvalsh", UPLO=UPLO)

    def eig(self) -> EigenvaluesEigenvectors:
        """Eigenvalues and eigenvectors, with real and imaginary parts in a last dim."""
        return EigenvaluesEigenvectors(*self._call_several("eig", 2))

    def eigvals(self) -> Expression:
        """Eigenvalues, with real and imaginary parts in a last dim."""
        return self._call("eigvals")

    def lstsq(self, other: Operand, rcond: float | None = None, driver: Literal["gelsy", "gelsd"] = 'gelsy') -> SolutionResidualsRankSingularValues:
        """The shortest x that minimises the norm of input × x − other."""
        return SolutionResidualsRankSingularValues(*self._call_several("lstsq", 4, other=to.operand(other), rcond=rcond, driver=driver))

    def pinv(self, rtol: float | None = None, *, atol: float | None = None) -> Expression:
        """The pseudoinverse, without the singular values that the tolerances rule out."""
        return self._call("pinv", rtol=rtol, atol=atol)

    def matrix_rank(self, atol: float | None = None, *, rtol: float | None = None) -> Expression:
        """How many singular values pass atol, and rtol × the largest."""
        return self._call("matrix_rank", atol=atol, rtol=rtol)

    def matrix_power(self, n: int) -> Expression:
        """A matrix multiplied by itself n times; its inverse, if n is negative."""
        return self._call("matrix_power", n=n)

    def conv1d(self, weight: Operand, bias: Operand | None = None, stride: int | Sequence[int] = 1, padding: int | Sequence[int] | Literal["valid", "same"] = 0, dilation: int | Sequence[int] = 1, groups: int = 1) -> Expression:
        """Slides weight [filters, channels, w] along input [batch, channels, w]."""
        return self._call("conv1d", weight=to.operand(weight), bias=to.operand(bias), stride=stride, padding=padding, dilation=dilation, groups=groups)

    def conv2d(self, weight: Operand, bias: Operand | None = None, stride: int | Sequence[int] = 1, padding: int | Sequence[int] | Literal["valid", "same"] = 0, dilation: int | Sequence[int] = 1, groups: int = 1) -> Expression:
        """Slides weight [filters, channels, h, w] over input [batch, channels, h, w]."""
        return self._call("conv2d", weight=to.operand(weight), bias=to.operand(bias), stride=stride, padding=padding, dilation=dilation, groups=groups)

    def conv3d(self, weight: Operand, bias: Operand | None = None, stride: int | Sequence[int] = 1, padding: int | Sequence[int] | Literal["valid", "same"] = 0, dilation: int | Sequence[int] = 1, groups: int = 1) -> Expression:
        """conv2d, with a depth before the height."""
        return self._call("conv3d", weight=to.operand(weight), bias=to.operand(bias), stride=stride, padding=padding, dilation=dilation, groups=groups)

    def conv_transpose1d(self, weight: Operand, bias: Operand | None = None, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, output_padding: int | Sequence[int] = 0, groups: int = 1, dilation: int | Sequence[int] = 1) -> Expression:
        """Adds up a copy of weight [channels, filters, w] for each element."""
        return self._call("conv_transpose1d", weight=to.operand(weight), bias=to.operand(bias), stride=stride, padding=padding, output_padding=output_padding, groups=groups, dilation=dilation)

    def conv_transpose2d(self, weight: Operand, bias: Operand | None = None, stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, output_padding: int | Sequence[int] = 0, groups: int = 1, dilation: int | Sequence[int] = 1) -> Expression:
        """Adds up a copy of weight [channels, filters, h, w] for each element."""
        return self._call("conv_transpose2d", weight=to.operand(weight), bias=to.operand(bias), stride=stride, padding=padding, output_padding=output_padding, groups=groups, dilation=dilation)

    def conv2(self, other: Operand, mode: Literal["valid", "full"] = 'valid') -> Expression:
        """Convolves a matrix, or planes of them, with the kernel other."""
        return self._call("conv2", other=to.operand(other), mode=mode)

    def xcorr2(self, other: Operand, mode: Literal["valid", "full"] = 'valid') -> Expression:
        """conv2 with the kernel not flipped: the cross-correlation."""
        return self._call("xcorr2", other=to.operand(other), mode=mode)

    def max_pool1d(self, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False) -> Expression:
        """The largest of each window along the last dim."""
        return self._call("max_pool1d", kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode)

    def max_pool2d(self, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, ceil_mode: bool = False) -> Expression:
        """The largest of each window over the last two dims."""
        return self._call("max_pool2d", kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation, ceil_mode=ceil_mode)

    def avg_pool1d(self, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, ceil_mode: bool = False, count_include_pad: bool = True) -> Expression:
        """The mean of each window along the last dim."""
        return self._call("avg_pool1d", kernel_size=kernel_size, stride=stride, padding=padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad)

    def avg_pool2d(self, kernel_size: int | Sequence[int], stride: int | Sequence[int] | None = None, padding: int | Sequence[int] = 0, ceil_mode: bool = False, count_include_pad: bool = True, divisor_override: int | None = None) -> Expression:
        """The mean of each window over the last two dims."""
        return self._call("avg_pool2d", kernel_size=kernel_size, stride=stride, padding=padding, ceil_mode=ceil_mode, count_include_pad=count_include_pad, divisor_override=divisor_override)

    def adaptive_avg_pool2d(self, output_size: int | Sequence[int], *more: int) -> Expression:
        """The means of windows that cut the last two dims into output_size."""
        output_size = to.gathered(output_size, more)
        return self._call("adaptive_avg_pool2d", output_size=output_size)

    def pad(self, pad: int | Sequence[int], mode: Literal["constant", "reflect", "replicate", "circular"] = 'constant', value: float | None = None) -> Expression:
        """Adds elements before and after the last dims, last dim first; or removes them."""
        return self._call("pad", pad=pad, mode=mode, value=value)

    def interpolate(self, size: int | Sequence[int] | None = None, scale_factor: Operand | None = None, mode: Literal["nearest", "linear", "bilinear", "trilinear"] = 'nearest', align_corners: bool | None = None) -> Expression:
        """Resamples the dims after the batch and the channels."""
        return self._call("interpolate", size=size, scale_factor=to.operand(scale_factor), mode=mode, align_corners=align_corners)

    def layer_norm(self, *, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-05) -> Expression:
        """Standardises over the last dim, then scales and shifts."""
        return self._call("layer_norm", weight=to.operand(weight), bias=to.operand(bias), eps=eps)

    def rms_norm(self, *, weight: Operand | None = None, eps: float | None = None) -> Expression:
        """Divides by the root of the mean square over the last dim, then scales."""
        return self._call("rms_norm", weight=to.operand(weight), eps=eps)

    def group_norm(self, num_groups: int, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-05) -> Expression:
        """Standardises over each group of channels, then scales and shifts each channel."""
        return self._call("group_norm", num_groups=num_groups, weight=to.operand(weight), bias=to.operand(bias), eps=eps)

    def batch_norm(self, running_mean: Operand, running_var: Operand, weight: Operand | None = None, bias: Operand | None = None, training: bool = False, *, eps: float = 1e-05) -> Expression:
        """Standardises each channel by its given mean and variance, then scales and shifts."""
        return self._call("batch_norm", running_mean=to.operand(running_mean), running_var=to.operand(running_var), weight=to.operand(weight), bias=to.operand(bias), training=training, eps=eps)

    def scaled_dot_product_attention(self, key: Operand, value: Operand, attn_mask: Operand | None = None, dropout_p: float = 0, is_causal: bool = False, scale: float | None = None, enable_gqa: bool = False) -> Expression:
        """softmax(input × keyᵀ × scale) × value, over the keys that are not masked."""
        return self._call("scaled_dot_product_attention", key=to.operand(key), value=to.operand(value), attn_mask=to.operand(attn_mask), dropout_p=dropout_p, is_causal=is_causal, scale=scale, enable_gqa=enable_gqa)
