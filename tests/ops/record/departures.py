"""Where tensord's answer is not PyTorch's.

A rule returns tensord's answer, still computed by PyTorch, or None where it does not apply. The
other departures (ties, negative indices, broadcast sources, scalars out of range, saturating casts,
float shifts) are kept out of the recorded operands; the tests against NumPy cover them.
"""

import re

import torch

from tests.ops.compare import difference
from tests.ops.notation import REFUSED
from tests.ops.record.oracle import VALUES, run, to_numpy, to_torch

HALVES = (torch.float16, torch.bfloat16)
DECOMPOSITIONS = {
    *("solve", "solve_triangular", "inv", "det", "slogdet", "cholesky", "qr", "svd", "svdvals"),
    *("eigh", "eigvalsh", "eig", "eigvals", "lstsq", "pinv", "matrix_rank"),
}
FLOAT_ONLY = DECOMPOSITIONS | {
    *("silu", "softplus", "leaky_relu", "elu", "hypot", "logaddexp", "lerp", "cosine_similarity"),
    *("nanmean", "nanquantile", "histogram", "cov", "corrcoef", "avg_pool1d", "avg_pool2d"),
    *("adaptive_avg_pool2d", "batch_norm", "group_norm", "rms_norm"),
    "scaled_dot_product_attention",
    *("mean", "var", "std", "norm", "dist", "renorm", "quantile", "normalize", "layer_norm"),
    *("softmax", "log_softmax", "gelu", "cdist"),
}
ARITHMETIC = FLOAT_ONLY | {
    *("add", "sub", "mul", "div", "fmod", "remainder", "pow", "rsqrt", "round", "match"),
    *("sum", "prod", "cumsum", "logsumexp", "trace", "embedding_bag", "group_reduce"),
    *("matmul", "dot", "addmm", "linear", "cross", "floor_divide", "interpolate", "cumprod"),
    *("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv2"),
    *("scatter_reduce", "index_reduce"),
}
NO_KERNEL = re.compile(
    r"not implemented for '?(Bool|Half|BFloat16|UInt\d+)|Promotion for uint16|"
    r"(does not|doesn't) support bool|[Bb]ool\w* (inputs|tensors?) (are |is )?not supported|"
    r"not implemented for bool|Unsupported input type encountered for isin"
)


class LeftOut(Exception):
    """PyTorch cannot judge this case."""


def _dtypes(args):
    return [v.dtype for name, v in args.items() if name in VALUES and torch.is_tensor(v)]


def _converted(args, sources, target):
    return {
        name: v.to(target) if name in VALUES and torch.is_tensor(v) and v.dtype in sources else v
        for name, v in args.items()
    }


def integers_as_float64(op, args, native):
    dtypes = _dtypes(args)
    if op not in FLOAT_ONLY or not isinstance(native, Exception) or "dtype" in args:
        return None
    if torch.bool in dtypes:
        raise LeftOut("bools in a float op")
    if any(dtype.is_floating_point for dtype in dtypes):
        return None
    return run(op, _converted(args, dtypes, torch.float64))


def _narrowed(result, dtype):
    return result.to(dtype) if result.is_floating_point() else result


def halves_compute_in_float32(op, args, native):
    halves = [dtype for dtype in _dtypes(args) if dtype in HALVES]
    if op not in ARITHMETIC or not halves or "dtype" in args:
        return None
    dtype = halves[0] if isinstance(native, Exception) else native.dtype
    wide = run(op, _converted(args, HALVES, torch.float32))
    if isinstance(wide, dict):
        return {label: _narrowed(item, dtype) for label, item in wide.items()}
    return wide if isinstance(wide, Exception) else _narrowed(wide, dtype)


def matmul_promotes(op, args, native):
    dtypes = _dtypes(args)
    if op != "matmul" or dtypes[0] == dtypes[1]:
        return None
    return run(op, _converted(args, dtypes, torch.promote_types(*dtypes)))


def remainder_has_the_divisors_sign(op, args, native):
    if op != "remainder" or isinstance(native, Exception) or not native.is_floating_point():
        return None
    return native.copysign(torch.as_tensor(args["other"]).to(native.dtype))


def negative_zero_is_below_zero(op, args, native):
    if op not in ("minimum", "maximum") or isinstance(native, Exception):
        return None
    if not native.is_floating_point():
        return None
    a, b = args["input"].to(native.dtype), args["other"].to(native.dtype)
    return torch.where(a == b, torch.where(a.signbit() == (op == "minimum"), a, b), native)


def empty_integer_median_is_refused(op, args, native):
    if op in ("median", "medianall") and "dim" not in args:
        input = args["input"]
        if input.numel() == 0 and not input.is_floating_point():
            return ValueError("no median")
    return None


def uint64_totals_stay_unsigned(op, args, native):
    if (
        op not in ("sum", "prod", "cumsum", "cumprod")
        or "dtype" in args
        or isinstance(native, Exception)
    ):
        return None
    return native.to(torch.uint64) if _dtypes(args) == [torch.uint64] else None


def _leading(vectors):
    """The phase of each row's first largest element, as a column."""
    if vectors.numel() == 0:
        return vectors.new_ones((*vectors.shape[:-1], 1))
    sizes = vectors.abs()
    is_largest = sizes >= 0.999 * sizes.amax(-1, keepdim=True)
    return vectors.gather(-1, is_largest.int().argmax(-1, keepdim=True)).sgn()


def with_stated_signs(op, result):
    """PyTorch leaves these signs to LAPACK."""
    if op == "svd":
        signs = _leading(result["Vh"])
        return result | {"U": result["U"] * signs.mT, "Vh": result["Vh"] * signs}
    if op == "qr":
        signs = torch.ones_like(result["R"].sum(-1, keepdim=True))
        diagonal = result["R"].diagonal(dim1=-2, dim2=-1)
        signs[..., : diagonal.shape[-1], 0] = diagonal.sgn()
        q = result["Q"] * signs.mT if result["Q"].ndim > 1 else result["Q"]
        return {"Q": q, "R": result["R"] * signs}
    vectors = result["eigenvectors"]
    if op == "eigh":
        return result | {"eigenvectors": vectors * _leading(vectors.mT).mT}
    columns = torch.view_as_complex(vectors.double().contiguous())
    turned = torch.view_as_real(columns / _leading(columns.mT).mT)
    return result | {"eigenvectors": turned.to(vectors.dtype)}


RULES = [
    uint64_totals_stay_unsigned,
    integers_as_float64,
    matmul_promotes,
    remainder_has_the_divisors_sign,
    negative_zero_is_below_zero,
    empty_integer_median_is_refused,
    halves_compute_in_float32,
]


def _answer(op, outcome):
    if isinstance(outcome, Exception):
        return REFUSED
    return to_numpy(
        with_stated_signs(op, outcome) if op in ("svd", "qr", "eigh", "eig") else outcome
    )


def _agree(a, b):
    if isinstance(a, Exception) or isinstance(b, Exception):
        return isinstance(a, Exception) and isinstance(b, Exception)
    return difference(to_numpy(a), to_numpy(b)) is None


def expected(op, args):
    """The answer, and the name of the rule that changed it or None."""
    args = to_torch(op, args)
    native = run(op, args)
    for rule in RULES:
        ruled = rule(op, args, native)
        if ruled is not None:
            if not _agree(ruled, native):
                return _answer(op, ruled), rule.__name__
            break
    if isinstance(native, Exception) and NO_KERNEL.search(str(native)):
        raise LeftOut("no kernel for the dtype")
    return _answer(op, native), None
