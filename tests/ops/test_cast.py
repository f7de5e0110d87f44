"""Conversions between dtypes."""

import math

import numpy as np
import pytest

from tests.ops.compare import assert_same, round_to
from tests.ops.data import (
    ALL,
    BF16,
    F16,
    F32,
    F64,
    FLOATS,
    HALVES,
    I64,
    INTEGERS,
    LENGTHS,
    specials,
    widen,
    wild,
)
from tests.ops.refusal import refused
from tests.support.settings import SMALL_LIMIT


def saturated(values, dtype):
    info = np.iinfo(dtype)
    clipped = (
        0 if math.isnan(x) else int(min(max(x, info.min), info.max)) for x in values.tolist()
    )
    return np.fromiter(clipped, dtype, values.size)


def converted(input, dtype):
    if dtype in FLOATS:
        return round_to(widen(input), dtype)
    if dtype in INTEGERS and input.dtype in FLOATS:
        return saturated(widen(input), dtype)
    return widen(input).astype(dtype)


def check_cast(fleet, input, dtype):
    """In pieces that a slow device can take too."""
    for start in range(0, input.size, SMALL_LIMIT):
        piece = input[start : start + SMALL_LIMIT]
        fleet.check("cast", converted(piece, dtype), input=piece, dtype=dtype.name)


def every_value(dtype):
    return np.arange(2**16, dtype=np.uint16).view(dtype)


@pytest.mark.parametrize("source", ALL, ids=str)
def test_cast_between_every_pair(fleet, rng, source):
    powers = np.ldexp(1.0, np.arange(66))
    limits = np.concatenate([powers, powers - 1, powers + 1, powers - 0.5, np.nextafter(powers, 0)])
    edges = converted(np.concatenate([limits, -limits]), source)
    input = np.concatenate([specials(source), edges, wild(rng, 1500, source)])
    for target in ALL:
        check_cast(fleet, input, target)


@pytest.mark.parametrize("pair", [(F32, F16), (F16, F32), (F32, BF16), (BF16, F64)], ids=str)
def test_cast_at_every_length(fleet, rng, pair):
    input = wild(rng, LENGTHS[-1], pair[0])
    want = converted(input, pair[1])
    for length in LENGTHS:
        fleet.check("cast", want[:length], input=input[:length], dtype=pair[1].name)


@pytest.mark.parametrize("source", HALVES, ids=str)
def test_every_16_bit_float_converts_to_every_dtype(fleet, source):
    for target in ALL:
        check_cast(fleet, every_value(source), target)


@pytest.mark.parametrize("source", [F32, F64], ids=str)
@pytest.mark.parametrize("target", HALVES, ids=str)
def test_every_rounding_boundary_of_a_16_bit_float(fleet, source, target):
    """The expected values come from the neighbours themselves, not from another conversion."""
    positive = every_value(target)[: 2**15]
    values = positive[: np.isfinite(positive).sum() + 1]
    steps = values.astype(F64)
    steps[-1] = 2 * steps[-2] - steps[-3]  # where infinity would be, were it the next value
    middles = ((steps[:-1] + steps[1:]) / 2).astype(source)
    lower, upper = values[:-1], values[1:]
    even = np.where(np.arange(lower.size) % 2 == 0, lower, upper)
    for input, want in [
        (lower.astype(source), lower),
        (np.nextafter(middles, source.type(0)), lower),
        (middles, even),
        (np.nextafter(middles, source.type(np.inf)), upper),
    ]:
        for part in np.array_split(np.arange(input.size), 2):
            fleet.check("cast", want[part], input=input[part], dtype=target.name)
            fleet.check("cast", -want[part], input=-input[part], dtype=target.name)


def test_a_nan_with_only_low_payload_bits_stays_nan(fleet):
    nans = [
        np.array([0x7F800001, 0xFF800001, 0x7FFFFFFF], np.uint32).view(F32),
        np.array([0x7FF0000000000001, 0xFFFFFFFFFFFFFFFF], np.uint64).view(F64),
    ]
    for input in nans:
        for dtype in FLOATS:
            want = np.full(input.size * 16, np.nan, dtype)
            fleet.check("cast", want, input=np.tile(input, 16), dtype=dtype.name)


@pytest.mark.parametrize(("dtype", "bits"), [(BF16, 8), (F32, 24)], ids=str)
def test_a_64_bit_integer_rounds_once(fleet, dtype, bits):
    """Just above a tie, which a first rounding to float64 would hide."""
    input = np.array([2**60 + 2 ** (60 - bits) + 1], I64)
    want = np.array([2.0**60 + 2.0 ** (61 - bits)]).astype(dtype)
    fleet.check("cast", want, input=input, dtype=dtype.name)


def test_exact_cast_keeps_values_that_fit(session):
    for input, dtype in [([3.0, -128.0], "int8"), ([0, 255], "uint8"), ([0.1, np.inf], "float32")]:
        got = session.compute("cast", input=np.array(input), dtype=dtype, exact=True)
        assert_same(got, np.array(input).astype(dtype))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(2.5, "int32"), (np.nan, "int64"), (300, "uint8"), (-1, "uint64"), (2.0**63, "int64")],
)
def test_exact_cast_refuses_a_value_that_does_not_fit(session, value, dtype):
    input = np.zeros(4099, type(value))
    input[4097] = value
    assert "4097" in refused(session, "cast", input=input, dtype=dtype, exact=True)["detail"]
