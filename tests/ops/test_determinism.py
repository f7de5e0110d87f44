"""The same bits for any thread count, CPU level, load or layout, fused or not."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.data import F32, F64, affordable, plain
from tests.ops.fleet import big
from tests.support.client import Client, Session

SHAPES = affordable([(131, 67), (3, 4099), (4099, 3), (513, 1031), (70_001, 5), (5, 70_001)])
REDUCTIONS = ["sum", "mean", "var", "norm", "cumsum"]


def touchy(rng, shape):
    """Of so many magnitudes that any change in the order of a sum shows."""
    return np.ldexp(plain(rng, shape, F64), rng.integers(-6, 6, shape))


def test_the_fleet_has_every_level_and_several_thread_counts(client, fleet):
    if len(fleet.members) == 1:
        pytest.skip("another device than the CPU runs on one server")
    in_use = [m.session.client.request("GET", "/v1/info").json() for m in fleet.members]
    levels = client.request("GET", "/v1/info").json()["cpu_levels"]
    assert {info["cpu_level"] for info in in_use} == set(levels)
    assert len({info["threads"] for info in in_use}) > 1


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions_ignore_threads_level_and_layout(fleet, rng, shape):
    x = touchy(rng, shape)
    fleet.put(x=x, transposed=x.T)
    for op in REDUCTIONS:
        for dim in (0, 1):
            want = fleet.agree(op, input="x", dim=dim)
            view = {"op": "transpose", "input": "transposed", "dim0": 0, "dim1": 1, "as": "view"}
            steps = [view, {"op": op, "input": "view", "dim": dim, "as": "y"}]
            assert_same(fleet.members[0].session.run(steps, ["y"])["y"], want)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_fusion_changes_no_bit(fleet, rng, shape):
    a, b = touchy(rng, (2, *shape))
    fleet.put(a=a, b=b)
    for dim in (None, 0, 1):
        want = fleet.agree("sum", input=np.square(a - b), dim=dim)
        steps = [
            {"op": "sub", "input": "a", "other": "b", "as": "y"},
            {"op": "square", "input": "y", "as": "y"},
            {"op": "sum", "input": "y", "dim": dim, "as": "y"},
        ]
        for member in fleet.members:
            assert_same(member.session.run(steps, ["y"])["y"], want)


@big
@pytest.mark.parametrize("columns", [129, 777, 2048, 2049])
def test_columns_too_long_for_the_cache_have_the_sums_of_rows(fleet, rng, columns):
    x = touchy(rng, ((13 << 20) // 8 // columns + 3, columns))
    fleet.put(x=x, transposed=x.T)
    for op in ("sum", "var", "norm"):
        assert_same(fleet.agree(op, input="x", dim=0), fleet.agree(op, input="transposed", dim=1))


@big
@pytest.mark.parametrize("shape", [(700, 300), (1100, 513)], ids=str)
def test_a_matrix_times_its_own_transpose_is_as_times_a_copy(fleet, rng, shape):
    x = plain(rng, shape, F32)
    fleet.put(x=x, copy=x, wide=x.T, wide_copy=x.T)
    steps = [
        {"op": "t", "input": "x", "as": "view"},
        {"op": "matmul", "input": "view", "other": "x", "as": "own"},
        {"op": "matmul", "input": "view", "other": "copy", "as": "copied"},
        {"op": "linear", "input": "wide", "weight": "wide", "as": "own_rows"},
        {"op": "linear", "input": "wide", "weight": "wide_copy", "as": "copied_rows"},
    ]
    for member in fleet.members:
        got = member.session.run(steps, ["own", "copied", "own_rows", "copied_rows"])
        assert_same(got["own"], got["copied"])
        assert_same(got["own_rows"], got["copied_rows"])
        np.testing.assert_allclose(got["own"], x.T.astype(F64) @ x, rtol=1e-4, atol=1e-2)


@big
def test_blas_and_transcendentals_ignore_threads(fleet, rng):
    fleet.put(x=plain(rng, (773, 517), F32), y=plain(rng, (517, 389), F32))
    fleet.put(v=touchy(rng, 1_000_003), query=plain(rng, 517, F32))
    fleet.agree("matmul", input="x", other="y")
    fleet.agree("matmul", input="x", other="query")
    fleet.agree("dot", input="v", other="v")
    fleet.agree("cdist", input="x", other="x")
    fleet.agree("softmax", input="v", dim=0)
    fleet.agree("gelu", input="v")


@big
def test_load_changes_no_bit(fleet, rng):
    fleet.put(x=touchy(rng, (100_003, 5)), index=rng.integers(0, 7, 100_003), bins=np.zeros((7, 5)))
    calls = [(op, {"input": "x", "dim": 0}) for op in REDUCTIONS]
    calls += [("index_add", {"input": "bins", "dim": 0, "index": "index", "source": "x"})]
    calls += [("sum", {"input": "x"}), ("randperm", {"n": 100_003, "seed": 1})]
    wants = [fleet.agree(op, **params) for op, params in calls]
    busy = fleet.members[0].session

    def run_all(first):
        with closing(Client(busy.client.connection.port)) as client:
            for number in np.roll(range(len(calls)), first):
                op, params = calls[number]
                assert_same(Session(client, busy.name).compute(op, **params), wants[number])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_all, range(4)))
