"""Functions that are not exactly rounded, within stated ulps of a wider reference."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.ops.compare import Near, assert_same, precise, summation_error
from tests.ops.data import (
    F32,
    F64,
    FLOATS,
    HALVES,
    INTEGERS,
    LENGTHS,
    boundary_cases,
    computing_dtype,
    epsilon,
    plain,
    specials,
    tame,
)
from tests.ops.exact import LIBRARY, stated_ulps
from tests.support.settings import ON_CPU


def erf(x):
    """By a series of positive terms, since NumPy has no erf and Python's is only a double."""
    near = np.clip(x, -6.5, 6.5)
    term = total = near
    for n in range(1, 130):
        term = term * 2 * near * near / (2 * n + 1)
        total = total + term
    root_pi = np.sqrt(np.arccos(x.dtype.type(-1)))
    return np.where(abs(x) > 6.5, np.sign(x), 2 / root_pi * np.exp(-near * near) * total)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    """Below -1, where 1 + erf cancels, by the continued fraction for the normal tail."""
    z = np.clip(-x, 1, 100)
    fraction = z
    for n in range(700, 0, -1):
        fraction = z + n / fraction
    tail = np.exp(-z * z / 2) / np.sqrt(2 * np.arccos(x.dtype.type(-1))) / fraction
    return np.where(x < -1, -z * tail, x / 2 * (1 + erf(x / np.sqrt(x.dtype.type(2)))))


# Each op's reference, and its bound in ulps for float32 and float64.
FUNCTIONS = {
    "exp": (np.exp, LIBRARY),
    "expm1": (np.expm1, LIBRARY),
    "log": (np.log, LIBRARY),
    "log1p": (np.log1p, LIBRARY),
    "log2": (np.log2, LIBRARY),
    "log10": (np.log10, LIBRARY),
    "sin": (np.sin, LIBRARY),
    "cos": (np.cos, LIBRARY),
    "tanh": (np.tanh, LIBRARY),
    "erf": (erf, LIBRARY),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1.5),
    "sigmoid": (sigmoid, 2 + LIBRARY),
    "gelu": (gelu, 1 + LIBRARY),
}


def within(exact, dtype, ulps, slack=0.0):
    """A 16-bit result is a float32 one, rounded once more."""
    if dtype in HALVES:
        ulps = 0.5 + ulps * epsilon(F32) / epsilon(dtype)
    return Near(exact, dtype, ulps, slack)


def tiniest_normal(dtype):
    return float(ml_dtypes.finfo(computing_dtype(dtype)).smallest_normal)


def expectation(op, x, dtype):
    reference, ulps = FUNCTIONS[op]
    if (
        op == "gelu" and dtype == F64
    ):  # from the C library's erfc, which x multiplies when subnormal
        return within(reference(x), dtype, 6, 20 * float(np.finfo(F64).smallest_subnormal))
    return within(reference(x), dtype, stated_ulps(op, dtype, ulps))


def arguments(rng, dtype):
    """All 16-bit floats; for wider ones, every magnitude and the places where libraries slip."""
    if dtype in HALVES:
        return np.arange(2**16, dtype=np.uint16).view(dtype).reshape(4, -1)
    count, overflow = 2500, math.log(np.finfo(dtype).max)
    parts = [
        specials(dtype),
        plain(rng, count, np.dtype(f"u{dtype.itemsize}")).view(dtype),
        rng.uniform(-6, 6, 2 * count),
        rng.uniform(-1.06 * overflow, 1.01 * overflow, count),
        rng.choice([-1, 0, 1], count) + rng.standard_normal(count) * rng.uniform(0, 1, count) ** 9,
        rng.integers(-(10**5), 10**5, count) * (np.pi / 2),
        rng.integers(-(10**7), 10**7, count) * (np.pi / 4),
        rng.uniform(-16, 8, count),
        np.array([4.71248579, 19663.2285]),  # the float32 sine and cosine are weakest at a peak
    ]
    return np.concatenate([part.astype(dtype) for part in parts])[None]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("op", FUNCTIONS)
def test_within_stated_ulps(fleet, rng, op, dtype):
    for input in arguments(rng, dtype):
        fleet.check(op, expectation(op, precise(input), dtype), input=input)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_integers_compute_in_float64(fleet, rng, op):
    for dtype in INTEGERS:
        input = tame(rng, 37, dtype)
        fleet.check(op, expectation(op, input.astype(np.longdouble), F64), input=input)


@pytest.mark.parametrize("op", ["expm1", "log1p", "sin", "tanh", "erf"])
def test_odd_functions_keep_the_sign_of_zero(fleet, op):
    for dtype in FLOATS:
        zeros = np.array([0.0, -0.0] * 20, dtype)
        fleet.check(op, zeros, input=zeros)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_an_element_has_the_same_bits_at_any_position_and_length(fleet, rng, op):
    for index, member in enumerate(fleet.members):
        inputs = {dtype: abs(plain(rng, 1021, dtype)) for dtype in (F32, F64, HALVES[index % 2])}
        wants = {dtype: member.session.compute(op, input=x) for dtype, x in inputs.items()}
        for length, dtype in boundary_cases(rng, list(inputs), LENGTHS[index % 2 :: 2]):
            got = member.session.compute(op, input=np.resize(inputs[dtype], length))
            assert_same(got, np.resize(wants[dtype], length))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_pow_within_stated_ulps(fleet, rng, dtype):
    edges, ulps = specials(dtype), 1 if ON_CPU else 4
    bases = np.exp(rng.uniform(-8, 8, 6000)).astype(dtype)
    for input, other in [
        (edges[:, None], edges),
        (bases, rng.uniform(-12, 12, bases.size).astype(dtype)),
        (-bases, rng.integers(-12, 13, bases.size).astype(dtype)),
        ((1 + rng.uniform(-0.01, 0.01, 6000)).astype(dtype), bases),
    ]:
        want = within(np.power(precise(input), precise(other)), dtype, ulps)
        fleet.check("pow", want, input=input, other=other)
    # A small scalar exponent may become a product, a quotient or a root.
    for exponent in (2, 3, -1, -2, 0.5, -0.5, 1.75):
        want = within(np.power(precise(bases), exponent), dtype, max(ulps, 2))
        fleet.check("pow", want, input=bases, other=exponent)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_softmax_family_within_stated_ulps(fleet, rng, dtype):
    """Rounding x - max moves its exp by up to |x - max| ulps, whatever the library does."""
    rounding = epsilon(computing_dtype(dtype))
    shapes = [(1,), (7,), (4099,), (33, 65), (1025, 3), (3, 1025), (5, 17, 9)]
    for shape, (offset, spread) in zip(shapes * 2, [(0, 1), (1000, 8)] * 7, strict=True):
        input = (offset + spread * rng.standard_normal(shape)).astype(dtype)
        for dim in range(-len(shape), 0):
            x = precise(input)
            top = x.max(dim, keepdims=True)
            log_total = np.log(np.exp(x - top).sum(dim, keepdims=True))
            logs = x - top - log_total
            summing = summation_error(shape[dim])
            slack = summing * np.exp(logs) + tiniest_normal(dtype)
            want = within(np.exp(logs), dtype, 3 + LIBRARY + (top - x), slack)
            fleet.check("softmax", want, input=input, dim=dim)
            want = within(logs, dtype, 1 + LIBRARY, summing + 2 * rounding)
            fleet.check("log_softmax", want, input=input, dim=dim)
            want = within(top + log_total, dtype, 1, summing + rounding * (2 + LIBRARY * log_total))
            fleet.check("logsumexp", want, input=input, dim=dim, keepdim=True)
