"""Work that would take minutes stops at its deadline, and has changed nothing."""

import time

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.support.settings import SMALL

# Far more than any of these should take, and far less than the work that is asked for.
PATIENCE = 5


def assert_stops(session, route, body):
    before = session.snapshot()["x"].tobytes()
    began = time.monotonic()
    reply = session.client.request("POST", f"{session.path}/{route}?timeout=0.5", body)
    assert time.monotonic() - began < PATIENCE
    problem(reply, 504, "deadline_exceeded")
    assert session.get("x").tobytes() == before


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "int32"])
def test_one_index_many_times_over(session, dtype):
    session.call("zeros", shape=[1, 10**6], dtype=dtype, out="x")
    session.call("zeros", shape=[2 * 10**6], dtype="int64", out="index")
    assert_stops(session, "ops/index_add_", {"input": "x", "dim": 0, "index": "index", "source": 1})


def test_a_long_chain_in_place(session):
    """It fuses into one map, which would otherwise write over the tensor and so be unstoppable."""
    session.call("full", shape=[4 * 10**6], value=1.7e308, out="x")
    steps = [{"op": "fmod", "input": "x", "other": 3e-308, "as": "t"}]
    steps += [{"op": "fmod", "input": "x", "other": "t", "as": "t"}] * 20
    steps += [{"op": "add_", "input": "x", "other": "t"}]
    assert_stops(session, "run", {"steps": steps})


@pytest.mark.parametrize("dtype", ["int16", "float32", "uint64"])
def test_a_selection_from_a_row_that_takes_no_memory(session, dtype):
    session.call("ones", shape=[1], dtype=dtype, out="x")
    steps = [{"op": "expand", "input": "x", "shape": [2**50], "as": "row"}]
    steps += [{"op": "topk", "input": "row", "k": 2, "as": ["values", "indices"]}]
    assert_stops(session, "run", {"steps": steps, "return": "values"})


def test_a_huge_quotient_is_no_long_work(session):
    session.call("full", shape=[2 * 10**6], value=1.7e308, out="x")
    body = {"input": "x", "other": 3e-308, "out": "x"}
    session.client.request("POST", f"{session.path}/ops/fmod?timeout=3", body).ok()
    assert (session.get("x") == np.fmod(1.7e308, 3e-308)).all()


@pytest.mark.parametrize("op", ["inv", "qr", "svd", "eigh", "eig"])
@pytest.mark.parametrize("shape", [[4000, 4000], [1500, 100, 100]], ids=["large", "batch"])
@pytest.mark.skipif(SMALL, reason="TEST_SMALL leaves out big tensors")
def test_lapack(session, op, shape):
    session.call("rand", shape=shape, seed=1, out="a")
    began = time.monotonic()
    body = {"input": "a"}
    reply = session.client.request("POST", f"{session.path}/ops/{op}?timeout=0.03", body)
    assert time.monotonic() - began < 1
    problem(reply, 504, "deadline_exceeded")
    assert session.compute("det", input=[[2.0]]) == 2


def test_a_convolution(session):
    session.call("ones", shape=[1, 1, 2 * 10**6], dtype="float32", out="x")
    body = {"input": "x", "weight": "x", "padding": 10**6, "out": "x"}
    assert_stops(session, "ops/conv1d", body)


@pytest.mark.skipif(SMALL, reason="TEST_SMALL leaves out big tensors")
def test_lapacks_search_for_a_permutation(session):
    session.call("ones", shape=[3999], out="x")
    steps = [
        {"op": "diag", "input": "x", "diagonal": -1, "as": "a"},
        {"op": "eigvals", "input": "a", "out": "x"},
    ]
    assert_stops(session, "run", {"steps": steps})


def test_planning(session):
    session.call("ones", shape=[3, 3], out="x")
    step = {"op": "einsum", "equation": ",".join(["ab"] * 64), "tensors": ["x"] * 64, "out": "y"}
    assert_stops(session, "run", {"steps": [step] * 1000})
