"""Runs a request's arguments through PyTorch."""

import numpy as np
import torch
from torch.nn import functional

from tests.ops.data import BF16

# The parameters that hold values, which adopt a dtype when they have none, and those that do not.
VALUES = {
    *("input", "other", "source", "values", "mat1", "mat2", "weight", "bias", "sorted_sequence"),
    *("key", "value", "running_mean", "running_var"),
}
POSITIONS = {"index", "mask", "condition", "offsets", "q", "weights"}
NO_SCALAR_OTHER = {"minimum", "maximum", "logical_and", "logical_or", "logical_xor", "dist"}


def _total(function):
    def total(input):
        exact = torch.uint64 if input.dtype == torch.uint64 else torch.int64
        return function(input, dtype=torch.float64 if input.is_floating_point() else exact)

    return total


def _key(indices):
    return tuple(slice(None) if entry is None else torch.as_tensor(entry) for entry in indices)


def _index_put(input, indices, values, accumulate=False):
    entries = [None if entry is None else torch.as_tensor(entry) for entry in indices]
    return torch.ops.aten.index_put(input, entries, values, accumulate)


def _match(input, other, gain=1):
    rows, columns = input.reshape(len(input), 1, -1), other.reshape(1, len(other), -1)
    return gain * (rows - columns).square().sum(-1)


def _slice(input, slice):
    def entry(text):
        bounds = [int(bound) if bound else None for bound in text.split(":")]
        return bounds[0] if len(bounds) == 1 else np.s_[bounds[0] : bounds[1] : [*bounds, None][2]]

    return input[tuple(... if text == "..." else entry(text) for text in slice.split(","))]


def _group_reduce(input, index, size, reduce, q=None, correction=1):
    def variance(rows):
        freedom = ((~rows.isnan()).sum(0) - correction).clamp(min=0)
        return (rows - rows.nanmean(0)).square().nansum(0) / freedom

    function = {
        "count": lambda rows: (~rows.isnan()).sum(0),
        "sum": lambda rows: rows.nansum(0),
        "mean": lambda rows: rows.nanmean(0),
        "min": lambda rows: rows.nanquantile(0.0, 0),
        "max": lambda rows: rows.nanquantile(1.0, 0),
        "quantile": lambda rows: rows.nanquantile(torch.as_tensor(q).to(rows.dtype), 0),
        "var": variance,
        "std": lambda rows: variance(rows).sqrt(),
    }[reduce]
    # A row of NaN changes no answer, and spares PyTorch an empty group.
    padding = torch.full_like(input[:1], torch.nan)
    groups = [function(torch.cat([input[index == g], padding])) for g in range(size)]
    return torch.stack(groups, dim=0 if q is None else torch.as_tensor(q).ndim)


def _lookup(input, other, missing=None):
    if input.ndim != 1:
        raise ValueError("not a vector")
    ids = input.tolist()
    wanted = other.flatten().tolist()
    places = [missing if missing is not None and id not in ids else ids.index(id) for id in wanted]
    return torch.tensor(places, dtype=torch.int64).reshape(other.shape)


def _xcorr2(input, other, mode="valid"):
    padding = [size - 1 if mode == "full" else 0 for size in other.shape[-2:]]
    if other.ndim == 2:
        return functional.conv2d(input[None], other[None, None], padding=padding)[0]
    weight, groups = (other[:, None], len(other)) if other.ndim == 3 else (other, 1)
    return functional.conv2d(input, weight, padding=padding, groups=groups)


def _in_parts(function):
    """Complex results, with their parts in a last dim."""

    def parts(input):
        result = function(input)
        if torch.is_tensor(result):
            return torch.view_as_real(result)
        return {label: torch.view_as_real(item) for label, item in _labelled(result).items()}

    return parts


def _labelled(results):
    return dict(zip(results.__match_args__, results, strict=True))


def _unique(input):
    results = torch.unique(input, return_inverse=True, return_counts=True)
    return dict(zip(("values", "inverse", "counts"), results, strict=True))


def _renamed(function, *names):
    """Passes these arguments by position, since PyTorch has other names for some of them."""
    return lambda **args: function(*[args.pop(name) for name in names], **args)


def _sequence(function):
    return lambda end, start=0, step=1, **rest: function(start, end, step, **rest)


LINALG = [
    *("inv", "det", "slogdet", "cholesky", "qr", "svd", "svdvals", "eigh", "eigvalsh", "pinv"),
    *("matrix_rank", "matrix_power"),
]
LINALG_OF_TWO = ["solve", "solve_triangular", "lstsq", "cross"]
FUNCTIONAL = [
    *("gelu", "silu", "softplus", "leaky_relu", "elu", "batch_norm", "group_norm", "one_hot"),
    *("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d", "adaptive_avg_pool2d", "pad"),
    "interpolate",
]
# The ops that are not `torch.<op>(**args)`.
FUNCTIONS = {
    **{op: _renamed(getattr(torch.linalg, op), "input") for op in LINALG},
    **{op: _renamed(getattr(torch.linalg, op), "input", "other") for op in LINALG_OF_TWO},
    **{op: _renamed(getattr(functional, op), "input") for op in FUNCTIONAL},
    **{
        op: _renamed(getattr(torch, op), "input", "other")
        for op in ("mm", "mv", "bmm", "tensordot")
    },
    "conv2": lambda input, other, **rest: _xcorr2(input, other.flip(-2, -1), **rest),
    "cosine_similarity": _renamed(functional.cosine_similarity, "input", "other"),
    "eig": _in_parts(torch.linalg.eig),
    "eigvals": _in_parts(torch.linalg.eigvals),
    "einsum": _renamed(torch.einsum, "equation", "tensors"),
    "lerp": _renamed(torch.lerp, "input", "other", "weight"),
    "lookup": _lookup,
    "repeat": lambda input, repeats: input.repeat(repeats),
    "repeat_interleave": lambda input, repeats, **rest: input.repeat_interleave(
        torch.tensor(repeats), **rest
    ),
    "rms_norm": lambda input, **rest: functional.rms_norm(input, input.shape[-1:], **rest),
    "scaled_dot_product_attention": _renamed(functional.scaled_dot_product_attention, "input"),
    "scatter_reduce": _renamed(torch.scatter_reduce, "input", "dim", "index", "source"),
    "take_along_dim": _renamed(torch.take_along_dim, "input", "index"),
    "unfold": _renamed(torch.Tensor.unfold, "input", "dim", "size", "step"),
    "xcorr2": _xcorr2,
    "argsort": lambda input, **rest: torch.argsort(input, **{"stable": True} | rest),
    "arange": _sequence(torch.arange),
    "cast": lambda input, dtype: input.to(dtype),
    "cdist": lambda input, other, p=2: torch.cdist(input, other, p),
    "diag1d": torch.diag_embed,
    "dot": _renamed(torch.dot, "input", "other"),
    "embedding_bag": lambda input, index, **rest: functional.embedding_bag(index, input, **rest),
    "expand": lambda input, shape: input.expand(shape),
    "fill": lambda input, value: input.clone().fill_(value),
    "full": _renamed(torch.full, "shape", "value"),
    "full_like": _renamed(torch.full_like, "input", "value"),
    "group_reduce": _group_reduce,
    "index": lambda input, indices: input[_key(indices)],
    "index_put": _index_put,
    "isin": _renamed(torch.isin, "input", "other"),
    "layer_norm": lambda input, **rest: functional.layer_norm(input, input.shape[-1:], **rest),
    "linear": functional.linear,
    "match": _match,
    "maxall": torch.max,
    "medianall": torch.median,
    "minall": torch.min,
    "norm": lambda input, p=2, **rest: torch.norm(input, p, **rest),
    "normalize": lambda input, dim=-1, **rest: functional.normalize(input, dim=dim, **rest),
    "ones": _renamed(torch.ones, "shape"),
    "outer": _renamed(torch.outer, "input", "other"),
    "pow": _renamed(torch.pow, "input", "other"),
    "prodall": _total(torch.prod),
    "range": _sequence(torch.range),
    "scatter": _renamed(torch.scatter, "input", "dim", "index", "source"),
    "scatter_add": _renamed(torch.scatter_add, "input", "dim", "index", "source"),
    "slice": _slice,
    "sort": lambda input, **rest: torch.sort(input, **{"stable": True} | rest),
    "sumall": _total(torch.sum),
    "unique": _unique,
    "zero": lambda input: input.clone().zero_(),
    "zeros": _renamed(torch.zeros, "shape"),
}


def _from_numpy(value):
    if isinstance(value, list):
        return [_from_numpy(item) for item in value]
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype == BF16:
        return torch.from_numpy(np.array(value, np.float32)).bfloat16()
    return torch.from_numpy(np.array(value))


def to_numpy(result):
    if isinstance(result, dict):
        return {name: to_numpy(item) for name, item in result.items()}
    if result.dtype == torch.bfloat16:
        return result.float().numpy().astype(BF16)
    return result.numpy()


def _adopt(untyped, typed):
    """An untyped tensor takes the dtype that a Python scalar of its kind would."""
    alone = torch.tensor(untyped)
    if not typed:
        return alone
    return torch.tensor(untyped, dtype=torch.result_type(typed[0], alone.new_ones(()).item()))


def to_torch(op, args):
    args = {name: _from_numpy(value) for name, value in args.items()}
    typed = [v for name, v in args.items() if name in VALUES and isinstance(v, torch.Tensor)]
    for name, value in args.items():
        takes_scalar = (name == "other" and op not in NO_SCALAR_OTHER) or name == "value"
        takes_scalar |= op in ("scatter", "lerp")
        if name == "dtype":
            args[name] = getattr(torch, value)
        elif name in POSITIONS and isinstance(value, list):
            args[name] = torch.tensor(value)
        elif name in VALUES and isinstance(value, list if takes_scalar else list | int | float):
            args[name] = _adopt(value, typed)
    return args


def run(op, args):
    """A tensor, a dict of tensors, or what PyTorch raised. A TypeError is the case's own fault."""
    try:
        result = (FUNCTIONS.get(op) or getattr(torch, op))(**args)
    except (RuntimeError, IndexError, ValueError, AssertionError) as error:
        return error
    if isinstance(result, tuple):
        return _labelled(result)
    return result if isinstance(result, dict) else torch.as_tensor(result)
