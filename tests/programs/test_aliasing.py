"""Tensors are values: a write to one name never shows through another."""

import numpy as np
import pytest

from tests.programs.support import bits, not_small, rename, step

# Ops that could share their input's memory, or put off reading it: (parameters, NumPy's).
VIEWS = {
    "clone": ({}, lambda x: x),
    "cast": ({"dtype": "float32"}, lambda x: x),
    "reshape": ({"shape": [2, -1]}, lambda x: x.reshape(2, -1)),
    "slice": ({"slice": "1:"}, lambda x: x[1:]),
    "transpose": ({"dim0": 0, "dim1": 1}, lambda x: x.T),
    "flip": ({"dims": [0]}, lambda x: x[::-1]),
    "neg": ({}, lambda x: -x),
    "index_select": ({"dim": 0, "index": [1, 0]}, lambda x: x[[1, 0]]),
}
# One of each way to change a tensor: whole, at some indices, and by growing it.
WRITES = {
    "add_": (lambda x: {"other": 1}, lambda x: x + 1),
    "index_fill_": (
        lambda x: {"dim": 0, "index": [1], "value": -5},
        lambda x: np.concatenate([x[:1], np.full_like(x[:1], -5), x[2:]]),
    ),
    "append_": (lambda x: {"other": x[:1]}, lambda x: np.concatenate([x, x[:1]])),
}

each_view = pytest.mark.parametrize("view", VIEWS)
each_write = pytest.mark.parametrize("write", WRITES)


@pytest.fixture(params=[4, pytest.param(384, marks=not_small)])
def x(request, session):
    """A stored square, small or large enough to be shared among threads."""
    square = np.arange(request.param**2, dtype=np.float32).reshape(request.param, -1)
    session.put(x=square)
    return square


def viewing(view, x, **target):
    """The step, and its result."""
    params, model = VIEWS[view]
    return step(view, input="x", **params, **target), model(x)


def writing(write, name, value):
    params, model = WRITES[write]
    return step(write, input=name, **params(value)), model(value)


def assert_holds(arrays, **expected):
    assert arrays.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True, err_msg=name)


@each_view
@each_write
def test_a_temporary_keeps_its_value_when_its_source_is_written(session, x, view, write):
    make, viewed = viewing(view, x, to="t")
    change, changed = writing(write, "x", x)
    steps = [make, change, step("mul", input="t", other=2, to="used later")]
    results = session.run(steps, ["t", "used later"])
    assert_holds(results, t=viewed, **{"used later": viewed * 2})
    assert_holds(session.snapshot(), x=changed)


@each_view
@each_write
@pytest.mark.parametrize("target", ["x", "y"])
def test_stored_tensors_change_apart(session, x, view, write, target):
    make, viewed = viewing(view, x, out="y")
    expected = {"x": x, "y": viewed}
    change, expected[target] = writing(write, target, expected[target])
    for programs in ([[make, change]], [[make], [change]]):
        session.put(x=x)
        for steps in programs:
            session.run(steps)
        assert_holds(session.snapshot(), **expected)


@each_write
def test_an_input_keeps_its_value_when_its_stored_copy_is_written(session, x, write):
    change, changed = writing(write, "y", x)
    results = session.run([step("clone", input="sent", out="y"), change], ["sent"], sent=x)
    assert_holds(results, sent=x)
    assert_holds(session.snapshot(), x=x, y=changed)


def test_copies_with_room_to_grow_do_not_share_it(session, x):
    row = x[:1]
    session.run([step("append_", input="x", other=row), step("clone", input="x", out="y")])
    session.run([step("append_", input="x", other=row + 1)])
    session.run([step("append_", input="y", other=row + 2)])
    grown = {name: np.concatenate([x, row, row + k]) for name, k in (("x", 1), ("y", 2))}
    assert_holds(session.snapshot(), **grown)


def test_a_stored_expansion_has_elements_of_its_own(session):
    steps = [
        step("expand", input=[1, 2], shape=[2, 2], out="y"),
        step("index_put_", input="y", indices=[[0], [0]], values=9),
    ]
    assert session.run(steps, ["y"])["y"].tolist() == [[9, 2], [1, 2]]


@pytest.mark.parametrize("view", ["clone", "transpose", "flip"])
def test_an_in_place_map_reads_its_operand_as_it_was(session, x, view):
    make, viewed = viewing(view, x, to="t")
    session.run([make, step("add_", input="x", other="t")])
    assert_holds(session.snapshot(), x=x + viewed)


def test_an_in_place_map_reads_its_own_broadcast_row_as_it_was(session, x):
    session.run(
        [step("slice", input="x", slice="1", to="row"), step("sub_", input="x", other="row")]
    )
    assert_holds(session.snapshot(), x=x - x[1])


def test_a_scatter_reads_its_source_and_index_as_they_were(session, x):
    session.put(order=np.roll(np.arange(len(x)), -1))
    steps = [
        step("index_copy_", input="x", dim=0, index="order", source="x"),
        step("index_copy_", input="order", dim=0, index="order", source="order"),
    ]
    session.run(steps)
    assert_holds(session.snapshot(), x=np.roll(x, 1, axis=0), order=np.arange(len(x)))


@pytest.mark.parametrize("removal", [step("delete", input="x"), rename("x", "y")], ids=str)
def test_a_view_outlives_its_source(session, x, removal):
    make, viewed = viewing("transpose", x, to="t")
    refill = step("full", shape=x.shape, value=9, dtype="float32", out="x")
    assert bits(session.run([make, removal, refill], ["t"])["t"]) == bits(viewed)
