"""A refusal names its step, comes as early as it can, and changes nothing."""

import numpy as np
import pytest

from tests.programs.support import as_lists, floats, refusal, step

# Each is wrong whatever the tensors hold: (step, status, code).
STATIC_FAULTS = {
    "op": (step("summ", input="x", to="t"), 404, "op_not_found"),
    "tensor": (step("neg", input="nowhere", to="t"), 404, "tensor_not_found"),
    "unknown key": (step("sum", input="x", dimm=0, to="t"), 422, "invalid_parameter"),
    "missing key": (step("add", input="x", to="t"), 422, "invalid_parameter"),
    "shape": (step("add", input="x", other=[1, 2], to="t"), 422, "invalid_shape"),
    "dtype": (step("bitwise_and", input="x", other="x", to="t"), 422, "invalid_dtype"),
    "in-place dtype": (step("add_", input="n", other="x"), 422, "invalid_dtype"),
    "result count": (step("topk", input="x", k=1, to=["a", "b", "c"]), 422, "invalid_parameter"),
}
# Only running this shows that it divides by zero.
DIVIDE = step("remainder", input="n", other="n", to="quotient")


@pytest.fixture(autouse=True)
def operands(session):
    session.put(x=floats(1, 2, 3), n=np.array([1, 0, 7]))


@pytest.mark.parametrize("fault", STATIC_FAULTS)
@pytest.mark.parametrize("position", [0, 2])
def test_an_error_names_its_step(session, fault, position):
    bad, status, code = STATIC_FAULTS[fault]
    steps = [step("add_", input="x", other=1)] * 3
    steps.insert(position, bad)
    problem = refusal(session, steps)
    assert (problem["status"], problem["code"], problem["step"]) == (status, code, position)


@pytest.mark.parametrize("fault", STATIC_FAULTS)
@pytest.mark.parametrize(
    "between",
    [step("neg", input="quotient", to="u"), step("nonzero", input="quotient", to="u")],
    ids=["neg", "nonzero"],
)
def test_static_errors_are_found_before_anything_is_computed(session, between, fault):
    assert refusal(session, [DIVIDE, between], returns=["u"])["step"] == 0
    bad, _, code = STATIC_FAULTS[fault]
    problem = refusal(session, [DIVIDE, between, bad], returns=["u"])
    assert (problem["code"], problem["step"]) == (code, 2)


def test_an_unknown_return_is_found_before_anything_is_computed(session):
    steps = [DIVIDE, step("nonzero", input="quotient", out="u")]
    problem = refusal(session, steps, returns=["nowhere"])
    assert problem["code"] == "tensor_not_found"
    assert "nowhere" in problem["detail"]


def test_a_shape_that_depends_on_data_is_checked_once_known(session):
    steps = [
        step("nonzero", input="n", to="places"),
        step("add_", input="x", other=1),
        step("reshape", input="places", shape=[3], to="places"),
    ]
    problem = refusal(session, steps, returns=["places"])
    assert (problem["code"], problem["step"]) == ("invalid_shape", 2)
    steps[2]["shape"] = [2]
    assert as_lists(session.run(steps, ["places", "x"])) == {"places": [0, 2], "x": [2, 3, 4]}


def test_each_step_of_a_fused_chain_reports_its_own_error(session):
    def chain(index, divisor):
        return [
            step("abs", input=index, to="index"),
            step("index_select", input="n", dim=0, index="index", to="t"),
            step("add", input="t", other=1, to="t"),
            step("remainder", input="t", other=divisor, to="t"),
            step("sum", input="t", out="total"),
        ]

    problem = refusal(session, chain("n", 2))
    assert (problem["code"], problem["step"], problem["param"]) == (
        "index_out_of_range",
        1,
        "index",
    )
    assert "7" in problem["detail"]
    problem = refusal(session, chain([0, 1, 2], "n"))
    assert (problem["code"], problem["step"]) == ("division_by_zero", 3)


def test_a_step_fails_even_if_nothing_uses_its_result(session):
    problem = refusal(session, [DIVIDE, step("add_", input="x", other=1)])
    assert (problem["code"], problem["step"]) == ("division_by_zero", 0)


def test_a_step_fails_even_if_only_its_sound_part_is_used(session):
    steps = [DIVIDE, step("slice", input="quotient", slice="0:1", out="first")]
    assert refusal(session, steps)["step"] == 0


def test_of_two_failing_steps_the_earlier_is_named(session):
    steps = [
        DIVIDE,
        step("take", input="x", index="n", out="taken"),
        step("neg", input="quotient", out="late"),
    ]
    assert refusal(session, steps)["step"] == 0


@pytest.mark.parametrize(
    "fields",
    [
        {"steps": {"op": "neg"}},
        {"steps": ["neg"]},
        {"steps": [{"input": "x", "as": "t"}]},
        {"steps": [step("neg", input="x", to=3)]},
        {"steps": [step("neg", input="x", to="NaN")]},
        {"steps": [], "inputs": [1]},
        {"steps": [], "returns": [1]},
        {"steps": [], "retrun": ["x"]},
    ],
    ids=str,
)
def test_a_malformed_program_is_refused(session, fields):
    assert refusal(session, **fields)["status"] in {400, 422}


def test_checking_ahead_does_not_trust_a_value_that_data_will_change(session):
    steps = [
        step("zeros", shape=[], dtype="int64", out="n"),
        step("nonzero", input=[1, 0, 1], to="i"),
        step("numel", input="i", to="k"),
        step("add_", input="n", other="k"),
        step("div", input=10, other="n", rounding_mode="floor", to="q"),
    ]
    assert session.run(steps, ["q"])["q"] == 5
