"""Convolutions of 3 x 3 with many channels, which a model computes by Winograd's method."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.onnx_models.support import call, upload


def convolution(weight, bias, pads):
    node = helper.make_node("Conv", ["x", "w", "b"], ["y"], pads=pads)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    weights = [numpy_helper.from_array(weight, "w"), numpy_helper.from_array(bias, "b")]
    graph = helper.make_graph([node], "g", [x], [y], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def exactly(x, weight, bias, pads):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), pads[::2], pads[1::2]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    sums = np.tensordot(windows, weight, ((1, 4, 5), (1, 2, 3))) + bias
    return sums.transpose(0, 3, 1, 2).astype(np.float32)


def small_integers(rng, *shape):
    return rng.integers(-4, 5, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "filters", "pads"),
    [
        ((1, 32, 6, 6), 32, [0, 0, 0, 0]),
        ((5, 33, 7, 7), 70, [1, 1, 1, 1]),
        ((2, 40, 21, 10), 35, [1, 0, 2, 3]),
        ((1, 32, 4, 139), 32, [1, 1, 1, 1]),
        ((1, 270, 2, 3), 130, [5, 4, 5, 4]),
    ],
)
def test_small_integers_are_exact_whatever_the_shape(session, rng, shape, filters, pads):
    weight, bias = small_integers(rng, filters, shape[1], 3, 3), small_integers(rng, filters)
    upload(session, convolution(weight, bias, pads)).ok()
    for _ in range(2):  # the second finds the kernels cached
        x = small_integers(rng, *shape)
        np.testing.assert_array_equal(call(session, {"x": x})["y"], exactly(x, weight, bias, pads))


@pytest.mark.parametrize("outlier", [np.inf, np.nan, 2.0**100])
def test_an_outlier_reaches_only_its_own_windows(session, rng, outlier):
    weight, bias = np.abs(small_integers(rng, 32, 32, 3, 3)) + 1, small_integers(rng, 32)
    x = small_integers(rng, 1, 32, 9, 9)
    x[0, 7, 4, 5] = outlier
    upload(session, convolution(weight, bias, [1] * 4)).ok()
    expected = exactly(x, weight, bias, [1] * 4)
    np.testing.assert_allclose(call(session, {"x": x})["y"], expected, rtol=1e-6)


def test_a_write_to_the_weights_is_seen(session, rng):
    weight, bias = small_integers(rng, 32, 32, 3, 3), small_integers(rng, 32)
    x = small_integers(rng, 1, 32, 8, 8)
    (name, _) = upload(session, convolution(weight, bias, [0] * 4)).ok().json()["weights"]
    call(session, {"x": x})
    session.store("add_", input=name, other=1)
    expected = exactly(x, weight + 1, bias, [0] * 4)
    np.testing.assert_array_equal(call(session, {"x": x})["y"], expected)
