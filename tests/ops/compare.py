"""Expected results, and how a result is held against them."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from tests.ops.data import BF16, F16, F32, F64, FLOATS, HALVES, epsilon, widen


def round_to(values, dtype):
    """Rounds once, to nearest even. `astype` rounds twice on its way to a 16-bit float."""
    values = np.asarray(values)
    if dtype not in HALVES or values.dtype in (F16, BF16, F32):
        return values.astype(dtype)
    if values.dtype.kind != "f":
        values = values.astype(np.longdouble)
    # Rounding to odd keeps the evidence that the second rounding needs.
    near = values.astype(F32)
    towards_zero = np.where(abs(near) > abs(values), np.nextafter(near, np.float32(0)), near)
    return np.asarray(towards_zero.view(np.uint32) | (near != values)).view(F32).astype(dtype)


def precise(array):
    """The array in a type with more bits than any result made from it."""
    return array.astype(F64 if array.dtype in (*HALVES, F32) else np.longdouble)


def ulp(values, dtype):
    """The gap between neighbouring values of `dtype` at each of `values`."""
    info = ml_dtypes.finfo(dtype)
    _, exponent = np.frexp(np.clip(abs(values), float(info.smallest_normal), float(info.max)))
    return np.ldexp(np.ones_like(values), exponent - 1 - info.nmant)


@dataclass
class Near:
    """Within `ulps` of `dtype`, plus `slack`, of `exact`. A zero may have either sign."""

    exact: np.ndarray
    dtype: np.dtype
    ulps: float | np.ndarray = 0.5
    slack: float | np.ndarray = 0.0

    def __post_init__(self):
        self.exact = np.asarray(self.exact)
        self.shape = self.exact.shape
        self.rounded = round_to(self.exact, self.dtype)

    def misses(self, got):
        missed = np.asarray(widen(got) != widen(self.rounded))
        if missed.any():
            exact, found = self.exact[missed], precise(got[missed])
            ulps, slack = (np.broadcast_to(b, self.shape)[missed] for b in (self.ulps, self.slack))
            close = abs(found - exact) <= ulps * ulp(exact, self.dtype) + slack
            missed[missed] = ~(close & np.isfinite(exact) | np.isnan(found) & np.isnan(exact))
        return missed


def summation_error(count):
    """What float64 loses in adding `count` terms, relative to the sum of their sizes."""
    return (4 + math.sqrt(count)) * epsilon(F64)


def rounded_once(exact, dtype, count, scale):
    """Half an ulp, plus what float64 loses over `count` terms whose sizes add up to `scale`."""
    return Near(exact, dtype, slack=summation_error(count) * abs(scale))


def either_zero(array):
    """Exactly these values, where the contract leaves the sign of a zero open."""
    array = np.asarray(array)
    return Near(widen(array), array.dtype, ulps=0) if array.dtype in FLOATS else array


def _different_bits(got, want):
    bits = f"u{got.itemsize}"
    different = got.view(bits) != want.view(bits)
    if got.dtype in FLOATS and different.any():
        return different & ~(np.isnan(got) & np.isnan(want))
    return different


def difference(got, want):
    """What is wrong with `got`, or None. Arrays must have the same bits, NaNs' apart."""
    if isinstance(want, dict) != isinstance(got, dict):
        return f"got {describe(got)}, expected {describe(want)}"
    if isinstance(want, dict):
        if set(got) != set(want):
            return f"got the results {sorted(got)}, expected {sorted(want)}"
        faults = [(name, difference(got[name], want[name])) for name in want]
        return "; ".join(f"{name}: {fault}" for name, fault in faults if fault) or None
    want = want if isinstance(want, Near) else np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"got {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    wrong = want.misses(got) if isinstance(want, Near) else _different_bits(got, want)
    if not wrong.any():
        return None
    at = tuple(int(i) for i in np.unravel_index(np.argmax(wrong), got.shape))
    expected = want.exact[at] if isinstance(want, Near) else want[at].item()
    return (
        f"{wrong.sum()} of {got.size} {got.dtype} elements differ; "
        f"at {list(at)} got {got[at].item()!r}, expected {expected!r}"
    )


def assert_same(got, want):
    __tracebackhide__ = True
    fault = difference(got, want)
    assert fault is None, fault


def describe(value):
    """Parameters or results in one line, with the elements of small arrays."""
    if isinstance(value, dict):
        return ", ".join(f"{name}={describe(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(describe, value[:12]))}]"
    if isinstance(value, np.ndarray | np.generic):
        elements = f" {value.tolist()}" if value.size <= 12 else ""
        return f"{value.dtype}{list(value.shape)}{elements}"
    return repr(value)
