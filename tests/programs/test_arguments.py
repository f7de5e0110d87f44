"""What a call of a stored program takes, and what it replies."""

import io

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.programs.stored import (
    BUMP,
    ask,
    attempt,
    calling,
    invoke,
    invoke_binary,
    keep,
    program,
    run,
    typed,
    values,
)
from tests.programs.support import as_lists, bits, floats, step, versions

PAIR = program(
    {"a": typed("float32", "n", 2), "b": typed("int8", "n")},
    step("sum", "rows", input="a", dim=1),
    step("mul", "y", input="rows", other="b"),
    returns=["y", "rows"],
)
A, B = np.array([[1, 2], [3, 4]], np.float32), np.array([1, -1], np.int8)
EXPECTED = {"y": [3, -7], "rows": [3, 7]}


@pytest.fixture(autouse=True)
def pair(session):
    session.put(stored_a=A, stored_b=B, wide=A.astype(np.float64))
    keep(session, pair=PAIR)


@pytest.fixture(params=["route", "step"])
def call(request, session):
    """Both ways of calling `pair` check their arguments alike."""
    if request.param == "route":
        return lambda **inputs: attempt(session, "pair", **inputs)
    names = list(EXPECTED)
    return lambda **inputs: run(session, calling("pair", names, **inputs), returns=names)


def test_every_kind_of_argument(call, other):
    other.put(theirs=A)
    theirs, stated = {"session": other.name, "tensor": "theirs"}, {"dtype": "float32"}
    for a in [A.tolist(), "stored_a", theirs, stated | {"data": A.tolist()}]:
        reply = call(b=[1, -1], a=a)
        assert values(reply) == EXPECTED
        assert reply.json()["results"]["y"]["dtype"] == "float32"


def test_a_free_size_may_differ_at_each_call(call):
    for n in (1, 5, 0, 2):
        a = {"shape": [n, 2], "data": [1, 2] * n}
        assert values(call(a=a, b=[2] * n))["y"] == [6] * n


WRONG = {
    "missing": ({"a": "stored_a"}, 422, "invalid_parameter", "'b'"),
    "unknown": ({"a": "stored_a", "b": "stored_b", "bb": 1}, 422, "invalid_parameter", "'bb'"),
    "absent": ({"a": "absent", "b": "stored_b"}, 404, "tensor_not_found", "'absent'"),
    "rank": ({"a": [1, 2], "b": "stored_b"}, 422, "invalid_shape", "'a'"),
    "fixed size": ({"a": [[1], [2]], "b": "stored_b"}, 422, "invalid_shape", "'a'"),
    "named size": ({"a": "stored_a", "b": [1]}, 422, "invalid_shape", "'b'"),
    "stored dtype": ({"a": "wide", "b": "stored_b"}, 422, "invalid_dtype", "float64"),
    "stated dtype": (
        {"a": "stored_a", "b": {"dtype": "int16", "data": [1, 1]}},
        422,
        "invalid_dtype",
        "int16",
    ),
    "fraction": ({"a": "stored_a", "b": [1, 1.5]}, 422, "invalid_value", "int8"),
    "out of range": ({"a": "stored_a", "b": [1, 128]}, 422, "invalid_value", "int8"),
    "overflow": ({"a": [[1e39, 0]], "b": [1]}, 422, "invalid_value", "float32"),
}


@pytest.mark.parametrize(("inputs", "status", "code", "mention"), WRONG.values(), ids=WRONG)
def test_a_wrong_argument(call, inputs, status, code, mention):
    problem(call(**inputs), status, code, mention)


def test_a_dtype_and_a_shape_are_each_optional(session):
    parameters = {"any": {}, "half": {"dtype": "float16"}, "free": {"shape": [None, None]}}
    keep(session, p=program(parameters, returns=list(parameters)))
    results = attempt(session, "p", any=True, half=[[[1]]], free=[[1, 2, 3]]).ok().json()["results"]
    assert [(each["dtype"], each["shape"]) for each in results.values()] == [
        ("bool", []),
        ("float16", [1, 1, 1]),
        ("int64", [1, 3]),
    ]
    problem(attempt(session, "p", any=1, half=1, free=[1]), 422, "invalid_shape", "'free'")


def test_a_name_has_one_size_within_one_parameter_too(session):
    square = {"x": {"shape": ["n", "n"]}}
    keep(session, p=program(square, step("sum", "y", input="x"), returns=["y"]))
    assert invoke(session, "p", x=[[1, 2], [3, 4]]) == {"y": 10}
    problem(attempt(session, "p", x=[[1, 2]]), 422, "invalid_shape")


def test_a_literal_that_took_a_dtype_no_longer_adapts(session):
    body = program({"x": {"dtype": "float64"}}, step("mul", "y", input="stored_a", other="x"))
    keep(session, p=body | {"return": ["y"]})
    assert attempt(session, "p", x=[1, 2]).ok().json()["results"]["y"]["dtype"] == "float64"


def test_a_program_may_have_inputs_of_its_own(session, other):
    other.put(t=floats(10))
    inputs = {"bias": [1, 2], "theirs": {"session": other.name, "tensor": "t"}}
    steps = [step("add", "y", input="x", other="bias"), step("mul", "y", input="y", other="theirs")]
    keep(session, p=program(["x"], *steps, returns=["y"], inputs=inputs))
    assert invoke(session, "p", x=1) == {"y": [20, 30]}
    other.put(t=floats(100))
    assert invoke(session, "p", x=1) == {"y": [200, 300]}
    problem(attempt(session, "p", x=1, bias=[0, 0]), 422, "invalid_parameter", "'bias'")


def test_a_safetensors_body_gives_the_arguments(session):
    assert as_lists(invoke_binary(session, "pair", a=A, b=B)) == EXPECTED
    request = {"inputs": {"b": "stored_b"}, "return": ["rows"]}
    assert as_lists(invoke_binary(session, "pair", request, a=A)) == {"rows": [3, 7]}


def test_return_picks_and_orders_the_results(session):
    def picking(*names):
        body = {"inputs": {"a": "stored_a", "b": "stored_b"}, "return": names}
        return ask(session, "POST", "pair", body)

    assert list(values(attempt(session, "pair", a="stored_a", b="stored_b"))) == ["y", "rows"]
    assert list(values(picking("rows", "y")).items()) == [("rows", [3, 7]), ("y", [3, -7])]
    assert values(picking("rows")) == {"rows": [3, 7]}
    for name in ["a", "stored_a", "absent"]:
        problem(picking(name), 422, "invalid_parameter", f"'{name}'")


def test_a_call_takes_no_steps(session):
    body = {"inputs": {"a": "stored_a", "b": "stored_b"}, "steps": []}
    problem(ask(session, "POST", "pair", body), 422, "invalid_parameter", "steps")


def test_the_options_of_the_reply(session):
    keep(session, same=program(["x"], returns=["x"]))

    def call(query, x):
        return ask(session, "POST", "same", {"inputs": {"x": x}}, query=query)

    assert values(call("?flat=true&int64=string", [[1], [2]])) == {"x": ["1", "2"]}
    assert values(call("?null=nan", [None, 1])) == {"x": ["NaN", 1]}
    assert bits(np.load(io.BytesIO(call("?format=npy", "stored_a").ok().body))) == bits(A)


def test_a_call_has_conditions_and_so_may_its_program(session):
    session.put(count=np.array(0))
    keep(session, bump=BUMP | {"if": {"lock": None}})
    body = {"inputs": {"by": 1}, "if": {"count": versions(session)["count"]}}
    assert values(ask(session, "POST", "bump", body)) == {"count": 1}
    problem(ask(session, "POST", "bump", body), 412, "precondition_failed", "'count'")
    session.put(lock=np.array(0))
    problem(attempt(session, "bump", by=1), 412, "precondition_failed", "'lock'")
    problem(run(session, calling("bump", [None], by=1)), 412, "precondition_failed", "'lock'")
    assert session.get("count") == 1
