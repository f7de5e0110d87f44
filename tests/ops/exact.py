"""Floats at the edges of their dtypes, and results held against exact arithmetic."""

import math

import ml_dtypes
import mpmath
import numpy as np

from tests.ops.compare import Near, describe, difference, round_to
from tests.ops.data import F32, FLOATS, HALVES, epsilon, widen
from tests.support.settings import ON_CPU

# SLEEF's functions are within 1 ulp. CUDA documents 2 for its own.
LIBRARY = 1 if ON_CPU else 2


def stated_ulps(op, dtype, usual):
    """Four functions have a wider bound in float32, which 16-bit floats are computed in."""
    return 2 if op in ("sin", "cos", "tanh", "erf") and dtype.itemsize < 8 else usual


# Enough for sums of any float64s, and for their products, to be exact.
EXACTLY = mpmath.workprec(4400)
# For functions of single numbers, where the float64 range costs no digits.
PRECISELY = mpmath.workprec(120)


def limits(dtype):
    """The smallest subnormal, the smallest normal and the largest finite value."""
    info = ml_dtypes.finfo(dtype)
    return float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)


def magnitudes(dtype):
    """The sizes at which something, or its square, leaves the range or runs out of digits."""
    tiny, normal, top = limits(dtype)
    return [4 * tiny, normal, math.sqrt(normal) / 4, 1, 1 / epsilon(dtype), math.sqrt(top) * 4, top]


def around(rng, size, shape, dtype):
    """Finite values of either sign, a little below `size`."""
    return (size * rng.uniform(0.3, 1, shape) * rng.choice([-1, 1], shape)).astype(dtype)


def hard_values(rng, dtype, count=2):
    """Both zeros, both infinities, NaN, the dtype's limits, and `count` of each magnitude."""
    fixed = [0.0, math.inf, 1, 0.5, 2, 3, *limits(dtype)]
    fixed = np.array([math.nan, *fixed, *(-value for value in fixed)]).astype(dtype)
    return np.concatenate([fixed, *(around(rng, s, count, dtype) for s in magnitudes(dtype))])


def hard_rows(rng, dtype, length):
    """Finite rows: of each magnitude, of mixed ones, constant, and far from 0."""
    sizes = magnitudes(dtype)
    rows = [around(rng, size, length, dtype) for size in sizes]
    rows += [around(rng, rng.choice(sizes, length), length, dtype) for _ in range(4)]
    rows += [np.full(length, size, dtype) for size in (0, sizes[0], sizes[-1])]
    rows.append((1 / epsilon(dtype) + rng.integers(0, 4, length)).astype(dtype))
    return np.stack(rows)


def numbers(array):
    """An array of mpmath's numbers, on which NumPy's operators are as exact as mpmath is."""
    return np.vectorize(mpmath.mpf, otypes=[object])(np.asarray(array).astype(float))


def _long_double(number):
    if isinstance(number, float | np.floating) or not mpmath.isfinite(number):
        return np.longdouble(number if isinstance(number, np.floating) else float(number))
    mantissa, exponent = mpmath.frexp(number)
    head = float(mantissa)
    whole = np.longdouble(head) + np.longdouble(float(mantissa - head))
    return np.ldexp(whole, max(-5000, min(int(exponent), 5000)))


def long_doubles(values):
    """Those numbers in a type that is wider than any dtype, in both range and digits."""
    return np.vectorize(_long_double, otypes=[np.longdouble])(np.asarray(values, object))


def close_to(exact, dtype, ulps=0.5, slack=0):
    """`ulps` are of the dtype that is computed in. A 16-bit result is rounded once more."""
    if dtype in HALVES:
        ulps = 0.5 + ulps * epsilon(F32) / epsilon(dtype)
    # The reference itself is rounded, to 11 more bits than float64 has.
    return Near(long_doubles(exact), dtype, ulps + 2.0**-10, long_doubles(slack))


def check(session, op, want, /, signed_zeros=False, **params):
    __tracebackhide__ = True
    got = session.compute(op, **params)
    got = got["values"] if isinstance(got, dict) else got
    fault = difference(got, want)
    if not fault and signed_zeros and got.dtype in FLOATS:
        rounded = widen(round_to(want.exact, got.dtype))
        wrong = (rounded == 0) & (widen(got) == 0) & (np.signbit(widen(got)) != np.signbit(rounded))
        fault = wrong.any() and f"the zero at {np.argwhere(wrong)[0].tolist()} has the wrong sign"
    assert not fault, f"{op}({describe(params)}): {fault}"
