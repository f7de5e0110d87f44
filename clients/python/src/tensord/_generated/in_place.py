# Written by scripts/generate, from the rows under core/ops. Change those, not this.
from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from numpy.typing import DTypeLike, NDArray

from tensord import _arguments as to
from tensord._keywords import with_numpy_keywords

if TYPE_CHECKING:
    from tensord._expression import Expression, Operand

Self = TypeVar("Self", bound="InPlaceMethods")


class InPlaceMethods:
    def _change(self, op: str, /, **params: object) -> None:
        raise NotImplementedError

    def index_copy_(self: Self, dim: int, index: Operand, source: Operand) -> Self:
        """Replaces slices along a dim; the last of duplicates wins."""
        self._change("index_copy_", dim=dim, index=to.operand(index), source=to.operand(source))
        return self

    def index_add_(self: Self, dim: int, index: Operand, source: Operand, alpha: float = 1) -> Self:
        """Adds alpha × source to slices along a dim, counting duplicates."""
        self._change("index_add_", dim=dim, index=to.operand(index), source=to.operand(source), alpha=alpha)
        return self

    def index_fill_(self: Self, dim: int, index: Operand, value: Operand) -> Self:
        """Fills slices along a dim with one value."""
        self._change("index_fill_", dim=dim, index=to.operand(index), value=to.operand(value))
        return self

    def put_(self: Self, index: Operand, source: Operand, accumulate: bool = False) -> Self:
        """Writes or adds to elements of the flattened input."""
        self._change("put_", index=to.operand(index), source=to.operand(source), accumulate=accumulate)
        return self

    def index_put_(self: Self, indices: Sequence[Operand | None], values: Operand, accumulate: bool = False) -> Self:
        """Writes or adds to the elements that index would read."""
        self._change("index_put_", indices=to.operands(indices), values=to.operand(values), accumulate=accumulate)
        return self

    def scatter_(self: Self, dim: int, index: Operand, source: Operand) -> Self:
        """Writes to the elements that gather would read."""
        self._change("scatter_", dim=dim, index=to.operand(index), source=to.operand(source))
        return self

    def scatter_add_(self: Self, dim: int, index: Operand, source: Operand) -> Self:
        """Adds to the elements that gather would read, counting duplicates."""
        self._change("scatter_add_", dim=dim, index=to.operand(index), source=to.operand(source))
        return self

    def scatter_reduce_(self: Self, dim: int, index: Operand, source: Operand, reduce: Literal["sum", "prod", "mean", "amax", "amin"], include_self: bool = True) -> Self:
        """Reduces source into the elements that gather would read."""
        self._change("scatter_reduce_", dim=dim, index=to.operand(index), source=to.operand(source), reduce=reduce, include_self=include_self)
        return self

    def index_reduce_(self: Self, dim: int, index: Operand, source: Operand, reduce: Literal["sum", "prod", "mean", "amax", "amin"], include_self: bool = True) -> Self:
        """Reduces source into slices along a dim."""
        self._change("index_reduce_", dim=dim, index=to.operand(index), source=to.operand(source), reduce=reduce, include_self=include_self)
        return self

    def cumsum_(self: Self, dim: int, dtype: DTypeLike | None = None) -> Self:
        """Running sums along a dim."""
        self._change("cumsum_", dim=dim, dtype=to.dtype(dtype))
        return self

    def renorm_(self: Self, p: float, dim: int, maxnorm: float) -> Self:
        """Scales down each slice along a dim whose p-norm is over maxnorm."""
        self._change("renorm_", p=p, dim=dim, maxnorm=maxnorm)
        return self

    def normalize_(self: Self, p: float = 2, dim: int | Sequence[int] = -1, eps: float = 1e-12) -> Self:
        """Divides by the p-norm along a dim, or by eps if that is larger."""
        self._change("normalize_", p=p, dim=dim, eps=eps)
        return self

    def cumprod_(self: Self, dim: int, dtype: DTypeLike | None = None) -> Self:
        """Running products along a dim."""
        self._change("cumprod_", dim=dim, dtype=to.dtype(dtype))
        return self

    def add_(self: Self, other: Operand, alpha: float = 1) -> Self:
        """input + alpha × other."""
        self._change("add_", other=to.operand(other), alpha=alpha)
        return self

    def sub_(self: Self, other: Operand, alpha: float = 1) -> Self:
        """input − alpha × other."""
        self._change("sub_", other=to.operand(other), alpha=alpha)
        return self

    def mul_(self: Self, other: Operand) -> Self:
        """input × other."""
        self._change("mul_", other=to.operand(other))
        return self

    def div_(self: Self, other: Operand, rounding_mode: Literal["trunc", "floor"] | None = None) -> Self:
        """input ÷ other, as a float unless a rounding mode is given."""
        self._change("div_", other=to.operand(other), rounding_mode=rounding_mode)
        return self

    def floor_divide_(self: Self, other: Operand) -> Self:
        """input ÷ other, rounded down."""
        self._change("floor_divide_", other=to.operand(other))
        return self

    def fmod_(self: Self, other: Operand) -> Self:
        """The exact remainder, with the sign of input."""
        self._change("fmod_", other=to.operand(other))
        return self

    def remainder_(self: Self, other: Operand) -> Self:
        """The remainder with the sign of other."""
        self._change("remainder_", other=to.operand(other))
        return self

    def pow_(self: Self, other: Operand) -> Self:
        """input to the power of other."""
        self._change("pow_", other=to.operand(other))
        return self

    def atan2_(self: Self, other: Operand) -> Self:
        """The angle of the point (other, input), from −π to π."""
        self._change("atan2_", other=to.operand(other))
        return self

    def hypot_(self: Self, other: Operand) -> Self:
        """The square root of input² + other², with no overflow."""
        self._change("hypot_", other=to.operand(other))
        return self

    def logaddexp_(self: Self, other: Operand) -> Self:
        """log(exp(input) + exp(other)), with no overflow."""
        self._change("logaddexp_", other=to.operand(other))
        return self

    def lerp_(self: Self, other: Operand, weight: Operand) -> Self:
        """input + weight × (other − input)."""
        self._change("lerp_", other=to.operand(other), weight=to.operand(weight))
        return self

    def minimum_(self: Self, other: Operand) -> Self:
        """The smaller of each pair; NaN wins."""
        self._change("minimum_", other=to.operand(other))
        return self

    def maximum_(self: Self, other: Operand) -> Self:
        """The larger of each pair; NaN wins."""
        self._change("maximum_", other=to.operand(other))
        return self

    def bitwise_and_(self: Self, other: Operand) -> Self:
        """The bits set in both."""
        self._change("bitwise_and_", other=to.operand(other))
        return self

    def bitwise_or_(self: Self, other: Operand) -> Self:
        """The bits set in either."""
        self._change("bitwise_or_", other=to.operand(other))
        return self

    def bitwise_xor_(self: Self, other: Operand) -> Self:
        """The bits set in just one."""
        self._change("bitwise_xor_", other=to.operand(other))
        return self

    def bitwise_left_shift_(self: Self, other: Operand) -> Self:
        """Shifts left by other; a float is multiplied by 2^other."""
        self._change("bitwise_left_shift_", other=to.operand(other))
        return self

    def bitwise_right_shift_(self: Self, other: Operand) -> Self:
        """Shifts right by other; a float is divided by 2^other."""
        self._change("bitwise_right_shift_", other=to.operand(other))
        return self

    def eq_(self: Self, other: Operand) -> Self:
        """Whether input = other."""
        self._change("eq_", other=to.operand(other))
        return self

    def ne_(self: Self, other: Operand) -> Self:
        """Whether input ≠ other."""
        self._change("ne_", other=to.operand(other))
        return self

    def lt_(self: Self, other: Operand) -> Self:
        """Whether input < other."""
        self._change("lt_", other=to.operand(other))
        return self

    def le_(self: Self, other: Operand) -> Self:
        """Whether input ≤ other."""
        self._change("le_", other=to.operand(other))
        return self

    def gt_(self: Self, other: Operand) -> Self:
        """Whether input > other."""
        self._change("gt_", other=to.operand(other))
        return self

    def ge_(self: Self, other: Operand) -> Self:
        """Whether input ≥ other."""
        self._change("ge_", other=to.operand(other))
        return self

    def logical_and_(self: Self, other: Operand) -> Self:
        """Whether both are non-zero."""
        self._change("logical_and_", other=to.operand(other))
        return self

    def logical_or_(self: Self, other: Operand) -> Self:
        """Whether either is non-zero."""
        self._change("logical_or_", other=to.operand(other))
        return self

    def logical_xor_(self: Self, other: Operand) -> Self:
        """Whether just one is non-zero."""
        self._change("logical_xor_", other=to.operand(other))
        return self

    def masked_fill_(self: Self, mask: Operand, value: Operand) -> Self:
        """One value where the mask is true, and input elsewhere."""
        self._change("masked_fill_", mask=to.operand(mask), value=to.operand(value))
        return self

    def clamp_(self: Self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Limits each element to [min, max]."""
        self._change("clamp_", min=to.operand(min), max=to.operand(max))
        return self

    def nan_to_num_(self: Self, nan: float = 0, posinf: float | None = None, neginf: float | None = None) -> Self:
        """Replaces NaN and the infinities, by default with the finite extremes."""
        self._change("nan_to_num_", nan=nan, posinf=posinf, neginf=neginf)
        return self

    def abs_(self: Self) -> Self:
        """The absolute value."""
        self._change("abs_")
        return self

    def neg_(self: Self) -> Self:
        """−input."""
        self._change("neg_")
        return self

    def sign_(self: Self) -> Self:
        """−1, 0 or 1; 0 for NaN."""
        self._change("sign_")
        return self

    def sqrt_(self: Self) -> Self:
        """The square root."""
        self._change("sqrt_")
        return self

    def rsqrt_(self: Self) -> Self:
        """1 ÷ the square root."""
        self._change("rsqrt_")
        return self

    def reciprocal_(self: Self) -> Self:
        """1 ÷ input."""
        self._change("reciprocal_")
        return self

    def square_(self: Self) -> Self:
        """input × input."""
        self._change("square_")
        return self

    def exp_(self: Self) -> Self:
        """e to the power of input."""
        self._change("exp_")
        return self

    def expm1_(self: Self) -> Self:
        """exp(input) − 1, accurate near 0."""
        self._change("expm1_")
        return self

    def log_(self: Self) -> Self:
        """The natural logarithm."""
        self._change("log_")
        return self

    def log1p_(self: Self) -> Self:
        """log(1 + input), accurate near 0."""
        self._change("log1p_")
        return self

    def log2_(self: Self) -> Self:
        """The logarithm to base 2."""
        self._change("log2_")
        return self

    def log10_(self: Self) -> Self:
        """The logarithm to base 10."""
        self._change("log10_")
        return self

    def sin_(self: Self) -> Self:
        """The sine, of radians."""
        self._change("sin_")
        return self

    def cos_(self: Self) -> Self:
        """The cosine, of radians."""
        self._change("cos_")
        return self

    def tan_(self: Self) -> Self:
        """The tangent, of radians."""
        self._change("tan_")
        return self

    def asin_(self: Self) -> Self:
        """The inverse sine."""
        self._change("asin_")
        return self

    def acos_(self: Self) -> Self:
        """The inverse cosine."""
        self._change("acos_")
        return self

    def atan_(self: Self) -> Self:
        """The inverse tangent."""
        self._change("atan_")
        return self

    def sinh_(self: Self) -> Self:
        """The hyperbolic sine."""
        self._change("sinh_")
        return self

    def cosh_(self: Self) -> Self:
        """The hyperbolic cosine."""
        self._change("cosh_")
        return self

    def tanh_(self: Self) -> Self:
        """The hyperbolic tangent."""
        self._change("tanh_")
        return self

    def asinh_(self: Self) -> Self:
        """The inverse hyperbolic sine."""
        self._change("asinh_")
        return self

    def acosh_(self: Self) -> Self:
        """The inverse hyperbolic cosine."""
        self._change("acosh_")
        return self

    def atanh_(self: Self) -> Self:
        """The inverse hyperbolic tangent."""
        self._change("atanh_")
        return self

    def erf_(self: Self) -> Self:
        """The error function."""
        self._change("erf_")
        return self

    def erfc_(self: Self) -> Self:
        """1 − erf(input), accurate where that is small."""
        self._change("erfc_")
        return self

    def lgamma_(self: Self) -> Self:
        """The logarithm of the absolute value of the gamma function."""
        self._change("lgamma_")
        return self

    def sigmoid_(self: Self) -> Self:
        """1 ÷ (1 + exp(−input))."""
        self._change("sigmoid_")
        return self

    def relu_(self: Self) -> Self:
        """0 in place of negative elements."""
        self._change("relu_")
        return self

    def leaky_relu_(self: Self, negative_slope: float = 0.01) -> Self:
        """Negative elements times negative_slope, and the others as they are."""
        self._change("leaky_relu_", negative_slope=negative_slope)
        return self

    def elu_(self: Self, alpha: float = 1) -> Self:
        """alpha × expm1 of negative elements, and the others as they are."""
        self._change("elu_", alpha=alpha)
        return self

    def silu_(self: Self) -> Self:
        """input × sigmoid(input)."""
        self._change("silu_")
        return self

    def softplus_(self: Self, beta: float = 1, threshold: float = 20) -> Self:
        """log(1 + exp(beta × input)) ÷ beta; or input, where beta × input passes threshold."""
        self._change("softplus_", beta=beta, threshold=threshold)
        return self

    def gelu_(self: Self, approximate: Literal["none", "tanh"] = 'none') -> Self:
        """input × the normal distribution function of input."""
        self._change("gelu_", approximate=approximate)
        return self

    def floor_(self: Self) -> Self:
        """Rounds down."""
        self._change("floor_")
        return self

    def ceil_(self: Self) -> Self:
        """Rounds up."""
        self._change("ceil_")
        return self

    def trunc_(self: Self) -> Self:
        """Rounds toward zero."""
        self._change("trunc_")
        return self

    def round_(self: Self, decimals: int = 0) -> Self:
        """Rounds to the nearest, and halves to even."""
        self._change("round_", decimals=decimals)
        return self

    def logical_not_(self: Self) -> Self:
        """Whether each element is zero."""
        self._change("logical_not_")
        return self

    def bitwise_not_(self: Self) -> Self:
        """Flips every bit."""
        self._change("bitwise_not_")
        return self

    def fill_(self: Self, value: Operand) -> Self:
        """Sets every element to one value."""
        self._change("fill_", value=to.operand(value))
        return self

    def zero_(self: Self) -> Self:
        """Sets every element to zero."""
        self._change("zero_")
        return self

    def tril_(self: Self, diagonal: int = 0) -> Self:
        """Zeroes what is above a diagonal of the last two dims."""
        self._change("tril_", diagonal=diagonal)
        return self

    def triu_(self: Self, diagonal: int = 0) -> Self:
        """Zeroes what is below a diagonal of the last two dims."""
        self._change("triu_", diagonal=diagonal)
        return self

    def slice_put_(self: Self, slice: str, values: Operand) -> Self:
        """Replaces a part; a bound outside the tensor is an error."""
        self._change("slice_put_", slice=slice, values=to.operand(values))
        return self

    def addmm_(self: Self, mat1: Operand, mat2: Operand, beta: float = 1, alpha: float = 1) -> Self:
        """beta × input + alpha × the product of two matrices."""
        self._change("addmm_", mat1=to.operand(mat1), mat2=to.operand(mat2), beta=beta, alpha=alpha)
        return self


class StoredMethods(InPlaceMethods):
    def append_(self: Self, other: Operand) -> Self:
        """Grows a tensor along dim 0, at a cost that follows the rows added."""
        self._change("append_", other=to.operand(other))
        return self

    def rename(self, to: str) -> None:
        """Moves a stored tensor to another name, replacing any tensor there."""
        self._change("rename", to=to)

    def delete(self) -> None:
        """Removes a stored tensor."""
        self._change("delete")
