"""The op and program routes. What each op computes is tested elsewhere."""

import numpy as np
import pytest

from tests.http.helpers import problem

SUM = {"input": [[1, 2], [3, 4]], "dim": 0}


@pytest.mark.parametrize("query", ["", "?device=cpu", "?timeout=1e30"])
def test_an_op_with_no_session(client, query):
    reply = client.request("POST", f"/v1/ops/sum{query}", SUM)
    assert reply.headers["Content-Type"] == "application/json"
    assert reply.json() == {"dtype": "int64", "shape": [2], "data": [4, 6]}


def test_a_program_with_no_session(client):
    program = {
        "inputs": {"x": [1, 2]},
        "steps": [{"op": "mul", "input": "x", "other": "x", "as": "y"}],
        "return": ["y"],
    }
    assert client.request("POST", "/v1/run", program).json()["results"]["y"]["data"] == [1, 4]


def test_a_missing_device_is_no_fallback(client):
    reply = client.request("POST", "/v1/ops/sum?device=cuda:99", SUM)
    problem(reply, 422, "device_not_found", "cuda:99")


def test_a_session_has_its_own_device(client, session):
    reply = client.request("POST", f"{session.path}/ops/sum?device=cpu", SUM)
    problem(reply, 422, "invalid_parameter", param="device")


@pytest.mark.parametrize("length", [4, 1_000_000], ids=["inline", "on a worker"])
def test_returned_stored_and_in_place(session, length):
    session.put(x=np.ones(length, np.int32))
    assert session.call("sum", input="x")["data"] == length
    assert session.call("add", input="x", other=1, out="y")["name"] == "y"
    assert session.call("add_", input="y", other="x")["shape"] == [length]
    assert set(session.get("y")) == {3}
    assert list(session.snapshot()) == ["x", "y"]


def test_a_body_too_large_to_decode_inline(session):
    assert session.call("sum", input=list(range(200_000)))["data"] == sum(range(200_000))


def test_a_program_reports_what_it_stored(client, session):
    steps = [
        {"op": "arange", "end": 4, "out": "x"},
        {"op": "max", "input": "x", "dim": 0, "as": ["best", "where"]},
    ]
    reply = client.request("POST", f"{session.path}/run", {"steps": steps, "return": ["where"]})
    assert reply.json()["results"]["where"]["data"] == 3
    assert reply.json()["stored"]["x"]["shape"] == [4]


def test_an_error_names_its_step_and_undoes_the_others(client, session):
    session.put(x=np.zeros(10))
    steps = [
        {"op": "add_", "input": "x", "other": 1},
        {"op": "index_select", "input": "x", "dim": 0, "index": [0, 42], "as": "y"},
    ]
    reply = client.request("POST", f"{session.path}/run", {"steps": steps, "return": ["y"]})
    problem(reply, 422, "index_out_of_range", "42", "10", step=1, param="index")
    assert not session.get("x").any()


@pytest.mark.parametrize(
    ("op", "body", "status", "code", "mention"),
    [
        ("summ", SUM, 404, "op_not_found", "'sum'"),
        ("sum", {"input": "absent"}, 404, "tensor_not_found", "absent"),
        ("sum", {"input": [1], "dims": 0}, 422, "invalid_parameter", "'dim'"),
        ("sum", None, 422, "invalid_parameter", "input"),
        ("sum", b'{"input": [1,', 400, "invalid_json", ""),
        ("add", {"input": [1, 2], "other": [1, 2, 3]}, 422, "invalid_shape", "[3]"),
        ("remainder", {"input": [1], "other": 0}, 422, "division_by_zero", "zero"),
        ("arange", {"end": 10**15}, 507, "out_of_memory", "--max-memory"),
    ],
)
def test_errors(client, session, op, body, status, code, mention):
    reply = client.request("POST", f"{session.path}/ops/{op}", body)
    problem(reply, status, code, mention, step=None)


def test_every_listed_op_is_described_at_its_own_url(client):
    ops = client.request("GET", "/v1/ops").json()["ops"]
    assert {"sum", "index_select", "matmul"} <= {op["name"] for op in ops}
    for op in ops:
        assert client.request("GET", f"/v1/ops/{op['name']}").json() == op
    problem(client.request("GET", "/v1/ops/summ"), 404, "op_not_found", "'sum'")


def test_a_body_is_read_alike_at_every_length(session):
    """Short bodies, and short JSON, are kept apart from long ones."""
    for padding in [*range(220, 260), *range(990, 1030)]:
        body = b'{"input": [1, 2],' + b" " * padding + b'"dim": 0}'
        reply = session.client.request("POST", f"{session.path}/ops/sum", body)
        assert reply.ok().json()["data"] == 3
