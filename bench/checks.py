"""Whether two implementations gave the same result."""

import numpy as np

from bench.service import Array


def agree(ours: Array, theirs: Array, tolerance: float) -> bool:
    if np.array_equal(ours, theirs):
        return True
    if ours.shape != theirs.shape or ours.dtype.kind != "f":
        return False
    # A sum that cancels to nearly zero still carries the error of a typical one.
    typical = np.abs(theirs).mean(dtype=np.float64)
    return bool(np.allclose(ours, theirs, rtol=tolerance, atol=tolerance * typical))


def mostly_the_same(ours: Array, theirs: Array) -> bool:
    """Whether each query found the same rows. A near tie for its last place may change one."""
    if ours.shape != theirs.shape or ours.ndim == 0:
        return np.array_equal(ours, theirs)
    missed = (theirs[..., :, None] != ours[..., None, :]).all(-1)
    return bool(missed.sum(-1).max() <= 1)
