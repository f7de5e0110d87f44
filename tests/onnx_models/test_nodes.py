"""ONNX's own node tests: each is right or refused, and those that are listed are not refused.

TEST_ONNX_CASES is a regex that picks cases by name.
"""

import os
import re

import ml_dtypes
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

from tests.onnx_models import node_cases
from tests.onnx_models.support import assert_same, call, upload
from tests.support.client import Refused

PICKED = os.environ.get("TEST_ONNX_CASES", "")
BATCHES = 1 if PICKED else 4
REFUSALS = (400, 413, 422)
BFLOAT16_RTOL = 2**-6  # as in ONNX's own runner


def runtime(model):
    return onnxruntime.InferenceSession(model)


# The listed cases that are refused, and why.
REFUSED = {}

# The listed cases that miss their expected outputs, and the tolerances within which they must agree
# with ONNX's reference evaluator or ONNX Runtime instead.
DISPUTED = {
    # The outputs are the fused operator's. The graph takes the logarithm of a sum that rounds to 1.
    r"test_logsoftmax_small_log_probability_.*_expanded": (ReferenceEvaluator, 1e-3),
    # The outputs count taps past the padding, as neither the definition nor ONNX Runtime does.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        runtime,
        1e-3,
    ),
    # The case's tolerance is less than one unit in the last place of a float16.
    r"test_attention_4d_causal_fp16_expanded": (ReferenceEvaluator, 2**-9),
}


def dispute_of(case):
    return next((how for name, how in DISPUTED.items() if re.match(name, case.name)), None)


@pytest.fixture(scope="module")
def cases():
    return node_cases.load()


def run(session, case):
    upload(session, case.model).ok()
    assert all(map(node_cases.has_tensord_dtype, case.feeds.values())), "it cannot be called"
    results = call(session, case.feeds)
    assert sorted(results) == sorted(case.expected)
    if dispute := dispute_of(case):
        evaluator, rtol = dispute
        outputs = evaluator(case.model).run(list(case.expected), case.feeds)
        assert_same(results, dict(zip(case.expected, outputs, strict=True)), rtol, case.atol)
        return
    for name, expected in case.expected.items():
        assert node_cases.has_tensord_dtype(expected), f"no tensor can be its {name}"
        rtol = max(case.rtol, BFLOAT16_RTOL) if expected.dtype == ml_dtypes.bfloat16 else case.rtol
        assert_same({name: results[name]}, {name: expected}, rtol, case.atol)


def complaint(session, case):
    """What is wrong with the outcome of a case, or None."""
    try:
        run(session, case)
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


@pytest.mark.parametrize("batch", range(BATCHES))
def test_each_case_is_right_or_refused(session, cases, batch):
    picked = [case for case in cases if re.search(PICKED, case.name)][batch::BATCHES]
    assert picked
    complaints = [f"{case.name}: {text}" for case in picked if (text := complaint(session, case))]
    if complaints:
        lines = [f"{len(complaints)} of {len(picked)} cases fail", *complaints]
        pytest.fail("\n".join(lines), pytrace=False)


def test_97_percent_of_the_listed_cases_must_pass(cases):
    listed = {case.name for case in cases if node_cases.is_listed(case)}
    assert len(listed) > 1000
    assert REFUSED.keys() <= listed
    assert len(REFUSED) + sum(map(bool, map(dispute_of, cases))) <= 0.03 * len(listed)
