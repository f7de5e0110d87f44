"""Replays the cases recorded from PyTorch: returned, stored with `out`, and in place."""

import json

import numpy as np
import pytest

from tests.ops import notation
from tests.ops.compare import Near, difference, either_zero, precise
from tests.ops.data import FLOATS, HALVES, computing_dtype, epsilon, kind
from tests.support.client import Refused

CASES = notation.load()
ALIASES = {
    "add_scaled": "add",
    "sub_scaled": "sub",
    "bitand": "bitwise_and",
    "bitor": "bitwise_or",
    "bitxor": "bitwise_xor",
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
    "constant": "full",
    "cat_array": "cat",
    "inverse": "inv",
}

# PyTorch's own rounding errors show in these ops. All others must match it bit for bit.
INEXACT = {
    *("rsqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tanh", "erf"),
    *("sigmoid", "gelu", "pow", "softmax", "log_softmax", "logsumexp", "layer_norm", "normalize"),
    *("mean", "var", "std", "norm", "dist", "renorm", "cdist", "quantile", "group_reduce"),
    *("embedding_bag", "linspace", "arange", "range"),
    *("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh", "acosh", "atanh", "erfc"),
    *("lgamma", "hypot", "logaddexp", "lerp", "silu", "softplus", "elu", "cosine_similarity"),
    *("avg_pool1d", "avg_pool2d", "adaptive_avg_pool2d", "interpolate", "batch_norm", "rms_norm"),
    *("group_norm", "scaled_dot_product_attention", "nanmean", "nanquantile", "histogram", "cov"),
    *("corrcoef", "solve", "solve_triangular", "inv", "det", "slogdet", "cholesky", "qr", "svd"),
    *("svdvals", "eigh", "eigvalsh", "eig", "eigvals", "lstsq", "pinv", "matrix_power"),
}
# The sign of a zero from these is an accident of PyTorch's loops.
EITHER_ZERO = {
    *("sum", "sumall", "cumsum", "trace", "relu", "clamp", "sign", "amin", "amax"),
    *("matmul", "dot", "outer", "addmm", "linear", "match", "mm", "mv", "bmm", "einsum"),
    *("tensordot", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv2"),
    *("xcorr2", "nansum"),
}


def expectation(op, want):
    if isinstance(want, dict):
        return {label: expectation(op, item) for label, item in want.items()}
    if want.dtype not in FLOATS:
        return want
    if op not in INEXACT:
        return either_zero(want) if op in EITHER_ZERO else want
    # The operands are of order 1, so that is the scale of any cancellation.
    scale = np.maximum(abs(precise(want)), 1)
    slack = 8 * epsilon(computing_dtype(want.dtype)) * scale
    return Near(precise(want), want.dtype, ulps=int(want.dtype in HALVES), slack=slack)


def is_refusal(want):
    return isinstance(want, int)


def refusal_fault(attempt):
    try:
        attempt()
    except Refused as refusal:
        return None if refusal.status == notation.REFUSED else f"{refusal}, expected 422"
    return "accepted, expected 422"


def returned(session, name, op, args, want):
    if is_refusal(want):
        return refusal_fault(lambda: session.compute(name, **args))
    return difference(session.compute(name, **args), expectation(op, want))


def stored(session, name, op, args, want):
    if is_refusal(want):
        return refusal_fault(lambda: session.store(name, **args, out="result"))
    if isinstance(want, dict):
        session.store(name, **args, out=list(want))
        return difference({label: session.get(label) for label in want}, expectation(op, want))
    session.store(name, **args, out="result")
    return difference(session.get("result"), expectation(op, want))


def in_place(session, name, op, args, want):
    """The result takes the input's dtype, if it has the input's shape and no higher kind."""
    before, args = args["input"], args | {"input": "target"}
    session.put(target=before)
    if is_refusal(want) or want.shape != before.shape or kind(want.dtype) > kind(before.dtype):
        fault = refusal_fault(lambda: session.store(f"{name}_", **args))
        return fault or difference(session.get("target"), before)
    session.store(f"{name}_", **args)
    return difference(session.get("target"), expectation(op, want.astype(before.dtype)))


def replay(session, table, name, op):
    __tracebackhide__ = True
    faults = []
    for place, case in CASES[op]:
        args, want = notation.decode(case["args"]), notation.decode(case["want"])
        forms = [returned, stored]
        if table[op]["in_place"] and isinstance(args["input"], np.ndarray):
            forms.append(in_place)
        for form in forms:
            try:
                fault = form(session, name, op, args, want)
            except Refused as refusal:
                fault = str(refusal)
            if fault:
                faults.append(f"{place}, {form.__name__}: {fault}\n    {json.dumps(case)}")
                break
    if faults:
        summary = f"{len(faults)} of {len(CASES[op])} cases of {name} fail"
        pytest.fail("\n".join([summary, *faults[:12]]), pytrace=False)


@pytest.mark.parametrize("op", CASES)
def test_op_agrees_with_pytorch(session, table, op):
    replay(session, table, op, op)


@pytest.mark.parametrize("alias", ALIASES)
def test_classic_name_agrees_with_pytorch(session, table, alias):
    replay(session, table, alias, ALIASES[alias])
