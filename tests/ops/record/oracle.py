"""Runs a request's arguments through PyTorch."""

import numpy as np
import torch
from torch.nn import functional

from tests.ops.data import BF16

# The parameters that hold values, which adopt a dtype when they have none, and those that do not.
VALUES = {"input", "other", "source", "values", "mat1", "mat2", "weight", "bias", "sorted_sequence"}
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


def _group_reduce(input, index, size, reduce, q=None):
    function = {
        "count": lambda rows: (~rows.isnan()).sum(0),
        "sum": lambda rows: rows.nansum(0),
        "mean": lambda rows: rows.nanmean(0),
        "min": lambda rows: rows.nanquantile(0.0, 0),
        "max": lambda rows: rows.nanquantile(1.0, 0),
        "quantile": lambda rows: rows.nanquantile(q, 0),
    }[reduce]
    # A row of NaN changes no answer, and spares PyTorch an empty group.
    padding = torch.full_like(input[:1], torch.nan)
    return torch.stack([function(torch.cat([input[index == g], padding])) for g in range(size)])


def _unique(input):
    results = torch.unique(input, return_inverse=True, return_counts=True)
    return dict(zip(("values", "inverse", "counts"), results, strict=True))


def _renamed(function, *names):
    """Passes these arguments by position, since PyTorch has other names for some of them."""
    return lambda **args: function(*[args.pop(name) for name in names], **args)


def _sequence(function):
    return lambda end, start=0, step=1, **rest: function(start, end, step, **rest)


# The ops that are not `torch.<op>(**args)`.
FUNCTIONS = {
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
    "gelu": functional.gelu,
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
        takes_scalar = (name == "other" and op not in NO_SCALAR_OTHER) or op == "scatter"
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
    except (RuntimeError, IndexError, ValueError) as error:
        return error
    if isinstance(result, tuple):
        return {"values": result.values, "indices": result.indices}
    return result if isinstance(result, dict) else torch.as_tensor(result)
