"""Writing to tensors larger than memory."""

import os

import numpy as np
import pytest

from tests.programs.random_programs import grow
from tests.programs.support import step
from tests.streaming.support import COLUMNS, ROWS, assert_close
from tests.support.client import Refused

X = np.random.default_rng(2).standard_normal((ROWS, COLUMNS), np.float32)
IDS = [5, ROWS - 1, 1024, 5, 1023, 20_000]

WRITES = {
    "a row": [step("slice_put_", input="x", slice="1024", values=1)],
    "a column": [step("slice_put_", input="x", slice=":,7", values=2)],
    "backwards": [
        step("arange", "t", end=ROWS // 3 + 1),
        step("slice_put_", input="x", slice="::-3,9", values="t"),
    ],
    "most rows": [step("slice_put_", input="x", slice="3:-3", values=3)],
    "shifted": [
        step("slice", "t", input="x", slice=":-1"),
        step("slice_put_", input="x", slice="1:", values="t"),
    ],
    "index_add": [step("index_add_", input="x", dim=0, index=IDS, source=0.25)],
    "duplicates": [step("put_", input="x", index=[9, 4_000_000, 9], source=[1, 2, 3])],
    "a small append": [step("append_", input="x", other=[[4] * COLUMNS] * 3)],
    "doubled": [step("append_", input="x", other="x")],
    "many appends": [step("append_", input="x", other=[[i] * COLUMNS]) for i in range(40)],
    "elementwise": [step("tanh_", input="x")],
    "a fill": [step("fill_", input="x", value=5)],
    "masked": [
        step("lt", "t", input="x", other=0),
        step("masked_fill_", input="x", mask="t", value=0),
    ],
    "a clone that diverges": [
        step("clone", input="x", out="y"),
        step("slice_put_", input="y", slice="0", values=6),
        step("slice_put_", input="x", slice="-1", values=7),
    ],
    "from nothing": [step("randn", shape=[ROWS, COLUMNS], seed=1, out="y")],
    "narrowed": [step("cast", input="x", dtype="float16", out="x")],
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_streams(session, tight, name):
    for each in (session, tight):
        each.put(x=X)
        each.run(WRITES[name])
        each.run([step("slice_put_", input="x", slice="77,1:3", values=8)])
    expected, actual = session.snapshot(), tight.snapshot()
    assert set(actual) == set(expected)
    for key, array in expected.items():
        np.testing.assert_array_equal(actual[key], array)


def test_a_write_returns_large_results_as_they_were(tight):
    tight.put(x=X)
    steps = [step("neg", "before", input="x"), step("slice_put_", input="x", slice="0", values=0)]
    results = tight.run(steps, ["before", "x"])
    np.testing.assert_array_equal(results["before"], -X)
    np.testing.assert_array_equal(results["x"], np.vstack([0 * X[:1], X[1:]]))


def test_a_failed_write_changes_nothing(tight):
    tight.put(x=X)
    steps = [
        step("mul_", input="x", other=2),
        step("index_select", "t", input="x", dim=0, index=[ROWS]),
    ]
    with pytest.raises(Refused, match="422"):
        tight.run(steps, ["t"])
    np.testing.assert_array_equal(tight.get("x"), X)


PROGRAMS = int(os.environ.get("TEST_STREAMED_PROGRAMS", "16"))
SHAPES = [(1030, 1031), (100, 101, 103), (30, 31, 33, 35), (4100, 257)]


def check_random_program(session, tight, seed):
    """Returns whether it ran."""
    for each in (session, tight):
        names = each.client.request("GET", f"{each.path}/tensors").json()["tensors"]
        each.run([step("delete", input=tensor["name"]) for tensor in names])
    program = grow(session, seed, SHAPES[seed % len(SHAPES)], 6, chaining=0.7)
    tight.put(**program.initial, **program.inputs)
    returns = [each["as"] for each in program.steps if "as" in each][-2:]
    try:
        results = tight.run(program.steps, sorted(set(returns)))
    except Refused as refusal:
        assert refusal.status == 507, program.steps
        expected, results = program.initial, {}
    else:
        expected = {name: program.values[name] for name in [*program.stored, *returns]}
    actual = tight.snapshot() | results
    for name, array in expected.items():
        assert_close(actual[name], array, program.steps)
    return expected is not program.initial


def test_random_programs(session, tight):
    """Many index or sort along a dim that cannot stream, and must then change nothing."""
    ran = [check_random_program(session, tight, seed) for seed in range(PROGRAMS)]
    assert sum(ran) >= PROGRAMS // 3
