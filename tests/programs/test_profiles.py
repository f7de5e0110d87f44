"""What `?profile=true` says of a run."""

import json
import struct
from itertools import pairwise

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.onnx_models.support import model_of, upload
from tests.programs.stored import BUMP, ask, calling, keep, program, run, steps_of, values
from tests.programs.support import step
from tests.support.client import unpack

PROFILE = "?profile=true"
X = np.arange(1024, dtype=np.float32)
AFFINE = program(
    ["v"], step("mul", "t", input="v", other=2), step("add", "y", input="t", other=1), returns=["y"]
)


@pytest.fixture(autouse=True)
def stored(session):
    session.put(x=X, count=np.array(0))
    keep(session, affine=AFFINE)


def profile_of(session, *steps, returns=("y",)):
    return run(session, *steps, returns=returns, query=PROFILE).ok().json()["profile"]


def test_a_profile_is_added_only_on_request_and_changes_nothing_else(session):
    def call(query):
        return ask(session, "POST", "affine", {"inputs": {"v": "x"}}, query=query).ok().json()

    profiled = call(PROFILE)
    assert set(profiled.pop("profile")) == {"seconds", "parts"}
    assert profiled == call("") == call("?profile=false")


def test_a_call_is_fused_with_the_steps_around_it(session):
    steps = [
        step("neg", "t", input="x"),
        calling("affine", ["t"], v="t"),
        step("abs", "y", input="t"),
    ]
    [part] = profile_of(session, *steps)["parts"]
    assert steps_of(part) == {
        (None, 0, "neg"),
        ("affine", 0, "mul"),
        ("affine", 1, "add"),
        (None, 2, "abs"),
    }
    assert (part["kind"], part["bytes"], part["held_bytes"]) == ("map", X.nbytes, X.nbytes)
    assert all(set(each) <= {"step", "op", "program"} for each in part["steps"])


def test_a_call_is_planned_as_its_steps_are(session):
    def plan(*steps):
        parts = profile_of(session, *steps, step("softmax", "y", input="y", dim=0))["parts"]
        return [(p["kind"], p["bytes"], sorted(s["op"] for s in p["steps"])) for p in parts]

    inline = plan(step("mul", "t", input="x", other=2), AFFINE["steps"][1])
    assert plan(calling("affine", ["y"], v="x")) == inline != []


def test_parts_follow_one_another_within_the_whole(session):
    steps = [
        step("cumsum", "t", input="x", dim=0),
        step("nonzero", "places", input="t"),
        step("sum", "y", input="places"),
    ]
    profile = profile_of(session, *steps, returns=["y", "t"])
    parts = profile["parts"]
    assert {each[1] for part in parts for each in steps_of(part)} == {0, 1, 2}
    times = [t for part in parts for t in (part["start"], part["start"] + part["seconds"])]
    assert all(a <= b + 1e-9 for a, b in pairwise([0, *times, profile["seconds"]]))
    assert (parts[-1]["kind"], parts[-1]["bytes"]) == ("reduce", 8)
    assert parts[-1]["held_bytes"] >= X.nbytes + 8


def test_a_view_and_an_unused_result_are_in_no_part(session):
    steps = [
        step("reshape", "m", input="x", shape=[32, 32]),
        step("sin", "unused", input="m"),
        step("matmul", "y", input="m", other="m"),
    ]
    [part] = profile_of(session, *steps)["parts"]
    assert (part["kind"], steps_of(part)) == ("product", {(None, 2, "matmul")})
    assert profile_of(session, steps[0], returns=["m"])["parts"] == []


def test_a_run_with_no_session_and_one_that_writes(client, session):
    body = {"steps": [step("neg", "y", input=[1, 2])], "return": ["y"]}
    [part] = client.request("POST", f"/v1/run{PROFILE}", body).ok().json()["profile"]["parts"]
    assert steps_of(part) == {(None, 0, "neg")}

    keep(session, bump=BUMP)
    reply = run(session, calling("bump", ["y"], by=2), returns=["y"], query=PROFILE)
    assert (values(reply), session.get("count")) == ({"y": 2}, 2)
    assert [steps_of(part) for part in reply.json()["profile"]["parts"]] == [{("bump", 0, "add")}]


def test_safetensors_has_it_in_its_metadata(session):
    query = f"{PROFILE}&format=safetensors"
    body = ask(session, "POST", "affine", {"inputs": {"v": "x"}}, query=query).ok().body
    header = json.loads(body[8 : 8 + struct.unpack_from("<Q", body)[0]])
    [part] = json.loads(header["__metadata__"]["profile"])["parts"]
    assert [(each["step"], each["op"]) for each in part["steps"]] == [(0, "mul"), (1, "add")]
    assert np.array_equal(unpack(body)["y"], 2 * X + 1)


@pytest.mark.parametrize("format", ["npy", "npz", "raw", "csv"])
def test_another_format_is_refused_before_anything_is_written(session, format):
    steps, query = [step("add_", input="count", other=1)], f"{PROFILE}&format={format}"
    problem(run(session, *steps, returns=["x"], query=query), 406, "not_acceptable", "profile")
    assert session.get("count") == 0


def test_a_models_steps_have_their_nodes(session):
    model = model_of("(float[N] v) => (float[N] y)", "[first] t = Neg(v) [second] y = Exp(t)")
    upload(session, model, "m").ok()
    [part] = profile_of(session, calling("m", ["y"], v="x"))["parts"]
    assert [(each["program"], each["op"], each["node"]) for each in part["steps"]] == [
        ("m", "Neg", "first"),
        ("m", "Exp", "second"),
    ]
