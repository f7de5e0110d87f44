"""A launch cannot be stopped, so each must be short, whatever the shapes and the values."""

import numpy as np
import pytest

from tests.cuda.support import count, emulated, traced
from tests.ops.compare import assert_same
from tests.programs.support import post, step
from tests.support.settings import SMALL


def run_with_timeout(session, steps, seconds):
    path = f"{session.path}/run?timeout={seconds}"
    return session.client.request("POST", path, {"steps": steps})


def test_a_deadline_stops_a_long_kernel_and_undoes_the_program(session):
    session.put(x=np.ones(1024, np.float32))
    steps = [
        step("index_fill_", input="x", dim=0, index=[0], value=7),
        step("expand", input="x", shape=[2**20, 1 if SMALL else 2**12, 1024], to="vast"),
        step("sin", input="vast", to="vast"),
        step("sum", input="vast", out="total"),
    ]
    assert run_with_timeout(session, steps, 0.2).status == 504
    assert_same(session.get("x"), np.ones(1024, np.float32))


def test_a_deadline_stops_the_sum_of_one_index_repeated(session):
    repeats, width = (2**12, 2**18) if SMALL else (2**24, 2**20)
    session.put(x=np.ones((1, width), np.float32), row=np.ones(width, np.float32))
    post(session, [step("zeros", shape=[repeats], dtype="int64", out="zeros")])
    steps = [
        step("expand", input="row", shape=[repeats, width], to="rows"),
        step("index_add_", input="x", dim=0, index="zeros", source="rows"),
    ]
    assert run_with_timeout(session, steps, 0.5).status == 504
    assert_same(session.get("x"), np.ones((1, width), np.float32))


@emulated
def test_one_index_repeated_is_added_in_rounds_with_a_wait_after_each(tmp_path):
    """On the emulator, a round is 1,024 slabs."""
    index, source = np.zeros(10_240, np.int64), np.ones(10_240)
    with traced(tmp_path) as (session, events_of):
        events = events_of(
            lambda: session.compute("index_add", input=[0.0], dim=0, index=index, source=source)
        )
    kinds = [event[0] for event in events]
    assert kinds[-21:] == ["launch", "wait"] * 9 + ["launch", "copy", "wait"]


@emulated
@pytest.mark.parametrize(
    ("op", "dtype"), [("fmod", "float32"), ("remainder", "float64"), ("pow", "int64")]
)
def test_functions_that_loop_are_launched_in_smaller_pieces(tmp_path, op, dtype):
    with traced(tmp_path) as (session, events_of):
        session.put(x=np.full(16_384, 3, dtype))
        simple = events_of(lambda: session.call("add", input="x", other="x", out="y"))
        looping = events_of(lambda: session.call(op, input="x", other="x", out="y"))
    assert count(looping, "wait") >= 4 * count(simple, "wait") > 0


@emulated
def test_a_deep_product_reaches_cublas_in_pieces(tmp_path):
    depth = 2**22 + 5
    with traced(tmp_path) as (session, events_of):
        session.put(row=np.ones((1, depth), np.float32))
        events = events_of(lambda: session.call("linear", input="row", weight="row", out="y"))
        assert session.get("y") == depth
    assert [int(event[1]) for event in events if event[0] == "gemm"] == [2**22, 5]


def test_a_sum_too_vast_for_short_launches_is_refused(session):
    """Its partial sums do not fit in memory. Fewer of them would each take a thread hours."""
    session.put(x=np.ones(1024, np.float32))
    steps = [
        step("expand", input="x", shape=[2**48, 1024], to="vast"),
        step("sum", input="vast", out="total"),
    ]
    assert run_with_timeout(session, steps, 10).status == 507
