"""Helpers for writing cases."""

import math

import numpy as np

from tests.ops.data import BOOL, F32, FLOATS

NAN, INF = math.nan, math.inf


def case(op, /, **args):
    return op, args


def tensor(values, dtype=F32):
    return np.array(values).astype(dtype)


def distinct(rng, shape, dtype):
    """No ties, since PyTorch leaves open which of them most selections report."""
    ranks = rng.permutation(math.prod(shape)).reshape(shape)
    if dtype in FLOATS:
        return np.asarray((ranks - 3) / 4).astype(dtype)
    return np.asarray(ranks % 2 if dtype == BOOL else ranks - 3 * (dtype.kind == "i"), dtype)
