"""The ways through memory that the engines choose by size and layout."""

import numpy as np
import pytest

from tests.ops.compare import Near, assert_same, either_zero, precise
from tests.ops.data import (
    F16,
    F32,
    F64,
    FLOATS,
    I16,
    I64,
    U8,
    affordable,
    plain,
    tame,
    widen,
    wild,
)
from tests.ops.fleet import big

TURNED = affordable([(2, 17), (3, 5001), (5001, 3), (37, 67), (131, 67), (65, 4099), (1031, 517)])
UNCACHED_BYTES = 12_600_000


def on_turned(fleet, op, **params):
    """The op's results on a transposed view of `x`, from each server."""
    view = {"op": "transpose", "input": "x", "dim0": -2, "dim1": -1, "as": "view"}
    steps = [view, {"op": op, "input": "view", "as": "y"} | params]
    return [member.session.run(steps, ["y"])["y"] for member in fleet.members]


@pytest.mark.parametrize("shape", [*TURNED, (3, 70, 33)], ids=str)
@pytest.mark.parametrize("dtype", [U8, F16, F32, I64], ids=str)
def test_a_transposed_operand_gives_what_its_copy_does(fleet, rng, shape, dtype):
    x = wild(rng, shape, dtype)
    copy = np.swapaxes(x, -2, -1).copy()
    fleet.put(x=x, copy=copy, other=tame(rng, copy.shape, dtype))
    calls = [("clone", {}), ("sub", {"other": "other"}), ("lt", {"other": 1})]
    calls += [(op, {"dim": dim}) for op in ("sum", "amin", "argmax") for dim in (None, -1, -2)]
    for op, params in calls:
        want = fleet.agree(op, input="copy", **params)
        for got in on_turned(fleet, op, **params):
            assert_same(got, want)


@pytest.mark.parametrize("layers", [2, 3, 6, 7, 47, 48])
def test_a_few_layers_fold_as_they_do_behind_another_op(fleet, rng, layers):
    for dtype in (U8, I16, F16, F32, F64):
        x = wild(rng, (layers, 1025), dtype)
        fleet.put(x=x)
        for op in ("sum", "amax", "amin"):
            steps = [
                {"op": "maximum", "input": "x", "other": "x", "as": "same"},
                {"op": op, "input": "same", "dim": 0, "as": "y"},
            ]
            want = fleet.members[0].session.run(steps, ["y"])["y"]
            fleet.check(op, want, input="x", dim=0)
        fleet.check("amax", either_zero(widen(x).max(0).astype(dtype)), input="x", dim=0)


@big
@pytest.mark.parametrize("dtype", [I16, F32, I64], ids=str)
def test_inputs_beyond_the_cache_are_read_whole(fleet, rng, dtype):
    for columns in (7, 1237, 70_001):
        shape = (UNCACHED_BYTES // dtype.itemsize // columns + 1, columns)
        x, index = tame(rng, shape, dtype), rng.permutation(shape[0])
        x[rng.integers(shape[0]), rng.integers(columns)] = 100
        fleet.put(x=x)
        fleet.check("cat", np.concatenate([x, x]), tensors=["x", "x"])
        fleet.check("index_select", x[index], input="x", dim=0, index=index)
        for dim in (None, 0, 1):
            total = widen(x).sum(dim, F64)
            fleet.check("sum", total, input="x", dim=dim, dtype="float64")
            fleet.check("argmax", widen(x).argmax(dim), input="x", dim=dim)
            fleet.check("argmin", widen(x).argmin(dim), input="x", dim=dim)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_extremes_of_long_rows_see_every_nan_and_zero(fleet, rng, dtype):
    negative = -abs(plain(rng, (5, 3001), dtype)) - np.ones(1, dtype)
    negative[1, 2900] = -np.nan
    negative[2, [1500, 2900]] = np.nan
    negative[3, [700, 2900]] = -0.0, 0.0
    negative[4] = -np.inf
    for x, op in [(negative, "max"), (-negative, "min")]:
        places = getattr(np, f"arg{op}")(widen(x), 1)
        assert places[1:].tolist() == [2900, 1500, 700, 0]
        fleet.check(f"arg{op}", places, input=x, dim=1)
        fleet.check(f"a{op}", either_zero(x[range(5), places]), input=x, dim=1)


@pytest.mark.parametrize("length", affordable([5, 4099, 3_000_001]))
def test_a_variance_in_one_pass_loses_nothing_to_its_first_element(fleet, rng, length):
    for centre, first in [(1e4, 1e4), (1e4, 0), (0, 1e6), (1, -1e30)]:
        x = (centre + plain(rng, length, F64) / 64).astype(F32)
        x[0] = first
        fleet.check("std", Near(precise(x).std(ddof=1), F32, ulps=0.55), input=x)
    fleet.check("var", np.float32(0), input=np.full(length, 0.1, F32))
    fleet.check("var", np.float32(np.nan), input=np.array([1, np.inf, *x], F32))


def test_int32_division_by_one_number_is_exact(fleet, rng):
    powers = [2**bits + step for bits in range(1, 31) for step in (-1, 0, 1)]
    for divisor in [*powers[::4], 3, 7, 641, 2**31 - 1, -7, -(2**31), *rng.integers(2, 2**31, 8)]:
        multiples = rng.integers(-(2**31), 2**31, 300) // divisor * divisor
        near = [multiples + step for step in (-1, 0, 1)]
        wide = np.concatenate([*near, [-(2**31), 2**31 - 1, 0]]).clip(-(2**31), 2**31 - 1)
        operands = {"input": wide.astype(np.int32), "other": int(divisor)}
        fleet.check("remainder", (wide % divisor).astype(np.int32), **operands)
        fleet.check("fmod", np.fmod(wide, divisor).astype(np.int32), **operands)
        fleet.check("div", (wide // divisor).astype(np.int32), **operands, rounding_mode="floor")


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_fmod_is_exact_beside_whole_quotients(fleet, rng, dtype):
    b = plain(rng, 4096, dtype)
    for bits in (1, 10, 22, 23, 24, 28, 51, 52, 53):
        whole = b * rng.integers(2 ** (bits - 1), 2**bits, 4096).astype(dtype)
        for a in (whole, np.nextafter(whole, dtype.type(0)), np.nextafter(whole, 2 * whole)):
            fleet.check("fmod", np.fmod(a, b), input=a, other=b)
