"""An error names the parameter and the offending values, and changes nothing."""

import re

import numpy as np
import pytest

from tests.ops.data import F32, I32, I64, U8, U64, affordable
from tests.ops.refusal import refused

TABLE, ROW = {"input": "table"}, {"input": "table", "dim": 0}

# The op, its arguments, the parameter at fault (None if two share the blame), words of the detail.
MISTAKES = [
    ("index_select", ROW | {"index": [3, 42]}, "index", ["index[1]", "42", "10"]),
    ("index_fill_", ROW | {"index": [-11], "value": 1}, "index", ["-11", "10"]),
    ("index_add_", ROW | {"index": [0.5], "source": 1}, "index", []),
    ("index_copy_", ROW | {"index": [0], "source": [[1] * 5]}, "source", ["5", "7"]),
    ("take", TABLE | {"index": [70]}, "index", ["70"]),
    ("gather", TABLE | {"dim": 1, "index": [[13]]}, "index", ["13", "7"]),
    ("index", TABLE | {"indices": [None, [0, 23]]}, "indices", ["23", "7"]),
    ("index_put_", TABLE | {"indices": [[0]], "values": [1] * 4}, "values", ["4", "7"]),
    ("embedding_bag", TABLE | {"index": [31], "offsets": [0]}, "index", ["31", "10"]),
    ("group_reduce", {"input": [1], "index": [8], "size": 4, "reduce": "sum"}, "index", ["8", "4"]),
    ("sum", TABLE | {"dim": 5}, "dim", ["5"]),
    ("sum", TABLE | {"dim": "rows"}, "dim", []),
    ("sum", TABLE | {"dtype": "float33"}, "dtype", ["float33"]),
    ("sum", TABLE | {"keepdims": True}, None, ["keepdims", "keepdim"]),
    ("kthvalue", TABLE | {"k": 19}, "k", ["19", "7"]),
    ("topk", TABLE | {"k": 19}, "k", ["19", "7"]),
    ("topk", TABLE, "k", []),
    ("quantile", TABLE | {"q": 1.5}, "q", ["1.5"]),
    ("add_", TABLE | {"other": [1] * 4}, None, ["4", "7"]),
    ("add_", {"input": "bytes", "other": 300}, "other", ["300", "uint8"]),
    ("add_", {"input": "counts", "other": 0.5}, None, ["int32"]),
    ("add_", {"input": "counts", "other": [[1]] * 2}, None, ["2", "3"]),
    ("fill_", {"input": "counts", "value": 2.7}, "value", ["2.7", "int32"]),
    ("remainder_", {"input": "counts", "other": [1, 1, 0]}, "other", []),
    ("div_", TABLE | {"other": 2, "rounding_mode": "up"}, "rounding_mode", ["up", "floor"]),
    ("bitwise_and_", TABLE | {"other": 1}, None, ["float32"]),
    ("masked_fill_", TABLE | {"mask": "table", "value": 0}, "mask", ["float32"]),
    ("reshape", TABLE | {"shape": [3, 11]}, "shape", ["3", "11"]),
    ("cat", {"tensors": ["table", [[1] * 4]]}, "tensors", ["4", "7"]),
    ("permute", TABLE | {"dims": [0, 6]}, "dims", ["6"]),
    ("slice", TABLE | {"slice": "12"}, "slice", ["12", "10"]),
    ("slice_put_", TABLE | {"slice": "5:12", "values": 0}, "slice", ["12", "10"]),
    ("matmul", TABLE | {"other": "table"}, None, ["7", "10"]),
    ("zeros", {"shape": [2, -3]}, "shape", ["-3"]),
    ("arange", {"end": 5, "step": 0}, "step", []),
]


@pytest.mark.parametrize(
    ("op", "args", "param", "words"), MISTAKES, ids=[f"{m[0]}-{m[2]}" for m in MISTAKES]
)
def test_a_mistake_is_named(session, op, args, param, words):
    table = np.arange(70, dtype=F32).reshape(10, 7)
    session.put(table=table, counts=np.array([5, 6, 7], I32), bytes=np.array([1], U8))
    problem = refused(session, op, **args, **({} if op.endswith("_") else {"out": "table"}))
    assert param is None or problem.get("param") == param, problem
    for word in words:
        assert re.search(rf"(?<!\w){re.escape(word)}(?!\w)", problem["detail"]), (word, problem)


@pytest.mark.parametrize("length", affordable([5, 4099, 300_001]))
def test_a_bad_last_element_stops_the_whole_write(session, length):
    last_is_bad = np.arange(1, length + 1)
    session.put(x=np.arange(length, dtype=I32), index=last_is_bad, ones=np.ones(length, I32))
    for op, args in [
        ("index_copy_", {"dim": 0, "index": "index", "source": "ones"}),
        ("index_add_", {"dim": 0, "index": "index", "source": "ones"}),
        ("index_fill_", {"dim": 0, "index": "index", "value": 1}),
        ("scatter_", {"dim": 0, "index": "index", "source": "ones"}),
        ("scatter_add_", {"dim": 0, "index": "index", "source": "ones"}),
        ("put_", {"index": "index", "source": "ones"}),
        ("index_put_", {"indices": ["index"], "values": "ones"}),
    ]:
        problem = refused(session, op, input="x", **args)
        assert problem["code"] == "index_out_of_range"
        assert f"[{length - 1}]" in problem["detail"]
    refused(session, "fmod_", input="x", other=(last_is_bad % length).astype(I32))


@pytest.mark.parametrize(
    "index",
    [np.array([2**64 - 1], U64), np.array([-(2**63)], I64), np.array([2**32], I64)],
    ids=str,
)
def test_a_huge_index_does_not_wrap_into_range(session, index):
    problem = refused(session, "index_select", input=[1, 2, 3], dim=0, index=index)
    assert str(index[0]) in problem["detail"]


def test_a_missing_operand_is_named(session):
    problem = refused(session, "add", 404, input=1, other="absent")
    assert problem["param"] == "other"
    assert "absent" in problem["detail"]


def test_a_result_beyond_rank_16_is_refused(session):
    x = np.zeros((1,) * 16, F32)
    for op, args in [
        ("unsqueeze", {"input": x, "dim": 0}),
        ("stack", {"tensors": [x]}),
        ("index", {"input": x, "indices": [[[0]]]}),
        ("zeros", {"shape": [1] * 17}),
    ]:
        assert "16" in refused(session, op, **args)["detail"]
