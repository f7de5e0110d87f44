"""Values at and beyond the ends of their dtypes."""

import numpy as np
import pytest

from tests.support.client import Refused

BIG = 2**62


@pytest.mark.parametrize("copies", [3, 300])
def test_searches_are_exact_between_signed_and_unsigned(session, copies):
    x = np.array([BIG, BIG + 1, BIG + 2], np.uint64)
    for wanted in ([BIG + 1] * copies, np.full(copies, BIG + 1)):
        assert session.compute("isin", input=x, other=wanted).tolist() == [False, True, False]
        found = session.compute("searchsorted", sorted_sequence=x, input=wanted, side="right")
        assert found.tolist() == [2] * copies


@pytest.mark.parametrize(
    ("op", "params"),
    [
        ("append_", {"other": np.array([2**40])}),
        ("slice_put_", {"slice": ":1", "values": np.array([2**40])}),
        ("index_copy_", {"dim": 0, "index": [0] * 300, "source": np.full(300, 2**31)}),
        ("add_", {"other": 10**20}),
        ("fill_", {"value": -(2**63) - 1}),
    ],
)
def test_a_value_that_would_be_stored_wrapped_is_refused(session, op, params):
    session.put(x=np.array([1, 2], np.int32))
    with pytest.raises(Refused) as refused:
        session.compute(op, input="x", **params)
    assert refused.value.problem["code"] == "invalid_value"
    assert session.get("x").tolist() == [1, 2]


def test_a_huge_float_may_be_written_as_an_integer(session):
    assert session.compute("full", shape=[1], value=10**20, dtype="float64").tolist() == [1e20]
    product = session.compute("mul", input=np.ones(2, np.float32), other=[1, 2**70])
    assert (product.dtype, product.tolist()) == (np.float32, [1, 2.0**70])
    session.put(x=np.zeros(1))
    session.client.request("PATCH", session.tensor_path("x"), [10**20]).ok()
    assert session.get("x").tolist() == [1e20]


def test_nothing_overflows_on_the_way_to_a_finite_result(session):
    top = 1.7e308
    mean = session.compute("group_reduce", input=[top, top], index=[0, 0], size=1, reduce="mean")
    assert mean.tolist() == [top]
    assert session.compute("linspace", start=-top, end=top, steps=2).tolist() == [-top, top]
    assert session.compute("arange", start=2**63, end=2**63 + 2).tolist() == [2**63, 2**63 + 1]
    x = np.array([2e19], np.float32)
    assert session.compute("pow", input=x, other=-2) == np.float32(float(x[0]) ** -2)


def test_a_zero_factor_drops_its_term(session):
    got = session.compute("addmm", input=[[1.0]], mat1=[[1.0]], mat2=[[np.inf]], alpha=0)
    assert got.tolist() == [[1]]


def test_pytorchs_older_spellings(session):
    assert session.compute("var", input=[1, 3], unbiased=False) == 1
    assert session.compute("norm", input=[3, 4], p="fro") == 5
    assert session.compute("topk", input=[1, 3], k=1, sorted=False)["indices"] == [1]


def test_a_bad_index_is_named_with_its_axis(session):
    with pytest.raises(Refused) as refused:
        session.compute("index", input=[[1, 2], [3, 4]], indices=[[0, 1], [0, 5]])
    assert refused.value.problem["param"] == "indices"
    assert refused.value.problem["detail"].startswith("indices[1][1] is 5")
