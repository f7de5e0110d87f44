"""What is known of a program before it runs: whether it can, and the types of its results."""

import numpy as np
import pytest

from tests.programs.stored import (
    KEY_PREFIX,
    SCORE,
    W,
    ask,
    calling,
    describe,
    invoke,
    keep,
    listing,
    program,
    run,
    scaling,
    typed,
)
from tests.programs.support import step


def on(shape, *steps, returns=("y",)):
    return program({"x": typed("float32", *shape)}, *steps, returns=returns)


def of_x(op, to="y", **params):
    return step(op, to, input="x", **params)


TOO_WIDE = of_x("linear", weight="w")
CANNOT_RUN = {
    "a wrong rank": (on(["b", "s", "t"], of_x("mm", other="x")), "invalid_shape"),
    "a wrong inner dim": (on(["b", "s", 4], TOO_WIDE), "invalid_shape"),
    "fixed dims that do not broadcast": (
        on(["b", "s", 4], of_x("add", other="w")),
        "invalid_shape",
    ),
    "a missing tensor after a step that some sizes fail": (
        on(["b", "s"], TOO_WIDE, step("add", "y", input="y", other="nosuch")),
        "tensor_not_found",
    ),
    "a missing result": (on(["b", "s"], TOO_WIDE, returns=["nosuch"]), "tensor_not_found"),
    "too large a k": (on([3], of_x("topk", ["y", None], k=5)), "invalid_parameter"),
}


@pytest.mark.parametrize("case", CANNOT_RUN)
def test_a_program_that_no_sizes_suit_is_refused(session, case):
    session.put(w=W)
    body, code = CANNOT_RUN[case]
    assert ask(session, "PUT", "p", body).json()["code"] == code


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        (on(["n"], of_x("reshape", shape=[-1, 28, 28])), [784]),
        (on(["n", 3], of_x("reshape", shape=[32, 32, 3])), [1024, 3]),
        (on(["b", "d"], TOO_WIDE), [5, 3]),
        (on(["n"], of_x("slice", slice=":100"), step("matmul", "y", input="y", other="w")), [2]),
    ],
)
def test_a_program_that_few_sizes_suit_is_stored(session, body, shape):
    session.put(w=W)
    keep(session, p=body)
    assert "y" in invoke(session, "p", x=np.ones(shape).tolist())


def test_a_search_can_be_stored_before_its_table_has_rows(session):
    session.put(table=np.zeros((0, 3), np.float32))
    scores = step("matmul", "scores", input="table", other="x")
    keep(session, p=on([3], scores, step("topk", [None, "y"], input="scores", k=2)))
    session.store("append_", input="table", other=W)
    assert invoke(session, "p", x=[0, 1, 0]) == {"y": [1, 0]}


@pytest.mark.parametrize(
    ("steps", "shape"),
    [
        ([of_x("slice", slice="1000:")], [None, 3]),
        ([of_x("slice", slice=":1000")], [None, 3]),
        ([of_x("topk", ["z", None], k=5, dim=0), of_x("slice", slice=":100")], [None, 3]),
        ([of_x("topk", ["y", None], k=900, dim=0)], [900, 3]),
        ([step("cat", "y", tensors=["x", "x"])], [None, 3]),
    ],
)
def test_a_result_has_only_the_dims_that_hold_for_any_batch(session, steps, shape):
    assert keep(session, p=on(["batch", 3], *steps))["results"]["y"]["shape"] == shape


def test_a_program_that_can_no_longer_run_says_why(session):
    session.put(w=W)
    assert "problem" not in keep(session, score=SCORE)
    session.client.request("DELETE", session.tensor_path("w")).ok()
    assert "no tensor 'w'" in describe(session, "score")["problem"]
    assert "no tensor 'w'" in listing(session)["programs"][0]["problem"]
    assert session.client.request("GET", f"{session.path}/v2/models/score/ready").status == 404


@pytest.mark.parametrize(
    "meddling",
    [
        step("clone", input=[1.5], out=KEY_PREFIX + "p"),
        step("sum", "y", input=KEY_PREFIX + "p"),
        step("delete", input=KEY_PREFIX + "p"),
    ],
)
def test_calling_a_program_does_not_let_a_step_name_its_source(session, meddling):
    keep(session, p=scaling(2))
    assert run(session, calling("p", x=1), meddling).json()["code"] == "invalid_name"
    assert invoke(session, "p", x=3) == {"y": 6}


def test_the_inputs_of_called_programs_count_toward_a_limit(session):
    keep(session, wide=program([], inputs={f"x{i}": 0 for i in range(1000)}))
    assert run(session, *[calling("wide")] * 1001).json()["code"] == "limit_exceeded"
