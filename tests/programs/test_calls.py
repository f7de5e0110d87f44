"""Steps that call stored programs: names, writes, other sessions, limits and errors."""

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.programs.stored import (
    BUMP,
    SCORE,
    W,
    ask,
    attempt,
    calling,
    describe,
    forwarding,
    invoke,
    keep,
    program,
    run,
    scaling,
    values,
    whole_state,
)
from tests.programs.support import as_lists, floats, rename, step, versions

BOTH = program(
    ["x"], step("neg", "a", input="x"), step("mul", "b", input="x", other=10), returns=["a", "b"]
)
TAKE = program(
    ["at"],
    step("add_", input="count", other=1),
    step("add", "place", input="at", other=0),
    step("take", "y", input="w", index="place"),
    returns=["y"],
)


@pytest.fixture(autouse=True)
def tensors(session):
    session.put(w=W, count=np.array(0))


def test_results_are_bound_by_position_or_by_name(session):
    keep(session, both=BOTH)
    for targets, expected in [
        (["p", "q"], {"p": -2, "q": 20}),
        (["b", "a"], {"b": -2, "a": 20}),
        ([None, "q"], {"q": 20}),
        ({"b": "q"}, {"q": 20}),
        ({"b": "a", "a": "b"}, {"a": 20, "b": -2}),
    ]:
        assert values(run(session, calling("both", targets, x=2), returns=expected)) == expected


def test_results_are_stored_with_out(session):
    keep(session, both=BOTH)
    reply = run(session, calling("both", out=[None, "kept"], x=2)).ok().json()
    assert list(reply["stored"]) == ["kept"]
    assert (list(versions(session)), session.get("kept")) == (["count", "kept", "w"], 20)


@pytest.mark.parametrize(
    "members",
    [
        {"as": ["p"]},
        {"as": ["p", "q", "r"]},
        {"as": {"x": "p"}},
        {"out": ["r"]},
        {"as": ["p", "q"], "input": "w"},
        {"as": ["p", "q"], "program": 5},
        {"as": ["p", "q"], "inputs": [2]},
    ],
    ids=str,
)
def test_a_malformed_call(session, members):
    keep(session, both=BOTH)
    reply = run(session, step("neg", "t", input="w"), calling("both", x=2) | members)
    problem(reply, 422, "invalid_parameter", step=1)


def test_a_callee_reads_the_stored_tensor_that_its_caller_shadows(session):
    keep(session, score=SCORE)
    steps = [step("zeros_like", "w", input="w"), calling("score", ["y"], x=[[1, 2, 3]])]
    assert values(run(session, *steps, returns=["y", "w"])) == {"y": [[7, -1]], "w": [[0] * 3] * 2}
    assert values(run(session, steps[1], returns=["y"], inputs={"w": 0})) == {"y": [[7, -1]]}
    session.call("delete", input="w")
    problem(run(session, steps[1], inputs={"w": W.tolist()}), 404, "tensor_not_found", "'w'")


def test_a_callees_names_do_not_reach_its_caller(session):
    keep(session, both=BOTH)
    call = calling("both", ["p", None], x=2)
    mine = {"x": 100, "a": 200, "b": 300}
    assert values(run(session, call, returns=[*mine, "p"], inputs=mine)) == mine | {"p": -2}
    for name in mine:
        problem(run(session, call, returns=[name]), 404, "tensor_not_found", f"'{name}'")


def test_parameters_shadow_tensors_and_may_be_bound_again(session):
    steps = [step("sub", "w", input="w", other="count")]
    keep(session, p=program(["w", "count"], *steps, returns=["w"]))
    call = calling("p", ["y"], w="count", count="w")
    assert values(run(session, call, returns=["y", "w"])) == {"y": (-W).tolist(), "w": W.tolist()}


def test_each_call_has_its_own_temporaries(session):
    keep(session, twice=scaling(2), outer=forwarding("twice"))
    steps = [calling(name, ["x"], x="x") for name in ["twice", "outer", "twice"]]
    assert values(run(session, *steps, returns=["x"], inputs={"x": 1})) == {"x": 8}


def test_a_call_finds_tensors_and_programs_as_they_are_now(session):
    keep(session, inner=SCORE, outer=forwarding("inner"))
    x = {"dtype": "float32", "data": [[1, 2, 3]]}
    assert invoke(session, "outer", x=x) == {"y": [[7, -1]]}
    session.put(w=2 * W[:1])
    assert invoke(session, "outer", x=x) == {"y": [[14]]}
    keep(session, inner=scaling(3))
    assert invoke(session, "outer", x=x) == {"y": [[3, 6, 9]]}
    ask(session, "DELETE", "inner").ok()
    problem(attempt(session, "outer", x=x), 404, "program_not_found", "'inner'", step=0)
    assert describe(session, "outer")["results"] == {"y": {"dtype": None, "shape": None}}


def test_caller_and_callee_see_each_others_writes_in_order(session):
    keep(session, bump=BUMP)
    steps = [
        step("add_", input="count", other=1),
        calling("bump", ["first"], by=10),
        step("mul_", input="count", other=2),
        calling("bump", ["second"], by="count"),
    ]
    reply = run(session, *steps, returns=["first", "second", "count"])
    assert values(reply) == {"first": 11, "second": 44, "count": 44}
    assert reply.json()["stored"]["count"]["version"] == versions(session)["count"]


def test_a_callee_writes_the_stored_tensor_that_its_caller_shadows(session):
    keep(session, bump=BUMP)
    reply = run(
        session, calling("bump", [None], by="count"), returns=["count"], inputs={"count": 7}
    )
    assert (values(reply), session.get("count")) == ({"count": 7}, 7)
    run(session, step("clone", "count", input=1), calling("bump", [None], by="count")).ok()
    assert session.get("count") == 8


@pytest.mark.parametrize("size", [3, 5000])
def test_an_argument_keeps_its_value_when_its_tensor_is_overwritten(session, size):
    v = np.arange(size, dtype=np.float32)
    steps = [
        step("index_fill_", input="v", dim=0, index=[1], value=-1),
        step("mul_", input="v", other=2),
        step("sub", "change", input="v", other="x"),
    ]
    session.put(v=v)
    keep(session, p=program(["x"], *steps, returns=["x", "change"]))
    after = np.where(v == 1, -2, 2 * v)
    assert invoke(session, "p", x="v") == as_lists({"x": v, "change": after - v})
    assert session.get("v").tolist() == after.tolist()


def test_a_callee_renames_deletes_and_creates(session):
    steps = [
        rename("w", "moved"),
        step("delete", input="count"),
        step("clone", input="x", out="made"),
        step("append_", input="made", other=[9]),
    ]
    keep(session, p=program(["x"], *steps))
    call = calling("p", x=[8])
    problem(run(session, call, step("neg", "t", input="w")), 404, "tensor_not_found", step=1)
    reply = run(session, call, step("sum", "t", input="moved"), returns=["t", "made"])
    assert values(reply) == {"t": 3, "made": [8, 9]}
    assert sorted(reply.json()["stored"]) == ["made", "moved"]
    assert sorted(reply.json()["deleted"]) == ["count", "w"]
    assert list(versions(session)) == ["made", "moved"]


def test_a_failure_undoes_the_writes_of_caller_and_callee(session):
    keep(session, take=TAKE, bump=BUMP)
    before = whole_state(session)
    late = [
        step("add", "far", input="count", other=50),
        step("take", input="w", index="far", out="t"),
    ]
    for reply in [
        attempt(session, "take", at=[6]),
        run(session, step("neg_", input="w"), calling("take", ["y"], at=[6]), returns=["y"]),
        run(session, calling("bump", [None], by=1), *late),
    ]:
        problem(reply, 422, "index_out_of_range")
    assert whole_state(session) == before


def test_shapes_that_depend_on_data_cross_calls(session):
    positive = [
        step("gt", "mask", input="x", other=0),
        step("masked_select", "y", input="x", mask="mask"),
    ]
    pairs = {"a": {"shape": ["n"]}, "b": {"shape": ["n"]}}
    keep(
        session,
        positive=program(["x"], step("add_", input="count", other=1), *positive, returns=["y"]),
        dot=program(
            pairs,
            step("mul", "t", input="a", other="b"),
            step("sum", "y", input="t"),
            returns=["y"],
        ),
    )
    steps = [
        calling("positive", ["a"], x="u"),
        calling("positive", ["b"], x="v"),
        calling("dot", ["y"], a="a", b="b"),
    ]
    keep(session, p=program(["u", "v"], *steps, returns=["y", "a"]))
    assert invoke(session, "p", u=[2, -1, 3], v=[0, 10, 0, 100]) == {"y": 320, "a": [2, 3]}
    assert invoke(session, "p", u=[0], v=[-1, -2]) == {"y": 0, "a": []}
    problem(attempt(session, "p", u=[2, 3], v=[1, 0]), 422, "invalid_shape", step=2)
    assert session.get("count") == 4


def test_an_error_counts_the_outermost_steps_and_names_the_innermost(session):
    padding = [step("neg", "t", input="w")]
    outer = program(["at"], *padding, calling("take", ["y"], at="at"), returns=["y"])
    keep(session, take=TAKE, outer=outer)
    steps = [*padding * 3, calling("outer", ["y"], at="at")]
    for at, code in [([6], "index_out_of_range"), ([0.5], "invalid_value")]:
        problem(attempt(session, "take", at=at), 422, code, step=2)
        problem(attempt(session, "outer", at=at), 422, code, "'take', step 2", step=1)
        reply = run(session, *steps, returns=["y"], inputs={"at": at})
        problem(reply, 422, code, "'take', step 2", step=3)


def test_a_program_of_another_session_reads_its_own_tensors_and_programs(client, session, other):
    other.put(w=10 * W)
    keep(other, inner=SCORE, outer=forwarding("inner"))
    keep(session, inner=scaling(0))
    session.put(rows=floats([1, 2, 3]))
    run(session, calling("outer", session=other, out=["kept"], x="rows")).ok()
    assert (session.get("kept").tolist(), list(versions(other))) == ([[70, -10]], ["w"])

    body = {"steps": [calling("inner", ["y"], session=other, x=[[1, 0, 0]])], "return": ["y"]}
    assert values(client.request("POST", "/v1/run", body)) == {"y": [[10, 0]]}
    del body["steps"][0]["session"]
    problem(client.request("POST", "/v1/run", body), 422, "invalid_parameter", "session", step=0)

    other.call("delete", input="w")
    reply = run(session, calling("outer", ["y"], session=other, x="rows"), returns=["y"])
    problem(reply, 404, "tensor_not_found", "'w'", step=0)


def test_a_program_of_another_session_must_not_write_or_have_a_condition(session, other):
    other.put(count=np.array(0))
    keep(
        other,
        writes=program(["x"], step("add_", input="count", other="x"), returns=["count"]),
        through=forwarding("writes"),
        guarded=scaling(2) | {"if": {"lock": None}},
    )
    before = whole_state(session), whole_state(other)
    for name in ["writes", "through", "guarded"]:
        reply = run(session, calling(name, ["y"], session=other, x=1))
        problem(reply, 422, "invalid_parameter", "own session", step=0)
        problem(ask(session, "PUT", "p", forwarding(name, other)), 422, "invalid_parameter")
    assert (whole_state(session), whole_state(other)) == before


def test_a_call_that_names_its_own_session_sees_earlier_writes_and_makes_none(session):
    keep(session, bump=BUMP, peek=BUMP | {"steps": []})
    steps = [step("add_", input="count", other=3), calling("peek", ["y"], session=session, by=0)]
    assert values(run(session, *steps, returns=["y"])) == {"y": 3}
    keep(session, through=program([], calling("bump", [None], by=1)))
    for call in [calling("bump", session=session, by=1), calling("through", session=session)]:
        problem(run(session, call), 422, "invalid_parameter", "writes", step=0)
    assert session.get("count") == 3


def test_a_cycle_is_refused_within_a_session_and_across_two(session, other):
    keep(session, a=scaling(2), b=forwarding("a"))
    keep(other, c=forwarding("b", session))
    for closing in [forwarding("b"), forwarding("c", other)]:
        problem(ask(session, "PUT", "a", closing), 422, "invalid_parameter", "cycle")
    assert invoke(other, "c", x=1) == {"y": 2}


def test_programs_of_one_name_in_two_sessions_are_no_cycle(session, other):
    keep(other, p=scaling(2))
    keep(session, p=forwarding("p", other))
    assert invoke(session, "p", x=1) == {"y": 2}


def test_calls_nest_16_deep(session):
    keep(session, p1=scaling(2), **{f"p{n}": forwarding(f"p{n - 1}") for n in range(2, 17)})
    deepest = calling("p16", ["y"], x=1)
    assert values(run(session, deepest, returns=["y"])) == {"y": 2}
    assert invoke(session, "p16", x=1) == {"y": 2}
    problem(ask(session, "PUT", "p17", forwarding("p16")), 413, "limit_exceeded", "16")
    keep(session, p0=scaling(2), p1=forwarding("p0"))
    problem(run(session, deepest), 413, "limit_exceeded", "16", step=0)


def test_calls_come_to_at_most_100_000_steps(session):
    keep(session, long=program(["x"], *[step("t", "x", input="x")] * 1000, returns=["x"]))
    call, members = calling("long", ["x"], x="x"), {"returns": ["x"], "inputs": {"x": [[1, 2]]}}
    assert values(run(session, *[call] * 99, **members)) == {"x": [[1, 2]]}
    problem(run(session, *[call] * 101, **members), 413, "limit_exceeded", "100000")


def test_calls_that_multiply_are_refused_without_being_expanded(session):
    """Each is stored while its callee is trivial. Together they would make 100^6 calls."""
    keep(session, **{f"p{n}": program([]) for n in range(7)})
    keep(session, **{f"p{n}": program([], *[calling(f"p{n + 1}")] * 100) for n in range(6)})
    problem(attempt(session, "p0"), 413, "limit_exceeded")
    assert describe(session, "p0")["steps"] == 100
