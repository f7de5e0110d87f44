"""Decomposed layer norms, GELUs and attention, and graphs that only look like them."""

import math

import numpy as np
import pytest

from tests.onnx_models.support import (
    Oracle,
    assert_agrees,
    assert_agrees_at,
    assert_same,
    call,
    model_of,
    random_feeds,
)

LAYER_NORM = """
    mean = ReduceMean<axes = [-1]>(x)
    centred = Sub(x, mean)
    squares = Pow(centred, two)
    variance = ReduceMean<axes = [-1]>(squares)
    padded = Add(variance, epsilon)
    deviation = Sqrt(padded)
    unit = Div(centred, deviation)
    scaled = Mul(unit, gain)
    y = Add(scaled, bias)"""

GELU = """
    inner = Div(x, root)
    error = Erf(inner)
    shifted = Add(error, one)
    product = Mul(x, shifted)
    y = Mul(product, half)"""

TANH_GELU = """
    cube = Pow(x, three)
    small = Mul(cube, cubic)
    sum = Add(x, small)
    inner = Mul(sum, slope)
    curve = Tanh(inner)
    shifted = Add(curve, one)
    halved = Mul(x, half)
    y = Mul(halved, shifted)"""

ATTENTION = """
    turned = Transpose<perm = [0, 1, 3, 2]>(k)
    scores = MatMul(q, turned)
    scaled = Div(scores, root)
    masked = Add(scaled, mask)
    shares = Softmax<axis = -1>(masked)
    y = MatMul(shares, v)"""


def variant(inputs, nodes, weights, edits=None, also=None, opset=17, **changed):
    """The pattern with some text replaced, some weights changed, and `also` as a second result."""
    for old, new in (edits or {}).items():
        assert old in nodes
        nodes = nodes.replace(old, new)
    outputs = "float[] y" + (f", float[] {also}" if also else "")
    return model_of(f"({inputs}) => ({outputs})", nodes, opset, **weights | changed)


def variants(**changes):
    return pytest.mark.parametrize("change", changes.values(), ids=changes)


@variants(
    usual={},
    opset_11={"opset": 11},
    positive_axis={"edits": {"[-1]": "[2]"}},
    squared_by_a_product={"edits": {"Pow(centred, two)": "Mul(centred, centred)"}},
    swapped_operands={"edits": {"unit, gain": "gain, unit", "scaled, bias": "bias, scaled"}},
    no_gain={"edits": {"Mul(unit, gain)": "Identity(unit)"}},
    large_epsilon={"epsilon": 0.5},
    epsilon_for_each_column={"epsilon": np.linspace(0.1, 1, 8, dtype=np.float32)},
    epsilon_of_higher_rank={"epsilon": [[[[0.5]]]]},
    fourth_power={"two": 4.0},
    other_axis={"edits": {"[-1]": "[1]"}},
    two_axes={"edits": {"[-1]": "[1, 2]"}},
    mixed_axes={"edits": {"[-1]>(squares)": "[1]>(squares)"}},
    dims_not_kept={"edits": {"[-1]>": "[-1], keepdims = 0>"}},
    reversed_difference={"edits": {"Sub(x, mean)": "Sub(mean, x)"}},
    mean_of_another={"edits": {"[-1]>(x)": "[-1]>(z)"}},
    uncentred_numerator={"edits": {"Div(centred,": "Div(x,"}},
    gain_for_each_row={"gain": np.linspace(1, 2, 8, dtype=np.float32)[:, None]},
    scalar_gain={"gain": 2.0, "bias": [1.0]},
    bias_of_full_shape={"edits": {"scaled, bias": "scaled, z"}},
    deviation_returned={"also": "deviation"},
    unit_returned={"also": "unit"},
)
def test_layer_norm(session, rng, change):
    gain, bias = rng.standard_normal((2, 8), np.float32)
    weights = {"two": 2.0, "epsilon": 1e-5, "gain": gain, "bias": bias}
    # Equal sizes let a wrong axis pass every check of shapes.
    model = variant("float[N,8,8] x, float[N,8,8] z", LAYER_NORM, weights, **change)
    assert_agrees_at(session, model, rng, {"N": 8}, {"N": 1})


GELU_WEIGHTS = {
    "root": math.sqrt(2),
    "one": 1.0,
    "half": 0.5,
    "three": 3.0,
    "cubic": 0.044715,
    "slope": math.sqrt(2 / math.pi),
}
GELU_INPUTS = "float[N,50] x, float[N,50] z"


@variants(
    usual={},
    by_a_reciprocal={"edits": {"Div": "Mul"}, "root": math.sqrt(0.5)},
    halved_first={"edits": {"x, shifted": "half, x", "product, half": "shifted, product"}},
    halved_inside={"edits": {"x, shifted": "shifted, half", "product, half": "x, product"}},
    rough_root={"root": 1.414},
    times_the_root={"edits": {"Div": "Mul"}},
    root_over_x={"edits": {"x, root": "root, x"}},
    other_shift={"one": 1.001},
    other_factor={"half": 0.501},
    minus_one={"edits": {"Add": "Sub"}},
    gate_of_another={"edits": {"Mul(x,": "Mul(z,"}},
    factor_of_higher_rank={"half": [[[0.5]]]},
    factor_for_each_column={"half": [0.5] * 49 + [2.0]},
    error_returned={"also": "error"},
)
def test_gelu(session, rng, change):
    model = variant(GELU_INPUTS, GELU, GELU_WEIGHTS, **change)
    assert_agrees_at(session, model, rng, {"N": 4}, atol=2e-6)


@variants(usual={}, other_cubic={"cubic": 0.045}, other_slope={"slope": 0.8}, square={"three": 2.0})
def test_gelu_by_tanh(session, rng, change):
    model = variant(GELU_INPUTS, TANH_GELU, GELU_WEIGHTS, **change)
    assert_agrees_at(session, model, rng, {"N": 4}, atol=2e-6)


def test_a_pattern_follows_a_weight_that_is_rewritten(session, rng):
    model = variant(GELU_INPUTS, GELU, GELU_WEIGHTS)
    feeds = random_feeds(model, rng, {"N": 2})
    assert_agrees(session, model, feeds)
    session.put(**{"x/half": np.array(2, np.float32)})
    changed = variant(GELU_INPUTS, GELU, GELU_WEIGHTS, half=2.0)
    assert_same(call(session, feeds), Oracle(changed)(feeds))


HEADS = "float[B,2,T,8] q, float[B,2,T,8] k, float[B,2,T,8] v, float[B,1,1,T] mask"
ROOT = {"root": math.sqrt(8)}


@variants(
    usual={},
    opset_11={"opset": 11, "edits": {"axis = -1": "axis = 3"}},
    flattened_softmax={"opset": 11, "edits": {"axis = -1": "axis = 2"}},
    other_axis={"edits": {"axis = -1": "axis = 2"}},
    other_scale={"root": 0.7},
    negative_scale={"root": -2.0},
    multiplied={"edits": {"Div": "Mul"}},
    scale_for_each_head={"root": [[[1.0]], [[3.0]]]},
    unscaled={"edits": {"Div(scores, root)": "Identity(scores)"}},
    unmasked={"edits": {"(masked)": "(scaled)"}},
    mask_first={"edits": {"scaled, mask": "mask, scaled"}},
    mask_subtracted={"edits": {"Add": "Sub"}},
    masked_before_scaling={
        "edits": {
            "Div(scores, root)": "Add(scores, mask)",
            "Add(scaled, mask)": "Div(scaled, root)",
        }
    },
    shared_keys={"edits": {"(k)": "(keys)"}, "keys": np.eye(8, dtype=np.float32)[None, None]},
    values_first={"edits": {"shares, v": "v, shares"}},
    keys_not_turned={"edits": {"q, turned": "q, k"}},
    log_softmax={"edits": {"Softmax": "LogSoftmax"}},
    shares_returned={"also": "shares"},
)
def test_attention(session, rng, change):
    model = variant(HEADS, ATTENTION, ROOT, **change)
    assert_agrees_at(session, model, rng, {"B": 2, "T": 8}, {"B": 1, "T": 8}, atol=2e-5)


@pytest.mark.parametrize("hidden", [-1e9, np.finfo(np.float32).min, -np.inf])
def test_attention_with_padding(session, rng, hidden):
    """The last sentence is all padding: its shares are even, or NaN if the mask is infinite."""
    q, k, v = rng.standard_normal((3, 3, 2, 21, 8), np.float32)
    kept = np.arange(21) < np.array([21, 4, 0])[:, None]
    mask = np.where(kept, 0, hidden).astype(np.float32)[:, None, None]
    feeds = {"q": q, "k": k, "v": v, "mask": mask}
    assert_agrees(session, variant(HEADS, ATTENTION, ROOT), feeds)
