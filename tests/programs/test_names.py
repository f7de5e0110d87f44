"""What a name means in a program: inputs, temporaries, stored tensors, and the reply."""

import json
import struct

import numpy as np
import pytest
import safetensors.numpy

from tests.conftest import DEVICE
from tests.programs.support import as_lists, bits, floats, post, refusal, rename, step, versions
from tests.support.client import SAFETENSORS, pack, unpack


def test_the_reply_holds_results_and_descriptors(session):
    session.put(table=floats([1, 0], [0, 1], [1, 1]), hits=np.zeros(3, np.int32))
    steps = [
        step("matmul", input="table", other="query", to="scores"),
        step("topk", input="scores", k=2, to=["best", "ids"]),
        step("index_add_", input="hits", dim=0, index="ids", source=1),
    ]
    reply = post(session, steps, inputs={"query": [0.25, 0.5]}, returns=["best", "ids"])
    assert reply["results"] == {
        "best": {"dtype": "float32", "shape": [2], "data": [0.75, 0.5]},
        "ids": {"dtype": "int64", "shape": [2], "data": [2, 1]},
    }
    hits = {"name": "hits", "dtype": "int32", "shape": [3], "bytes": 12}
    assert reply["stored"] == {"hits": hits | {"version": versions(session)["hits"]}}
    assert session.get("hits").tolist() == [0, 1, 1]


def test_inputs_and_temporaries_end_with_the_program(session):
    reply = post(session, [step("neg", input="x", to="t")], inputs={"x": [1]})
    assert (reply["results"], reply["stored"]) == ({}, {})
    assert session.snapshot() == {}
    assert refusal(session, [step("neg", input="t", to="u")])["code"] == "tensor_not_found"


def test_each_of_many_temporaries_is_found_and_suggested(session):
    """Enough of them that some share a hash slot."""
    names = [f"{number:03}" * 3 for number in range(100)]
    steps = [step("add", input=0, other=number, to=name) for number, name in enumerate(names)]
    results = post(session, steps, returns=names)["results"]
    assert [results[name]["data"] for name in names] == list(range(100))
    for name in names:
        assert f"did you mean '{name}'" in refusal(session, steps, returns=[f"{name}x"])["detail"]


def test_rebinding_leaves_earlier_uses_alone(session):
    steps = [
        step("add", input="x", other=1, to="t"),
        step("mul", input="t", other=10, to="early"),
        step("cast", input="t", dtype="float32", to="t"),
        step("cat", tensors=["t", "t"], to="t"),
        step("neg", input="x", to="x"),
    ]
    results = session.run(steps, ["early", "t", "x"], x=[1, 2])
    assert as_lists(results) == {"early": [20, 30], "t": [2, 3, 2, 3], "x": [-1, -2]}
    assert results["t"].dtype == np.float32


def test_an_input_hides_a_stored_tensor(session):
    session.put(x=floats(1))
    results = session.run([step("mul", input="x", other=2, to="y")], ["x", "y"], x=floats(50))
    assert as_lists(results) == {"x": [50], "y": [100]}
    assert as_lists(session.snapshot()) == {"x": [1]}


def test_a_temporary_hides_a_stored_tensor_from_its_step_on(session):
    session.put(x=floats(1))
    steps = [step("add", input="x", other=1, to="x"), step("mul", input="x", other=10, to="y")]
    assert as_lists(session.run(steps, ["x", "y"])) == {"x": [2], "y": [20]}
    assert as_lists(session.snapshot()) == {"x": [1]}


WRITES_TO_X = [
    step("add_", input="x", other=1),
    step("ones", shape=[1], out="x"),
    step("append_", input="x", other=[1]),
    step("delete", input="x"),
    rename("x", "z"),
    rename("other", "x"),
]


@pytest.mark.parametrize("write", WRITES_TO_X, ids=json.dumps)
@pytest.mark.parametrize("hider", ["input", "temporary"])
def test_a_hidden_name_cannot_be_written(session, hider, write):
    session.put(x=floats(1), other=floats(2))
    first = step("neg", input="other", to="x" if hider == "temporary" else "t")
    problem = refusal(session, [first, write], inputs={"x": [5.0]} if hider == "input" else {})
    assert (problem["status"], problem["step"]) == (422, 1)


def test_an_untyped_input_adopts_a_dtype_at_each_use(session):
    dtypes = ["float32", "int8", "float64", "float16"]
    session.put(**{dtype: np.ones(2, dtype) for dtype in dtypes})
    steps = [step("add", input=dtype, other="k", to=f"{dtype}+k") for dtype in dtypes]
    results = session.run(steps, [*(f"{dtype}+k" for dtype in dtypes), "k"], k=[1, 2])
    for dtype in dtypes:
        assert bits(results[f"{dtype}+k"]) == bits(np.array([2, 3], dtype))
    assert results["k"].dtype == np.int64


def test_an_untyped_input_is_not_rounded_by_an_earlier_use(session):
    session.put(narrow=floats(0), wide=np.zeros(1))
    steps = [step("add", input=name, other="k", to=name) for name in ("narrow", "wide")]
    results = session.run(steps, ["narrow", "wide"], k=[0.1])
    assert as_lists(results) == {"narrow": floats(0.1).tolist(), "wide": [0.1]}


def test_typed_inputs_and_temporaries_promote(session):
    session.put(x=floats(1))
    steps = [
        step("add", input="x", other="typed", to="a"),
        step("neg", input="untyped", to="t"),
        step("add", input="x", other="t", to="b"),
    ]
    typed = {"dtype": "float64", "data": [1]}
    results = session.run(steps, ["a", "b"], typed=typed, untyped=[0.5])
    assert [result.dtype for result in results.values()] == [np.float64, np.float64]


def test_steps_see_earlier_writes_and_return_gives_final_values(session):
    session.put(x=floats(1), untouched=floats(7))
    before = versions(session)
    steps = [
        step("add_", input="x", other=1),
        step("mul", input="x", other=10, out="y"),
        step("add_", input="y", other="x"),
        step("cat", tensors=["x", "y"], out="x"),
    ]
    reply = post(session, steps, returns=["x", "y", "untouched"])
    expected = {"x": [2, 22], "y": [22], "untouched": [7]}
    assert {name: tensor["data"] for name, tensor in reply["results"].items()} == expected
    assert as_lists(session.snapshot()) == expected
    after = versions(session)
    assert {name: d["version"] for name, d in reply["stored"].items()} == {
        name: after[name] for name in "xy"
    }
    assert after["x"] != before["x"]
    assert after["untouched"] == before["untouched"]


def test_null_drops_one_of_several_results(session):
    steps = [
        step("max", input="x", dim=0, out=[None, "where"]),
        step("min", input="x", dim=0, to=["least", None]),
    ]
    assert as_lists(session.run(steps, ["least"], x=[3, 9, 2])) == {"least": 2}
    assert as_lists(session.snapshot()) == {"where": 1}


def test_a_program_may_have_no_steps(session):
    session.put(x=floats(1, 2))
    assert as_lists(session.run([], ["x", "k"], k=3)) == {"x": [1, 2], "k": 3}


def test_rename_swaps_two_tensors(session):
    session.put(a=floats(1), b=np.arange(2))
    post(session, [rename("a", "spare"), rename("b", "a"), rename("spare", "b")])
    assert as_lists(session.snapshot()) == {"a": [0, 1], "b": [1]}


def test_rename_replaces_and_a_deleted_name_can_be_used_again(session):
    session.put(live=floats(1), staged=floats(2), old=floats(3))
    steps = [
        rename("staged", "live"),
        step("delete", input="old"),
        step("add", input="live", other=1, out="old"),
        step("neg", input="old", out="passing"),
        step("delete", input="passing"),
    ]
    assert set(post(session, steps)["stored"]) == {"live", "old"}
    assert as_lists(session.snapshot()) == {"live": [2], "old": [3]}


@pytest.mark.parametrize("removal", [step("delete", input="x"), rename("x", "y")], ids=json.dumps)
def test_a_removed_tensor_is_gone_for_the_rest_of_the_program(session, removal):
    session.put(x=floats(1))
    problem = refusal(session, [removal, step("neg", input="x", to="t")])
    assert (problem["code"], problem["step"]) == ("tensor_not_found", 1)
    assert refusal(session, [removal], returns=["x"])["code"] == "tensor_not_found"


def test_later_steps_see_appended_rows(session):
    session.put(log=floats([1, 2]))
    steps = [
        step("append_", input="log", other=[[3, 4]]),
        step("append_", input="log", other="log"),
        step("index_fill_", input="log", dim=0, index=[3], value=0),
        step("sum", input="log", dim=0, to="totals"),
    ]
    assert as_lists(session.run(steps, ["totals"])) == {"totals": [5, 8]}
    assert session.get("log").tolist() == [[1, 2], [3, 4], [1, 2], [0, 0]]


def test_conditions_guard_a_program(session):
    session.put(x=floats(0))
    stale = versions(session)["x"]
    increment = [step("add_", input="x", other=1)]
    current = post(session, increment, conditions={"x": stale, "y": None})["stored"]["x"]["version"]
    for unmet in ({"x": stale}, {"x": None}, {"y": current}, {"x": current, "y": stale}):
        assert refusal(session, increment, conditions=unmet)["status"] == 412
    post(session, increment, conditions={"x": current})
    assert session.get("x").tolist() == [2]


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_conditional_headers_are_refused(session, header):
    program = {"steps": [step("ones", shape=[1], out="x")]}
    reply = session.client.request("POST", f"{session.path}/run", program, {header: "*"})
    assert reply.status == 400
    assert session.snapshot() == {}


def test_operands_and_results_as_the_safetensors_library_has_them(session):
    x = np.arange(6, dtype=np.float16).reshape(2, 3)
    request = {
        "inputs": {"k": 2},
        "steps": [
            step("mul", input="x", other="k", out="y"),
            step("gt", input="y", other=4, to="m"),
        ],
        "return": ["y", "m"],
    }
    body = safetensors.numpy.save({"x": x}, metadata={"request": json.dumps(request)})
    reply = session.client.request("POST", f"{session.path}/run", body, {"Accept": SAFETENSORS})
    results = safetensors.numpy.load(reply.ok().body)
    assert {name: bits(a) for name, a in results.items()} == {"y": bits(x * 2), "m": bits(x > 2)}
    (length,) = struct.unpack_from("<Q", reply.body)
    stored = json.loads(json.loads(reply.body[8 : 8 + length])["__metadata__"]["stored"])
    assert stored["y"]["version"] == versions(session)["y"]


def test_a_program_needs_no_session(client):
    path = f"/v1/run?device={DEVICE}"
    program = {"steps": [step("dot", input="x", other="x", to="y")], "return": ["y"]}
    reply = client.request("POST", path, program | {"inputs": {"x": [3, 4]}}).ok().json()
    assert reply["results"] == {"y": {"dtype": "int64", "shape": [], "data": 25}}
    reply = client.request("POST", f"{path}&format=safetensors", pack({"x": floats(3, 4)}, program))
    assert bits(unpack(reply.ok().body)["y"]) == bits(np.float32(25))


@pytest.mark.parametrize(
    ("needs_one", "statuses"),
    [(step("ones", shape=[1], out="y"), {422}), (step("neg", input="y", to="t"), {404, 422})],
    ids=["write", "read"],
)
def test_with_no_session_nothing_is_stored(client, needs_one, statuses):
    reply = client.request("POST", f"/v1/run?device={DEVICE}", {"steps": [needs_one]})
    assert reply.status in statuses
    assert reply.json()["step"] == 0
