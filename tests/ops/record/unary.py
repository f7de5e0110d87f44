"""Unary elementwise ops."""

import itertools

from tests.ops.data import ALL, F32, F64, FLOATS, I8, I64, specials, tame
from tests.ops.record.operands import INF, NAN, case, tensor

EXACT = [
    *("abs", "neg", "sign", "square", "relu", "floor", "ceil", "round", "trunc", "nan_to_num"),
    *("isnan", "isinf", "isfinite", "logical_not", "bitwise_not"),
]
SMOOTH = [
    *("sqrt", "rsqrt", "reciprocal", "exp", "expm1", "log", "log1p", "log2", "log10"),
    *("sin", "cos", "tanh", "sigmoid", "erf", "gelu"),
    *("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "erfc", "lgamma"),
    *("silu", "softplus", "leaky_relu", "elu"),
]


def dtypes(rng):
    for op, dtype in itertools.product(EXACT + SMOOTH, ALL):
        yield case(op, input=tame(rng, 4, dtype))


def shapes(rng):
    for op in EXACT + SMOOTH:
        for input in (tame(rng, (), F32), tame(rng, (2, 0), I8), 2, [[0.5], [-3]]):
            yield case(op, input=input)


def special_values(rng):
    for op, dtype in itertools.product(EXACT, [*FLOATS, I8, I64]):
        yield case(op, input=specials(dtype))
    for op, dtype in itertools.product(SMOOTH, FLOATS):
        # PyTorch's gelu of an infinity depends on the dtype and the length. Its silu(-inf) is NaN.
        infinities = [] if op in ("gelu", "silu") else [INF, -INF]
        yield case(op, input=tensor([NAN, 0.0, -0.0, 1, -1, 1000, -1000, *infinities], dtype))


def options(rng):
    for dtype in FLOATS:
        yield case("gelu", input=tame(rng, 6, dtype), approximate="tanh")
        yield case("softplus", input=tame(rng, 6, dtype), beta=2, threshold=3)
        yield case("leaky_relu", input=tame(rng, 6, dtype), negative_slope=-1.5)
        yield case("elu", input=tame(rng, 6, dtype), alpha=0.3)
        yield case("nan_to_num", input=tensor([NAN, INF, -INF, 1], dtype), nan=2, posinf=3.5)
        yield case("nan_to_num", input=tensor([NAN, INF, -INF, 1], dtype), neginf=-4)
    yield case("gelu", input=tensor([1]), approximate="cubic")
    for decimals, dtype in itertools.product((0, 2, -1), (F32, F64)):
        yield case("round", input=tensor([1.234, -25, 0.125, 1234.5678], dtype), decimals=decimals)


GENERATORS = [dtypes, shapes, special_values, options]
