"""The ops that act on stored tensors themselves, and the rules for storing results."""

import itertools

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.data import ALL, F32, I32, plain
from tests.ops.refusal import refused


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_append_grows_dim_0(session, rng, dtype):
    rows = plain(rng, (700, 3), dtype)
    session.put(x=rows[:0])
    ends = [0, 1, 1, 2, 5, 64, 65, 300, 700]
    for start, end in itertools.pairwise(ends):
        assert session.store("append_", input="x", other=rows[start:end])["shape"] == [end, 3]
        assert_same(session.get("x"), rows[:end])
    session.call("append_", input="x", other="x")
    assert_same(session.get("x"), np.concatenate([rows, rows]))


def test_append_does_not_broadcast(session):
    session.put(x=np.zeros((2, 3), I32), point=np.zeros((), I32))
    for other in ([[1]], 1, [[1, 2]], [[[1, 2, 3]]], [[0.5, 1, 2]]):
        refused(session, "append_", input="x", other=other)
    refused(session, "append_", input="point", other=1)


def test_append_leaves_a_clone_alone(session):
    session.put(x=np.array([1], I32))
    session.call("append_", input="x", other=[2])
    session.call("clone", input="x", out="y")
    session.call("append_", input="x", other=[3])
    session.call("append_", input="y", other=[4])
    want = {"x": np.array([1, 2, 3], I32), "y": np.array([1, 2, 4], I32)}
    assert_same(session.snapshot(), want)


def test_rename_replaces_its_target(session, rng):
    x = plain(rng, (2, 3), F32)
    session.put(x=x, z=np.arange(2))
    for old, new in [("x", "y"), ("y", "y")]:
        session.call("rename", input=old, to=new)
        assert_same(session.snapshot(), {"y": x, "z": np.arange(2)})
    session.call("rename", input="y", to="z")
    assert_same(session.snapshot(), {"z": x})
    refused(session, "rename", 404, input="y", to="z")


def test_delete_removes_one_tensor(session):
    session.put(x=np.arange(3), y=np.arange(2))
    session.call("delete", input="x")
    assert_same(session.snapshot(), {"y": np.arange(2)})
    refused(session, "delete", 404, input="x")


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("clone", {}),
        ("reshape", {"shape": [6]}),
        ("cast", {"dtype": "float32"}),
        ("slice", {"slice": "1:"}),
        ("transpose", {"dim0": 0, "dim1": 1}),
        ("expand", {"shape": [2, 2, 3]}),
    ],
)
def test_no_name_aliases_another(session, rng, op, args):
    x = plain(rng, (2, 3), F32)
    for written, kept in ["xy", "yx"]:
        session.put(x=x)
        session.call(op, input="x", **args, out="y")
        before = session.get(kept)
        session.call("put_", input=written, index=[-1], source=[9])
        session.call("add_", input=written, other=1)
        assert_same(session.get(kept), before)
        assert session.get(written).ravel()[-1] == 10


def test_null_in_out_drops_a_result(session):
    session.call("sort", input=[3, 1, 2], out=[None, "order"])
    assert_same(session.snapshot(), {"order": np.array([1, 2, 0])})


def test_out_may_replace_an_operand(session):
    session.put(x=np.array([[1, 2], [3, 4]], I32))
    session.call("matmul", input="x", other="x", out="x")
    session.call("mean", input="x", dim=0, out="x")
    assert_same(session.get("x"), np.array([11.0, 16.0]))
