"""Every elementwise float op, at the edges of each dtype, against exact arithmetic."""

import math
import operator
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from tests.ops.compare import assert_same, round_to
from tests.ops.data import F32, F64, FLOATS, HALVES, I32, I64, U64, computing_dtype, epsilon, widen
from tests.ops.exact import (
    LIBRARY,
    PRECISELY,
    check,
    close_to,
    hard_values,
    limits,
    long_doubles,
    stated_ulps,
)
from tests.ops.refusal import refused
from tests.support.settings import ON_CPU

POWER = 1 if ON_CPU else 4
FAST_LIBRARY = 4 if ON_CPU else 5
INF, NAN = math.inf, math.nan
HALF_PI, LOG_2 = np.arccos(np.longdouble(0)), np.log(np.longdouble(2))
each_float = pytest.mark.parametrize("dtype", FLOATS, ids=str)


def floats(array):
    return widen(array).astype(float).ravel().tolist()


def is_special(x):
    return x == 0 or not math.isfinite(x)


def real(function):
    """NaN where mpmath would go on into the complex numbers."""
    return lambda *x: NAN if isinstance(y := function(*x), mpmath.mpc) else y


def whole(function):
    return lambda x: math.copysign(function(Fraction(float(x))), x)


def sigmoid(x):
    return 1 / (1 + mpmath.exp(-x))


def clamped(x, most):
    return max(-most, min(x, most))


def normal_distribution(x):
    return mpmath.ncdf(clamped(x, 100))


def log_gamma(x):
    return INF if x < 0 and mpmath.isint(x) else mpmath.loggamma(x).real


def softplus(x):
    return x if x > 20 else mpmath.log1p(mpmath.exp(clamped(x, 2000)))


# Each op's definition; its limits at -inf, -0, 0 and inf; and its bound in ulps.
UNARY = {
    "abs": (abs, [INF, 0.0, 0.0, INF], 0),
    "neg": (operator.neg, [INF, 0.0, -0.0, -INF], 0),
    "sign": (mpmath.sign, [-1.0, 0.0, 0.0, 1.0], 0),
    "relu": (lambda x: max(x, 0), [0.0, -0.0, 0.0, INF], 0),
    "floor": (whole(math.floor), [-INF, -0.0, 0.0, INF], 0),
    "ceil": (whole(math.ceil), [-INF, -0.0, 0.0, INF], 0),
    "trunc": (whole(math.trunc), [-INF, -0.0, 0.0, INF], 0),
    "round": (whole(round), [-INF, -0.0, 0.0, INF], 0),
    "square": (lambda x: x * x, [INF, 0.0, 0.0, INF], 0.5),
    "reciprocal": (lambda x: 1 / x, [-0.0, -INF, INF, 0.0], 0.5),
    "sqrt": (real(mpmath.sqrt), [NAN, -0.0, 0.0, INF], 0.5),
    "rsqrt": (real(lambda x: 1 / mpmath.sqrt(x)), [NAN, -INF, INF, 0.0], 1.5),
    "exp": (mpmath.exp, [0.0, 1.0, 1.0, INF], LIBRARY),
    "expm1": (mpmath.expm1, [-1.0, -0.0, 0.0, INF], LIBRARY),
    "log": (real(mpmath.log), [NAN, -INF, -INF, INF], LIBRARY),
    "log1p": (real(mpmath.log1p), [NAN, -0.0, 0.0, INF], LIBRARY),
    "log2": (real(lambda x: mpmath.log(x, 2)), [NAN, -INF, -INF, INF], LIBRARY),
    "log10": (real(mpmath.log10), [NAN, -INF, -INF, INF], LIBRARY),
    "sin": (mpmath.sin, [NAN, -0.0, 0.0, NAN], LIBRARY),
    "cos": (mpmath.cos, [NAN, 1.0, 1.0, NAN], LIBRARY),
    "tanh": (mpmath.tanh, [-1.0, -0.0, 0.0, 1.0], LIBRARY),
    "erf": (lambda x: mpmath.erf(clamped(x, 50)), [-1.0, -0.0, 0.0, 1.0], LIBRARY),
    "sigmoid": (sigmoid, [0.0, 0.5, 0.5, 1.0], 2 + LIBRARY),
    "gelu": (lambda x: x * normal_distribution(x), [-0.0, -0.0, 0.0, INF], 6),
    "tan": (mpmath.tan, [NAN, -0.0, 0.0, NAN], FAST_LIBRARY),
    "asin": (real(mpmath.asin), [NAN, -0.0, 0.0, NAN], FAST_LIBRARY),
    "acos": (real(mpmath.acos), [NAN, HALF_PI, HALF_PI, NAN], FAST_LIBRARY),
    "atan": (mpmath.atan, [-HALF_PI, -0.0, 0.0, HALF_PI], FAST_LIBRARY),
    "sinh": (lambda x: mpmath.sinh(clamped(x, 2000)), [-INF, -0.0, 0.0, INF], FAST_LIBRARY),
    "cosh": (lambda x: mpmath.cosh(clamped(x, 2000)), [INF, 1.0, 1.0, INF], FAST_LIBRARY),
    "asinh": (mpmath.asinh, [-INF, -0.0, 0.0, INF], FAST_LIBRARY),
    "acosh": (real(mpmath.acosh), [NAN, NAN, NAN, INF], FAST_LIBRARY),
    "atanh": (real(mpmath.atanh), [NAN, -0.0, 0.0, NAN], FAST_LIBRARY),
    "erfc": (lambda x: mpmath.erfc(clamped(x, 50)), [2.0, 1.0, 1.0, 0.0], FAST_LIBRARY),
    "lgamma": (log_gamma, [INF] * 4, 1 if ON_CPU else 6),
    "silu": (lambda x: x * sigmoid(clamped(x, 2000)), [-0.0, -0.0, 0.0, INF], 3 + LIBRARY),
    "softplus": (softplus, [0.0, LOG_2, LOG_2, INF], 1 + 2 * LIBRARY),
    "leaky_relu": (lambda x: x if x > 0 else x / 100, [-INF, -0.0, 0.0, INF], 1.5),
    "elu": (lambda x: x if x > 0 else mpmath.expm1(x), [-1.0, -0.0, 0.0, INF], LIBRARY),
}


def unary_reference(function, at_limits, values, at_nan=NAN):
    def one(x):
        if math.isnan(x):
            return at_nan
        if is_special(x):
            return at_limits[{-INF: 0, INF: 3}.get(x, 2 - np.signbit(x))]
        return function(mpmath.mpf(x))

    with PRECISELY:
        return long_doubles([one(x) for x in floats(values)])


def with_tails(rng, dtype):
    """Also arguments whose exponentials are subnormal, or nearly infinite."""
    tiny, normal, top = limits(computing_dtype(dtype))
    tails = np.concatenate([rng.uniform(math.log(tiny), math.log(normal), 6), [-math.log(top)]])
    steep = [*rng.uniform(-8, 0, 12), *-np.sqrt(-2 * tails), *-np.cbrt(-14 * tails)]
    return np.concatenate([hard_values(rng, dtype, 4), tails, -tails, steep]).astype(dtype)


@each_float
@pytest.mark.parametrize("op", UNARY)
def test_unary_ops(session, rng, op, dtype):
    function, at_limits, ulps = UNARY[op]
    ulps = stated_ulps(op, dtype, ulps)
    x = with_tails(rng, dtype)
    exact = unary_reference(function, at_limits, x, 0.0 if op == "sign" else NAN)
    slack = {
        # Where Φ(x) or sigmoid(x) is subnormal, x multiplies its rounding.
        "gelu": 20 * limits(F64)[0],
        "silu": 750 * limits(computing_dtype(dtype))[0],
        # Terms cancel near its zeros.
        "lgamma": 8 * epsilon(computing_dtype(dtype)) * (widen(x) < 0),
    }.get(op, 0)
    check(session, op, close_to(exact, dtype, ulps, slack), signed_zeros=True, input=x)


@each_float
def test_gelu_by_tanh(session, rng, dtype):
    def inner(x):
        return mpmath.sqrt(8 / mpmath.pi) * (x + mpmath.mpf("0.044715") * x**3)

    x = with_tails(rng, dtype)
    exact = unary_reference(lambda x: x * sigmoid(inner(x)), UNARY["gelu"][1], x)
    # The exponential magnifies the rounding of its float64 argument, and x that of a subnormal.
    magnified = np.clip(-unary_reference(inner, [0.0] * 4, x, 0.0), 0, 800).astype(float)
    ulps = 3 + LIBRARY + 4 * magnified * (dtype == F64)
    want = close_to(exact, dtype, ulps, 22 * limits(F64)[0])
    check(session, "gelu", want, signed_zeros=True, input=x, approximate="tanh")


@each_float
def test_classifying_and_replacing(session, rng, dtype):
    x = hard_values(rng, dtype)
    for op in ("isnan", "isinf", "isfinite", "logical_not"):
        check(session, op, getattr(np, op)(widen(x)), input=x)
    top = limits(dtype)[2]
    check(
        session,
        "nan_to_num",
        np.nan_to_num(widen(x), posinf=top, neginf=-top).astype(dtype),
        input=x,
    )


@each_float
def test_rounding_to_decimals(session, rng, dtype):
    halfway = (rng.integers(-(10**5), 10**5, 40) + 0.5) / 10.0 ** rng.integers(0, 7, 40)
    x = np.concatenate([hard_values(rng, dtype), [1075, 0.15, 2.675, 250], halfway]).astype(dtype)
    top = limits(dtype)[2]

    def rounded(x, decimals):
        if is_special(x):
            return x
        exact = round(Fraction(x), max(-400, min(decimals, 400)))
        return math.copysign(float(max(-top, min(exact, top))), x)

    near = [1, 2, 3, 4, 6, 10, 11, 15, 22]
    far = [23, 38, 45, 308, 309, 323, 324, 2**24 + 1, 2**53 + 1, 2**63 - 1]
    for decimals in [sign * size for size in near + far for sign in (1, -1)]:
        exact = [rounded(value, decimals) for value in floats(x)]
        want = close_to(exact, dtype, 0.5 if abs(decimals) in near else 2)
        check(session, "round", want, signed_zeros=True, input=x, decimals=decimals)


def truncated_rest(a, b):
    return math.copysign(abs(a) % abs(b), -1 if a < 0 else 1)


def power(a, b):
    a, b = mpmath.mpf(a), mpmath.mpf(b)
    if a < 0 and not mpmath.isint(b):
        return NAN
    size = mpmath.exp(max(-3000, min(b * mpmath.log(abs(a)), 3000)))
    return -size if a < 0 and int(b) % 2 else size


def shifted(a, b):
    return mpmath.mpf(a) * mpmath.power(2, max(-4000, min(b, 4000)))


def of_fractions(function):
    def exactly(a, b):
        result = function(Fraction(a), Fraction(b))
        return (
            result
            if isinstance(result, float)
            else mpmath.mpf(result.numerator) / result.denominator
        )

    return exactly


# Each op's definition; NumPy's function, for C's rules on special values; and its bound in ulps.
BINARY = {
    "add": (of_fractions(operator.add), np.add, 0.5),
    "sub": (of_fractions(operator.sub), np.subtract, 0.5),
    "mul": (of_fractions(operator.mul), np.multiply, 0.5),
    "div": (of_fractions(operator.truediv), np.divide, 0.5),
    "fmod": (of_fractions(truncated_rest), np.fmod, 0),
    "remainder": (of_fractions(lambda a, b: a % b or math.copysign(0, b)), np.remainder, 0.5),
    "pow": (power, np.power, POWER),
    "atan2": (mpmath.atan2, np.arctan2, FAST_LIBRARY),
    "hypot": (mpmath.hypot, np.hypot, FAST_LIBRARY),
    "bitwise_left_shift": (shifted, lambda a, b: a * np.exp2(np.clip(b, -4000, 4000)), 2),
    "bitwise_right_shift": (
        lambda a, b: shifted(a, -b),
        lambda a, b: a * np.exp2(np.clip(-b, -4000, 4000)),
        2,
    ),
}


def binary_reference(function, by_numpy, left, right):
    def one(a, b):
        special = is_special(a) or is_special(b)
        return by_numpy(np.longdouble(a), np.longdouble(b)) if special else function(a, b)

    with PRECISELY:
        return long_doubles([[one(a, b) for b in right] for a in left])


@each_float
@pytest.mark.parametrize("op", BINARY)
def test_binary_ops_with_tensors_and_with_scalars(session, rng, op, dtype):
    function, by_numpy, ulps = BINARY[op]
    x, y = hard_values(rng, dtype, 1), hard_values(rng, dtype, 1)
    exact = binary_reference(function, by_numpy, floats(x), floats(y))
    check(session, op, close_to(exact, dtype, ulps), signed_zeros=True, input=x[:, None], other=y)
    for column, scalar in enumerate(floats(y)):  # which may have forms of their own
        want = close_to(exact[:, column], dtype, 2 if op == "pow" and ON_CPU else ulps)
        check(session, op, want, signed_zeros=True, input=x, other=scalar)


@each_float
def test_rounded_division(session, rng, dtype):
    """The quotient is rounded first, as in PyTorch, and an infinite one has no floor."""
    x, y = hard_values(rng, dtype, 1)[:, None], hard_values(rng, dtype, 1)
    a, b = widen(x), widen(y)
    check(session, "div", np.trunc(a / b).astype(dtype), input=x, other=y, rounding_mode="trunc")
    floor = of_fractions(lambda a, b: Fraction(a // b))
    exact = binary_reference(floor, np.floor_divide, floats(x), floats(y))
    check(session, "div", close_to(exact, dtype, 2), input=x, other=y, rounding_mode="floor")
    check(session, "floor_divide", close_to(exact, dtype, 2), input=x, other=y)


@each_float
def test_logaddexp(session, rng, dtype):
    def definition(a, b):
        return max(a, b) + mpmath.log1p(mpmath.exp(-min(abs(mpmath.mpf(a) - b), 2000)))

    x, y = hard_values(rng, dtype, 1), hard_values(rng, dtype, 1)
    exact = binary_reference(definition, np.logaddexp, floats(x), floats(y))
    # The larger operand may cancel the logarithm, which is at most log 2.
    want = close_to(exact, dtype, 1, 2 * LIBRARY * epsilon(computing_dtype(dtype)))
    check(session, "logaddexp", want, input=x[:, None], other=y)


@each_float
def test_lerp_has_exact_ends_and_no_overflow(session, rng, dtype):
    x = hard_values(rng, dtype, 1)
    x = x[np.isfinite(widen(x))]
    b = widen(x).astype(np.longdouble)
    a, computed = b[:, None], computing_dtype(dtype)
    for weight in (0, 0.25, 0.5, 0.875, 1):
        slack = 2 * epsilon(computed) * (abs(a) + abs(b)) + 2 * limits(computed)[0]
        want = close_to((1 - weight) * a + weight * b, dtype, 0.5, slack * (0 < weight < 1))
        check(session, "lerp", want, input=x[:, None], other=x, weight=weight)


@pytest.mark.parametrize("dtype", [*HALVES, F32], ids=str)
@pytest.mark.parametrize("op", ["add", "mul", "div", "fmod"])
def test_a_scalar_beyond_float32_is_not_made_zero_or_infinite(session, rng, op, dtype):
    function, by_numpy, ulps = BINARY[op]
    x = hard_values(rng, dtype)
    for scalar in (1e60, -1e-60, 3e-45):
        exact = binary_reference(function, by_numpy, floats(x), [scalar])[:, 0]
        check(session, op, close_to(exact, dtype, ulps + 0.5), input=x, other=scalar)


@each_float
def test_comparisons_and_choices(session, rng, dtype):
    x, y = hard_values(rng, dtype, 1)[:, None], hard_values(rng, dtype, 1)
    a, b = widen(x), widen(y)
    for op in ("eq", "ne", "lt", "le", "gt", "ge"):
        check(session, op, getattr(operator, op)(a, b), input=x, other=y)
    for op in ("logical_and", "logical_or", "logical_xor"):
        check(session, op, getattr(np, op)(a, b), input=x, other=y)
    near = np.isclose(a.astype(np.longdouble), b.astype(np.longdouble), rtol=0.3, atol=0)
    is_normal = ~(abs(b) < 8 * limits(computing_dtype(dtype))[1])
    check(session, "isclose", near[:, is_normal], input=x, other=y[is_normal], rtol=0.3, atol=0)
    for op, bound in [("minimum", "max"), ("maximum", "min")]:
        want = close_to(getattr(np, op)(a, b), dtype, 0)
        check(session, op, want, input=x, other=y)
        check(session, "clamp", want, input=x, **{bound: y})
    check(session, "isin", (a == b).any(1, keepdims=True), input=x, other=y)
    check(
        session,
        "searchsorted",
        np.searchsorted(np.sort(b), a),
        sorted_sequence=np.sort(b).astype(dtype),
        input=x,
    )
    edges = np.sort(b)[:-1]
    want = np.searchsorted(edges, a)
    check(session, "bucketize", want, input=x, boundaries=edges.astype(dtype))
    assert not session.compute("equal", input=y, other=y)
    assert session.compute("equal", input=y[1:], other=y[1:])


@each_float
def test_a_scalar_is_compared_as_the_dtype_holds_it(session, rng, dtype):
    for scalar in [0.3, 2048.5, 2**24 + 1, 1e-8, *rng.uniform(0, 9, 3).tolist()]:
        held = round_to(np.float64(scalar), dtype)
        x = np.array([-1, held, INF]).astype(dtype)
        a, b = widen(x), widen(held)
        for other in (scalar, [scalar], np.float64(scalar)):
            for op in ("eq", "ne", "lt", "le", "gt", "ge"):
                check(session, op, getattr(operator, op)(a, b), input=x, other=other)
            check(session, "eq", a == b, input=other, other=x)
            check(session, "isin", a == b, input=x, other=other)
            assert session.compute("isin", input=other, other=x).all()
        for side in ("left", "right"):
            found = np.searchsorted(a, b, side)
            check(session, "searchsorted", found, sorted_sequence=x, input=scalar, side=side)
            found = np.searchsorted(b[None], a, side)
            check(session, "searchsorted", found, sorted_sequence=[scalar], input=x, side=side)
        assert session.compute("equal", input=x[1:2], other=[scalar])


@each_float
def test_scalar_exponents_with_forms_of_their_own(session, rng, dtype):
    tiny, normal, top = limits(dtype)
    edges = [size**exponent for size in (4 * tiny, normal, top / 2) for exponent in (-0.5, 1 / 3)]
    x = np.concatenate([hard_values(rng, dtype), edges]).astype(dtype)
    for exponent in (0, 1, 2, 3, -1, -2, 0.5, -0.5):
        exact = binary_reference(power, np.power, floats(x), [exponent])[:, 0]
        check(session, "pow", close_to(exact, dtype, 2), signed_zeros=True, input=x, other=exponent)


@each_float
def test_integer_exponents_are_exact(session, rng, dtype):
    eps = float(np.spacing(computing_dtype(dtype).type(1)))
    x = np.array([-1, 1, -1 - eps, 1 - eps / 2, 1 + eps, -2, -0.5, -0.0, -INF, NAN]).astype(dtype)

    def exact(exponents):
        def one(a, n):
            return np.power(a, math.copysign(2 - n % 2, n)) if is_special(a) else power(a, n)

        with PRECISELY:
            return close_to([[one(a, n) for n in exponents] for a in floats(x)], dtype, 3 * POWER)

    sizes = [2**bits + step for bits in (8, 11, 24, 28, 53, 61, 63) for step in (-1, 0, 1)]
    for held_in in (I32, I64, U64):
        info = np.iinfo(held_in)
        exponents = [n for size in sizes for n in (size, -size) if info.min <= n <= info.max]
        other = np.array(exponents, held_in)
        check(session, "pow", exact(exponents), signed_zeros=True, input=x[:, None], other=other)
    for n in [*sizes, *(-size for size in sizes[:-1])]:
        check(session, "pow", exact([n]), signed_zeros=True, input=x[:, None], other=n)
    assert "'.'" in refused(session, "pow", input=x, other=2**64 + 1)["detail"]


@each_float
def test_integer_shift_counts_are_exact(session, dtype):
    x = np.array([limits(dtype)[0], limits(dtype)[2], 0], dtype)[:, None]
    counts = np.array([n for size in (37, 257, 2049, 2**24 + 1, 2**63 - 1) for n in (size, -size)])
    want = round_to(
        np.ldexp(x.astype(float).astype(np.longdouble), counts.clip(-4000, 4000)), dtype
    )
    assert_same(session.compute("bitwise_left_shift", input=x, other=counts), want)
    assert_same(session.compute("bitwise_right_shift", input=x, other=-counts), want)


@each_float
def test_casts_round_once_or_saturate(session, rng, dtype):
    x = hard_values(rng, dtype)
    for to in FLOATS:
        check(session, "cast", round_to(widen(x), to), input=x, dtype=to.name)
    for to in (I32, I64, U64):
        info = np.iinfo(to)
        want = [0 if math.isnan(a) else int(max(info.min, min(a, info.max))) for a in floats(x)]
        check(session, "cast", np.array(want, to), input=x, dtype=to.name)
