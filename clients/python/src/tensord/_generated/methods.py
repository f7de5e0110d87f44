# Written by scripts/generate, from the rows under core/ops. Change those, not this.
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from numpy.typing import DTypeLike, NDArray

from tensord import _arguments as to

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand

from tensord._generated.results import ValuesIndices, ValuesInverseCounts


class Methods:
    def _call(self, op: str, /, **params: object) -> Expression:
        raise NotImplementedError

    def _call_several(self, op: str, count: int, /, **params: object) -> list[Expression]:
        raise NotImplementedError

    def index_select(self, dim: int, index: Operand) -> Expression:
        """The slices along a dim at the given indices."""
        return self._call("index_select", dim=dim, index=to.operand(index))

    def index_copy(self, dim: int, index: Operand, source: Operand) -> Expression:
        """Replaces slices along a dim; the last of duplicates wins."""
        return self._call("index_copy", dim=dim, index=to.operand(index), source=to.operand(source))

    def index_add(self, dim: int, index: Operand, source: Operand, alpha: float = 1) -> Expression:
        """Adds alpha × source to slices along a dim, counting duplicates."""
        return self._call("index_add", dim=dim, index=to.operand(index), source=to.operand(source), alpha=alpha)

    def index_fill(self, dim: int, index: Operand, value: Operand) -> Expression:
        """Fills slices along a dim with one value."""
        return self._call("index_fill", dim=dim, index=to.operand(index), value=to.operand(value))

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

    def gather(self, dim: int, index: Operand) -> Expression:
        """For each element of the index, the element there along a dim."""
        return self._call("gather", dim=dim, index=to.operand(index))

    def scatter(self, dim: int, index: Operand, source: Operand) -> Expression:
        """Writes to the elements that gather would read."""
        return self._call("scatter", dim=dim, index=to.operand(index), source=to.operand(source))

    def scatter_add(self, dim: int, index: Operand, source: Operand) -> Expression:
        """Adds to the elements that gather would read, counting duplicates."""
        return self._call("scatter_add", dim=dim, index=to.operand(index), source=to.operand(source))

    def masked_select(self, mask: Operand) -> Expression:
        """A vector of the elements where the mask is true."""
        return self._call("masked_select", mask=to.operand(mask))

    def sum(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The sum; floats add in float64 and round once."""
        return self._call("sum", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    def prod(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The product; floats multiply in float64 and round once."""
        return self._call("prod", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

    def sumall(self) -> Expression:
        """The sum of every element, as float64 or a 64-bit integer."""
        return self._call("sumall")

    def prodall(self) -> Expression:
        """The product of every element, as float64 or a 64-bit integer."""
        return self._call("prodall")

    def cumsum(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """Running sums along a dim."""
        return self._call("cumsum", dim=dim, dtype=to.dtype(dtype))

    def mean(self, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: DTypeLike | None = None) -> Expression:
        """The arithmetic mean."""
        return self._call("mean", dim=dim, keepdim=keepdim, dtype=to.dtype(dtype))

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
    def min(self, dim: int | None = None, keepdim: bool = False) -> Expression | ValuesIndices:
        """The smallest element; along a dim, with its first index."""
        if dim is None:
            return self._call("min", dim=dim, keepdim=keepdim)
        return ValuesIndices(*self._call_several("min", 2, dim=dim, keepdim=keepdim))

    @overload
    def max(self, dim: None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def max(self, dim: int, keepdim: bool = False) -> ValuesIndices: ...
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

    def amin(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The smallest element over any dims."""
        return self._call("amin", dim=dim, keepdim=keepdim)

    def amax(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The largest element over any dims."""
        return self._call("amax", dim=dim, keepdim=keepdim)

    def argmin(self, dim: int | None = None, keepdim: bool = False) -> Expression:
        """The first index of the smallest element."""
        return self._call("argmin", dim=dim, keepdim=keepdim)

    def argmax(self, dim: int | None = None, keepdim: bool = False) -> Expression:
        """The first index of the largest element."""
        return self._call("argmax", dim=dim, keepdim=keepdim)

    def any(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """Whether any element is non-zero."""
        return self._call("any", dim=dim, keepdim=keepdim)

    def all(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """Whether every element is non-zero."""
        return self._call("all", dim=dim, keepdim=keepdim)

    def count_nonzero(self, dim: int | Sequence[int] | None = None) -> Expression:
        """How many elements are non-zero."""
        return self._call("count_nonzero", dim=dim)

    def var(self, dim: int | Sequence[int] | None = None, correction: float = 1, keepdim: bool = False, unbiased: bool | None = None) -> Expression:
        """The variance about the mean, divided by n − correction."""
        return self._call("var", dim=dim, correction=correction, keepdim=keepdim, unbiased=unbiased)

    def std(self, dim: int | Sequence[int] | None = None, correction: float = 1, keepdim: bool = False, unbiased: bool | None = None) -> Expression:
        """The square root of var."""
        return self._call("std", dim=dim, correction=correction, keepdim=keepdim, unbiased=unbiased)

    def norm(self, p: float = 2, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The vector p-norm."""
        return self._call("norm", p=p, dim=dim, keepdim=keepdim)

    def dist(self, other: Operand, p: float = 2) -> Expression:
        """The p-norm of input − other."""
        return self._call("dist", other=to.operand(other), p=p)

    def renorm(self, p: float, dim: int, maxnorm: float) -> Expression:
        """Scales down each slice along a dim whose p-norm is over maxnorm."""
        return self._call("renorm", p=p, dim=dim, maxnorm=maxnorm)

    def normalize(self, p: float = 2, dim: int | Sequence[int] = -1, eps: float = 1e-12) -> Expression:
        """Divides by the p-norm along a dim, or by eps if that is larger."""
        return self._call("normalize", p=p, dim=dim, eps=eps)

    def layer_norm(self, *, weight: Operand | None = None, bias: Operand | None = None, eps: float = 1e-05) -> Expression:
        """Standardises over the last dim, then scales and shifts."""
        return self._call("layer_norm", weight=to.operand(weight), bias=to.operand(bias), eps=eps)

    def logsumexp(self, dim: int | Sequence[int] | None = None, keepdim: bool = False) -> Expression:
        """The logarithm of the sum of exponentials, with no overflow."""
        return self._call("logsumexp", dim=dim, keepdim=keepdim)

    def softmax(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """Exponentials scaled to sum to 1 along a dim."""
        return self._call("softmax", dim=dim, dtype=to.dtype(dtype))

    def log_softmax(self, dim: int, dtype: DTypeLike | None = None) -> Expression:
        """The logarithm of softmax."""
        return self._call("log_softmax", dim=dim, dtype=to.dtype(dtype))

    @overload
    def median(self, dim: None = None, keepdim: bool = False) -> Expression: ...
    @overload
    def median(self, dim: int, keepdim: bool = False) -> ValuesIndices: ...
    def median(self, dim: int | None = None, keepdim: bool = False) -> Expression | ValuesIndices:
        """The lower middle element; along a dim, with its index."""
        if dim is None:
            return self._call("median", dim=dim, keepdim=keepdim)
        return ValuesIndices(*self._call_several("median", 2, dim=dim, keepdim=keepdim))

    def medianall(self) -> Expression:
        """The lower middle of all elements."""
        return self._call("medianall")

    def kthvalue(self, k: int, dim: int = -1, keepdim: bool = False) -> ValuesIndices:
        """The k-th smallest element along a dim, from 1, with its index."""
        return ValuesIndices(*self._call_several("kthvalue", 2, k=k, dim=dim, keepdim=keepdim))

    def sort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> ValuesIndices:
        """Sorts along a dim; always stable."""
        return ValuesIndices(*self._call_several("sort", 2, dim=dim, descending=descending, stable=stable))

    def argsort(self, dim: int = -1, descending: bool = False, stable: bool = True) -> Expression:
        """The indices that sort gives."""
        return self._call("argsort", dim=dim, descending=descending, stable=stable)

    def topk(self, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, mask: Operand | None = None) -> ValuesIndices:
        """The k largest or smallest along a dim, in order; a mask filters a vector."""
        return ValuesIndices(*self._call_several("topk", 2, k=k, dim=dim, largest=largest, sorted=sorted, mask=to.operand(mask)))

    def quantile(self, q: Operand, dim: int | None = None, keepdim: bool = False, interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = 'linear') -> Expression:
        """Quantiles along a dim; a vector q adds a first dim."""
        return self._call("quantile", q=to.operand(q), dim=dim, keepdim=keepdim, interpolation=interpolation)

    def unique(self) -> ValuesInverseCounts:
        """The distinct elements in order, where each input went, and their counts."""
        return ValuesInverseCounts(*self._call_several("unique", 3))

    def isin(self, other: Operand, invert: bool = False) -> Expression:
        """Whether each element is among those of other."""
        return self._call("isin", other=to.operand(other), invert=invert)

    def bincount(self, weights: Operand | None = None, minlength: int = 0) -> Expression:
        """How often each integer from 0 up occurs, or the sum of its weights."""
        return self._call("bincount", weights=to.operand(weights), minlength=minlength)

    def embedding_bag(self, index: Operand, offsets: Operand | None = None, mode: Literal["sum", "mean", "max"] = 'mean') -> Expression:
        """Reduces bags of a table's rows, cut by offsets or by a 2-D index."""
        return self._call("embedding_bag", index=to.operand(index), offsets=to.operand(offsets), mode=mode)

    def group_reduce(self, index: Operand, size: int, reduce: Literal["count", "sum", "mean", "min", "max", "quantile"], q: float | None = None) -> Expression:
        """A statistic of each of size groups of rows, skipping NaN."""
        return self._call("group_reduce", index=to.operand(index), size=size, reduce=reduce, q=q)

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

    def fmod(self, other: Operand) -> Expression:
        """The exact remainder, with the sign of input."""
        return self._call("fmod", other=to.operand(other))

    def remainder(self, other: Operand) -> Expression:
        """The remainder with the sign of other."""
        return self._call("remainder", other=to.operand(other))

    def pow(self, other: Operand) -> Expression:
        """input to the power of other."""
        return self._call("pow", other=to.operand(other))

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

    def tanh(self) -> Expression:
        """The hyperbolic tangent."""
        return self._call("tanh")

    def erf(self) -> Expression:
        """The error function."""
        return self._call("erf")

    def sigmoid(self) -> Expression:
        """1 ÷ (1 + exp(−input))."""
        return self._call("sigmoid")

    def relu(self) -> Expression:
        """0 in place of negative elements."""
        return self._call("relu")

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

    def nonzero(self) -> Expression:
        """The coordinates of the non-zero elements, one row each."""
        return self._call("nonzero")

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

    def flip(self, dims: int | Sequence[int], *more: int) -> Expression:
        """Reverses along dims."""
        dims = to.gathered(dims, more)
        return self._call("flip", dims=dims)

    def squeeze(self, dim: int | Sequence[int] | None = None) -> Expression:
        """Removes dims of size 1."""
        return self._call("squeeze", dim=dim)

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

    def matmul(self, other: Operand) -> Expression:
        """The matrix product; leading dims are batches, and broadcast."""
        return self._call("matmul", other=to.operand(other))

    def dot(self, other: Operand) -> Expression:
        """The dot product of two vectors."""
        return self._call("dot", other=to.operand(other))

    def outer(self, other: Operand) -> Expression:
        """Every element of one vector times every element of another."""
        return self._call("outer", other=to.operand(other))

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
