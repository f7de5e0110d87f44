"""Storing, describing, listing and deleting programs."""

import json

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.programs.stored import (
    BUMP,
    KEY_PREFIX,
    SCORE,
    W,
    ask,
    attempt,
    calling,
    describe,
    forwarding,
    invoke,
    keep,
    listing,
    names,
    path_of,
    program,
    run,
    scaling,
    typed,
    whole_state,
)
from tests.programs.support import floats, rename, step, versions


@pytest.fixture(autouse=True)
def tensors(session):
    session.put(w=W, count=np.array(0))


def test_a_program_is_stored_called_replaced_and_deleted(session):
    created = ask(session, "PUT", "p", SCORE)
    assert created.status == 201
    assert attempt(session, "p", x=[[1, 2, 3]]).json() == {
        "results": {"y": {"dtype": "float32", "shape": [1, 2], "data": [[7, -1]]}},
        "stored": {},
    }
    replaced = ask(session, "PUT", "p", scaling(2))
    assert replaced.status == 200
    assert replaced.json()["version"] != created.json()["version"]
    assert invoke(session, "p", x=[1, 2]) == {"y": [2, 4]}
    assert ask(session, "DELETE", "p").status == 204
    for method, body in [("GET", None), ("POST", {"inputs": {"x": 1}}), ("DELETE", None)]:
        problem(ask(session, method, "p", body), 404, "program_not_found", "'p'")


def test_the_description(session):
    stored = ask(session, "PUT", "score", SCORE)
    version = stored.json()["version"]
    expected = {
        "name": "score",
        "version": version,
        "format": "json",
        "writes": False,
        "steps": 1,
        "weights": [],
        "parameters": {"x": typed("float32", "batch", 3)},
        "results": {"y": typed("float32", "batch", 2)},
        "return": ["y"],
    }
    assert stored.json() == expected
    assert listing(session) == {"programs": [expected], "next": None}
    described = ask(session, "GET", "score")
    assert described.json() == expected | {"source": json.dumps(SCORE)}
    assert stored.headers["ETag"] == described.headers["ETag"] == f'"{version}"'


RESULTS = {
    "a fixed size": (typed("int32", 4), step("neg", input="x"), typed("int32", 4)),
    "a name": (typed("int8", "n", "m"), step("sum", input="x", dim=0), typed("int64", "m")),
    "swapped": (typed("int8", "n", "m"), step("t", input="x"), typed("int8", "m", "n")),
    "no name": (typed("float32", None, 2), step("neg", input="x"), typed("float32", None, 2)),
    "twice a size": (typed("int8", "n"), step("cat", tensors=["x", "x"]), typed("int8", None)),
    "a scalar": (typed("float64", "n"), step("sum", input="x"), typed("float64")),
    "anything": ({}, step("neg", input="x"), {"dtype": None, "shape": None}),
}


@pytest.mark.parametrize(("parameter", "only", "result"), RESULTS.values(), ids=RESULTS)
def test_results_are_inferred(session, parameter, only, result):
    stored = keep(session, p=program({"x": parameter}, only | {"as": "y"}, returns=["y"]))
    assert stored["results"] == {"y": result}


def test_a_size_that_depends_on_data_is_not_guessed(session):
    body = program({"x": typed("int32", 5)}, step("nonzero", "y", input="x"), returns=["y"])
    assert keep(session, p=body)["results"]["y"]["shape"] in (None, [None, 1])


def test_results_follow_the_session_as_it_is_now(session):
    version = keep(session, p=SCORE)["version"]
    session.put(w=np.ones((5, 3), np.float32))
    assert describe(session, "p")["results"] == {"y": typed("float32", "batch", 5)}
    session.call("delete", input="w")
    described = describe(session, "p")
    assert described["results"] == {"y": {"dtype": None, "shape": None}}
    assert described["version"] == version
    problem(attempt(session, "p", x=[[1, 2, 3]]), 404, "tensor_not_found", "'w'", step=0)


def test_writes_covers_the_programs_that_are_called(session):
    assert not keep(session, inner=scaling(2), outer=forwarding("inner"))["writes"]
    keep(session, inner=program(["x"], step("add_", input="count", other="x"), returns=["count"]))
    assert [each["writes"] for each in listing(session)["programs"]] == [True, True]


def test_storing_computes_and_writes_nothing(session):
    before = versions(session)
    steps = [
        step("add_", input="count", other=1),
        step("sub", "zero", input="count", other="count"),
        step("remainder", input="count", other="zero", out="never"),
        step("arange", "vast", end=10**12),
        step("sum", input="vast", out="total"),
        rename("w", "moved"),
    ]
    assert keep(session, p=program([], *steps))["steps"] == 6
    assert versions(session) == before


X = {"x": typed("float32", "batch", 3)}
FINE = step("neg", "t", input="x")
WRONG_STEPS = {
    "op": (step("summ", "y", input="x"), 404, "op_not_found"),
    "tensor": (step("add", "y", input="x", other="absent"), 404, "tensor_not_found"),
    "program": (calling("absent", ["y"], x="x"), 404, "program_not_found"),
    "session": (calling("p", ["y"]) | {"session": "absent"}, 404, "session_not_found"),
    "unknown argument": (step("sum", "y", input="x", dimm=0), 422, "invalid_parameter"),
    "missing argument": (step("add", "y", input="x"), 422, "invalid_parameter"),
    "dtype": (step("bitwise_and", "y", input="x", other="x"), 422, "invalid_dtype"),
    "rank": (step("conv2d", "y", input="x", weight="w"), 422, "invalid_shape"),
    "size": (step("matmul", "y", input="x", other="w"), 422, "invalid_shape"),
    "in place on a parameter": (step("neg_", input="x"), 422, "invalid_parameter"),
    "out to a parameter": (step("neg", input="w", out="x"), 422, "invalid_parameter"),
    "a call of itself": (calling("p", ["y"], x="x"), 422, "invalid_parameter"),
}


@pytest.mark.parametrize(("wrong", "status", "code"), WRONG_STEPS.values(), ids=WRONG_STEPS)
def test_a_wrong_step_is_refused_and_the_old_program_stays(session, wrong, status, code):
    keep(session, p=scaling(2))
    before = whole_state(session)
    problem(ask(session, "PUT", "p", program(X, FINE, wrong)), status, code, step=1)
    assert whole_state(session) == before
    assert invoke(session, "p", x=3) == {"y": 6}


WRONG_BODIES = {
    "not JSON": (b'{"steps": [', 400, "invalid_json"),
    "not an object": ([], 422, "invalid_parameter"),
    "unknown member": (scaling(2) | {"paramters": {}}, 422, "invalid_parameter"),
    "parameters in a list": (scaling(2) | {"parameters": ["x"]}, 422, "invalid_parameter"),
    "unknown key": (program({"x": {"type": "int8"}}), 422, "invalid_parameter"),
    "negative size": (program({"x": {"shape": [-2]}}), 422, None),
    "fractional size": (program({"x": {"shape": [1.5]}}), 422, None),
    "shape that is no list": (program({"x": {"shape": "n"}}), 422, None),
    "17 dims": (program({"x": {"shape": [1] * 17}}), 422, None),
    "unknown dtype": (program({"x": {"dtype": "float31"}}), 422, None),
    "parameter's name": (program(["a\nb"]), 400, "invalid_name"),
    "parameter twice": (b'{"parameters": {"x": {}, "x": {}}, "steps": []}', 422, None),
    "parameter and input": (program(["x"], inputs={"x": 1}), 422, "invalid_parameter"),
    "unknown return": (program(["x"], returns=["absent"]), 404, "tensor_not_found"),
}


@pytest.mark.parametrize(("body", "status", "code"), WRONG_BODIES.values(), ids=WRONG_BODIES)
def test_a_wrong_body_is_refused(session, body, status, code):
    reply = ask(session, "PUT", "p", body)
    problem(reply, status, code or reply.json().get("code"))
    assert names(session) == []


def test_a_program_for_only_some_sizes_is_stored_and_checked_at_each_call(session):
    parameters = {"a": typed("float32", "n", "k"), "b": typed("float32", "j", "m")}
    keep(session, p=program(parameters, step("matmul", "y", input="a", other="b"), returns=["y"]))
    assert invoke(session, "p", a=[[1, 2]], b=[[3], [4]]) == {"y": [[11]]}
    problem(attempt(session, "p", a=[[1, 2]], b=[[3]]), 422, "invalid_shape", step=0)


def test_a_parameter_with_no_type_is_not_refused_for_one_that_it_might_have(session):
    steps = [step("bitwise_and", "t", input="x", other=6), step("sum", "y", input="t", dim=2)]
    keep(session, p=program(["x"], *steps, returns=["y"]))
    assert invoke(session, "p", x=[[[3, 5]]]) == {"y": [[6]]}


@pytest.mark.parametrize("name", ["a b+c", "50%", "Größe🙂", "n" * 128, "w"])
def test_names_are_taken_literally_and_apart_from_those_of_tensors(session, name):
    assert keep(session, **{name: SCORE})["name"] == name
    assert names(session) == [name]
    assert invoke(session, name, x=[[1, 0, 0]]) == {"y": [[1, 0]]}
    ask(session, "DELETE", name).ok()
    assert list(session.snapshot()) == ["count", "w"]


@pytest.mark.parametrize("name", ["a/b", "n" * 129, "é" * 65, "NaN", "..", "a\nb"], ids=range(6))
def test_what_is_not_a_programs_name(session, name):
    for method in ["PUT", "GET", "POST", "DELETE"]:
        body = SCORE if method == "PUT" else {} if method == "POST" else None
        problem(ask(session, method, name, body), 400, "invalid_name", "program")
    problem(run(session, calling(name)), 400, "invalid_name", "program", step=0)


def test_a_program_cannot_be_reached_as_a_tensor(client, session):
    keep(session, p=SCORE)
    before, key = whole_state(session), f"{KEY_PREFIX}p"
    for method, body in [("GET", None), ("PUT", [1]), ("PATCH", b"1"), ("DELETE", None)]:
        problem(client.request(method, session.tensor_path(key), body), 400, "invalid_name")
    for wrong in [
        step("clone", "t", input=key),
        step("clone", "t", input={"session": session.name, "tensor": key}),
        step("clone", input="w", out=key),
        step("zero_", input=key),
        step("delete", input=key),
        rename("w", key),
    ]:
        problem(run(session, wrong), 400, "invalid_name")
    assert whole_state(session) == before


def test_a_program_is_counted_but_not_listed_as_a_tensor(client, session):
    def counts():
        described = client.request("GET", session.path).json()
        return described["tensors"], described["bytes"]

    tensors, size = counts()
    keep(session, p=SCORE)
    assert counts() == (tensors + 1, size + len(json.dumps(SCORE)))
    page = client.request("GET", f"{session.path}/tensors?limit=1").json()
    assert ([each["name"] for each in page["tensors"]], page["next"]) == (["count"], "count")
    assert list(versions(session)) == ["count", "w"]
    ask(session, "DELETE", "p").ok()
    assert counts() == (tensors, size)


def test_the_list_is_sorted_and_paged(session):
    assert listing(session) == {"programs": [], "next": None}
    keep(session, **{name: scaling(2) for name in ["é", "b", "Z", "a", "ab", "!"]})

    def page(query):
        found = listing(session, query)
        return [each["name"] for each in found["programs"]], found["next"]

    assert page("") == (["!", "Z", "a", "ab", "b", "é"], None)
    assert page("?limit=3") == (["!", "Z", "a"], "a")
    assert page("?limit=3&after=a") == (["ab", "b", "é"], None)
    assert page("?limit=1&after=aa") == (["ab"], "ab")
    assert page("?after=%C3%A9") == ([], None)
    assert page(f"?after={'z' * 255}") == (["é"], None)


def test_programs_end_with_their_session(client, session):
    keep(session, p=scaling(2))
    assert invoke(session, "p", x=1) == {"y": 2}
    session.delete()
    for method, body in [("PUT", scaling(2)), ("GET", None), ("POST", {}), ("DELETE", None)]:
        problem(ask(session, method, "p", body), 404, "session_not_found")
    problem(client.request("GET", f"{session.path}/programs"), 404, "session_not_found")
    client.request("PUT", session.path).ok()
    problem(attempt(session, "p", x=1), 404, "program_not_found")
    keep(session, p=scaling(3))
    assert invoke(session, "p", x=1) == {"y": 3}


def test_conditions_on_a_program(session):
    def put(factor, header, value):
        return ask(session, "PUT", "p", scaling(factor), {header: value})

    problem(put(1, "If-Match", "*"), 412, "precondition_failed")
    first = put(2, "If-None-Match", "*").ok().headers["ETag"]
    problem(put(3, "If-None-Match", "*"), 412, "precondition_failed")
    assert ask(session, "GET", "p", None, {"If-None-Match": first}).status == 304
    second = put(4, "If-Match", first).ok().headers["ETag"]
    problem(put(5, "If-Match", first), 412, "precondition_failed")
    for method in ["GET", "DELETE"]:
        problem(ask(session, method, "p", None, {"If-Match": first}), 412, "precondition_failed")
    assert ask(session, "GET", "p", None, {"If-None-Match": first}).status == 200
    assert invoke(session, "p", x=1) == {"y": 4}
    assert ask(session, "DELETE", "p", None, {"If-Match": second}).status == 204
    assert put(4, "If-None-Match", "*").ok().headers["ETag"] not in (first, second)


def test_a_failed_condition_names_the_program_and_not_its_key(session):
    keep(session, score=SCORE)
    reply = ask(session, "PUT", "score", SCORE, {"If-Match": '"stale"'})
    problem(reply, 412, "precondition_failed", "'score'")


def test_a_retry_gets_its_reply_whatever_became_of_the_program(session):
    def send(method, body=None):
        reply = ask(session, method, "p", body, {"Idempotency-Key": f"{session.name} {method}"})
        return reply.ok().status, reply.body

    stored, called = send("PUT", BUMP), send("POST", {"inputs": {"by": 5}})
    assert send("POST", {"inputs": {"by": 5}}) == called
    keep(session, p=scaling(2))
    assert send("POST", {"inputs": {"by": 5}}) == called
    deleted = send("DELETE")
    assert send("POST", {"inputs": {"by": 5}}) == called
    assert (send("PUT", BUMP), send("DELETE")) == (stored, deleted)
    assert (names(session), session.get("count")) == ([], 5)


def test_so_does_a_retry_of_steps_that_call_a_deleted_program(client, session):
    keep(session, p=BUMP)
    body, key = {"steps": [calling("p", [None], by=5)]}, {"Idempotency-Key": session.name}
    first = client.request("POST", f"{session.path}/run", body, key).ok()
    ask(session, "DELETE", "p").ok()
    assert client.request("POST", f"{session.path}/run", body, key).ok().body == first.body
    assert session.get("count") == 5


def test_a_key_serves_one_request_and_a_call_that_only_reads_ignores_it(client, session):
    key = {"Idempotency-Key": session.name}
    ask(session, "PUT", "p", scaling(2), key).ok()
    problem(ask(session, "PUT", "p", scaling(3), key), 422, "idempotency_key_reused")
    for x in (1, 2):
        reply = client.request("POST", path_of(session, "p"), {"inputs": {"x": x}}, key)
        assert reply.ok().json()["results"]["y"]["data"] == 2 * x


def test_a_scratch_session_keeps_programs(client, session):
    scratch = client.session(durable=False)
    scratch.put(count=floats(1))
    keep(scratch, bump=BUMP, twice=scaling(2))
    assert invoke(scratch, "bump", by=2) == {"count": [3]}
    keep(session, p=forwarding("twice", scratch))
    assert invoke(session, "p", x=4) == {"y": 8}
    scratch.delete()
    problem(attempt(session, "p", x=4), 404, "session_not_found", step=0)
