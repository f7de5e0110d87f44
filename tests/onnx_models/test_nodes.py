"""ONNX's own node tests: each is right or refused, and those that are listed are not refused.

TEST_ONNX_CASES is a regex that picks cases by name.
"""

import os
import re

import ml_dtypes
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from tests.onnx_models import node_cases
from tests.onnx_models.support import Oracle, assert_same, call, upload
from tests.support.client import Refused
from tests.support.settings import SMALL

PICKED = os.environ.get("TEST_ONNX_CASES", "")
REFUSALS = (400, 413, 422)
BFLOAT16_RTOL = 2**-6  # as in ONNX's own runner

# The listed cases that are refused, and why.
REFUSED = {}

# The listed cases that miss their own tolerance, and the one that they meet. They do not pass.
INEXACT = {
    # Two of its float16 results are off by two units in the last place, and it allows one.
    "test_attention_4d_causal_fp16_expanded": 2**-9,
}


def by_onnx(case):
    results = ReferenceEvaluator(case.model).run(None, case.feeds)
    return dict(zip(case.expected, results, strict=True))


def by_onnx_runtime(case):
    return Oracle(case.model)(case.feeds)


# Cases whose recorded results are doubtful, and what must be matched in their place. Like the
# refused ones, they count as not passing.
DISPUTED = {
    # These need log1p, but their graphs take the log of a sum that has rounded to 1.
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": by_onnx,
    # It counts the overhang of a last window as padding. ONNX Runtime and PyTorch do not.
    r"test_averagepool_3d_dilations_large_.*_pad_is_1_ceil_mode_is_True": by_onnx_runtime,
}


def arbiter_of(name):
    return next((each for names, each in DISPUTED.items() if re.fullmatch(names, name)), None)


@pytest.fixture(scope="module")
def cases():
    return node_cases.load()


def as_written(case):
    return case.model, case.feeds


def with_constants(case):
    """The arguments become constants, which the importer may fold."""
    model = onnx.load_from_string(case.model)
    for name, value in case.feeds.items():
        tensor = onnx.numpy_helper.from_array(value)
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [name], value=tensor))
    del model.graph.input[:]
    if all(opset.domain for opset in model.opset_import):
        model.opset_import.add(version=onnx.defs.onnx_opset_version())
    return model, {}


def with_free_sizes(case):
    """No size is declared, so none is known when the model is stored."""
    model = onnx.load_from_string(case.model)
    for value in [*model.graph.input, *model.graph.output]:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
    del model.graph.value_info[:]
    return model, case.feeds


def run(session, case, form):
    model, feeds = form(case)
    upload(session, model).ok()
    assert all(map(node_cases.has_tensord_dtype, feeds.values())), "it cannot be called"
    results = call(session, feeds)
    assert sorted(results) == sorted(case.expected)
    arbiter = arbiter_of(case.name)
    for name, expected in (arbiter(case) if arbiter else case.expected).items():
        assert node_cases.has_tensord_dtype(expected), f"no tensor can be its {name}"
        rtol = max(case.rtol, BFLOAT16_RTOL) if expected.dtype == ml_dtypes.bfloat16 else case.rtol
        assert_same(
            {name: results[name]}, {name: expected}, INEXACT.get(case.name, rtol), case.atol
        )


def complaint(session, case, form):
    """What is wrong with the outcome of a case, or None."""
    try:
        run(session, case, form)
    except Refused as refusal:
        allowed = case.name in REFUSED or not node_cases.is_listed(case)
        if allowed and refusal.status in REFUSALS:
            return None
        return f"refused with {refusal.status}: {refusal.problem['detail']}"
    except AssertionError as difference:
        return f"WRONG: {' '.join(str(difference).split())[:400]}"
    except Exception as failure:
        failure.add_note(f"in {case.name}")
        raise
    return "passes, so it must leave REFUSED" if case.name in REFUSED else None


@pytest.mark.parametrize("form", [as_written, with_constants, with_free_sizes])
def test_each_case_is_right_or_refused(session, cases, form):
    picked = [case for case in cases if re.search(PICKED, case.name)]
    assert picked
    if form is not as_written:
        if SMALL:
            pytest.skip("this form differs only in the importer, and the device is slow")
        picked = list(filter(node_cases.is_listed, picked))
    complaints = [
        f"{case.name}: {text}" for case in picked if (text := complaint(session, case, form))
    ]
    if complaints:
        lines = [f"{len(complaints)} of {len(picked)} cases fail", *complaints]
        pytest.fail("\n".join(lines), pytrace=False)


def test_97_percent_of_the_listed_cases_must_pass(cases):
    listed = {case.name for case in cases if node_cases.is_listed(case)}
    assert len(listed) > 1000
    assert REFUSED.keys() <= listed
    assert len({*REFUSED, *INEXACT, *filter(arbiter_of, listed)}) <= 0.03 * len(listed)


def test_each_disputed_case_is_one_that_its_arbiter_fails(cases):
    for names, arbiter in DISPUTED.items():
        disputed = [case for case in cases if re.fullmatch(names, case.name)]
        assert disputed
        for case in disputed:
            with pytest.raises(AssertionError, match="Not equal to tolerance"):
                assert_same(arbiter(case), case.expected, case.rtol, case.atol)
