"""The dtypes and shapes of a program's results, found without running it."""

import numpy as np
import pytest

from tests.programs.support import step

HUGE = {"dtype": "float16", "shape": [1 << 30, 1 << 10]}


def describe(client, path, steps, returned, **members):
    body = {"steps": steps, "return": returned, **members}
    return client.request("POST", f"{path}/describe", body)


def types(*request, **members):
    results = describe(*request, **members).ok().json()["results"]
    return {name: (each["dtype"], each["shape"]) for name, each in results.items()}


def test_nothing_is_computed(client):
    steps = [step("exp", "y", input="x"), step("topk", ["best", "ids"], input="y", k=3, dim=0)]
    assert types(client, "/v1", steps, ["y", "ids", "x"], parameters={"x": HUGE}) == {
        "y": ("float16", HUGE["shape"]),
        "ids": ("int64", [3, 1024]),
        "x": ("float16", HUGE["shape"]),
    }


def test_every_ops_example_is_described_as_it_runs(client):
    for op in client.request("GET", "/v1/ops").json()["ops"]:
        if op["needs_session"]:
            continue
        reply = client.request("POST", f"/v1/ops/{op['name']}", op["example"]).ok().json()
        results = {"y": reply} if "dtype" in reply else reply
        steps = [{"op": op["name"], **op["example"], "as": list(results)}]
        expected = {name: (each["dtype"], each["shape"]) for name, each in results.items()}
        assert types(client, "/v1", steps, list(results)) == expected, op["name"]


def test_a_shape_that_depends_on_elements_is_found_unless_some_are_missing(client, session):
    session.put(x=np.array([3.0, 0, 5]))
    steps = [step("nonzero", "places", input="x"), step("neg", "y", input="x")]
    request = (client, session.path, steps, ["places", "y"])
    assert types(*request) == {"places": ("int64", [2, 1]), "y": ("float64", [3])}
    assert types(*request, parameters={}) == {"places": (None, None), "y": ("float64", [3])}
    assert types(*request, parameters={"x": HUGE}) == {
        "places": (None, None),
        "y": ("float16", HUGE["shape"]),
    }


def test_writes_are_followed_but_not_made(client, session):
    x = np.ones(100_000)
    session.put(x=x)
    steps = [
        step("mul_", input="x", other=0),
        step("append_", input="x", other=[1, 2]),
        step("nonzero", "places", input="x"),
        step("sum", input="x", out="total"),
    ]
    assert types(client, session.path, steps, ["x", "places", "total"]) == {
        "x": ("float64", [100_002]),
        "places": (None, None),
        "total": ("float64", []),
    }
    assert np.array_equal(session.get("x"), x)
    assert client.request("GET", session.path).json()["tensors"] == 1


def test_other_sessions_and_stored_programs(client, session):
    session.put(w=np.ones((2, 3), np.float32))
    program = {"parameters": {"x": {}}, "return": ["y"]}
    program["steps"] = [step("linear", "y", input="x", weight="w")]
    client.request("PUT", f"{session.path}/programs/f", program).ok()
    weights = {"session": session.name, "tensor": "w"}
    steps = [step("call", ["y"], program="f", session=session.name, inputs={"x": weights})]
    assert types(client, "/v1", steps, ["y"]) == {"y": ("float32", [2, 2])}


@pytest.mark.parametrize(
    ("parameter", "code", "words"),
    [
        ({"dtype": "int8", "shape": [2, 3]}, "invalid_shape", "2"),
        ({"dtype": "int8", "shape": ["n", 3]}, "invalid_parameter", "a size for each dim"),
        ({"shape": [3, 3]}, "invalid_parameter", "needs a dtype"),
        ({"dtype": "int8", "shape": [1 << 40, 1 << 40]}, "invalid_shape", "too large"),
    ],
)
def test_refusals(client, parameter, code, words):
    steps = [step("matmul", "y", input="x", other="x")]
    problem = describe(client, "/v1", steps, ["y"], parameters={"x": parameter}).json()
    assert problem["code"] == code
    assert words in problem["detail"]


@pytest.mark.parametrize(
    ("expected", "code"),
    [
        ({}, None),
        ({"dtype": "int64", "shape": [None, 2]}, None),
        ({"dtype": "int32"}, "invalid_dtype"),
        ({"shape": [None]}, "invalid_shape"),
        ({"shape": [1, 3]}, "invalid_shape"),
        ({"size": 2}, "invalid_parameter"),
    ],
    ids=str,
)
def test_a_step_may_expect_a_type(client, session, expected, code):
    steps = [step("neg", input=[[1, 2]], out="y"), step("sort", input="y", expect=expected)]
    reply = client.request("POST", f"{session.path}/run", {"steps": steps}).json()
    assert reply.get("code") == code
    assert client.request("GET", session.path).json()["tensors"] == (code is None)


@pytest.mark.parametrize("op", ["delete", "rename"])
def test_expecting_a_type_of_a_step_that_removes_its_input(client, session, op):
    session.put(x=np.ones(2))
    destination = {"to": "y"} if op == "rename" else {}
    session.run([step(op, input="x", expect={"dtype": "float64"}) | destination])
    assert client.request("GET", session.path).json()["tensors"] == len(destination)
