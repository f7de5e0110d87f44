"""Rare attributes, and those that are valid protobuf but make no sense."""

import time

import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.onnx_models.support import assert_agrees_at, call, model_of, upload
from tests.support.server import Server


def refusal(session, model):
    reply = upload(session, model)
    assert reply.status >= 400, reply.body
    return reply.json()["code"], reply.json()["detail"]


@pytest.mark.parametrize("auto_pad", ["NOTSET", "SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("size", [8, 9, 10])
def test_a_transposed_convolution_grows_at_its_end(session, rng, auto_pad, size):
    window = f'strides = [4], output_shape = [{size}], auto_pad = "{auto_pad}"'
    model = model_of(
        "(float[1,1,2] x) => (float[] y)",
        f"y = ConvTranspose<{window}>(x, w)",
        w=[[[1.0, 2, 3]]],
    )
    assert_agrees_at(session, model, rng)


@pytest.mark.parametrize(
    ("way", "nearest", "before", "after", "place", "taken"),
    [
        ("asymmetric", "ceil", 7, 2, 1, 4),
        ("half_pixel", "ceil", 14, 1, 0, 7),
        ("half_pixel", "floor", 14, 19, 9, 6),
    ],
)
def test_a_tie_survives_a_rounded_scale(session, way, nearest, before, after, place, taken):
    modes = f'coordinate_transformation_mode = "{way}", nearest_mode = "round_prefer_{nearest}"'
    nodes = f"y = Resize<{modes}>(x, , , sizes)"
    upload(session, model_of("(float[N] x) => (float[] y)", nodes, sizes=[after])).ok()
    assert call(session, {"x": np.arange(before, dtype=np.float32)})["y"][place] == taken


def test_a_stash_type_of_zero_is_the_default(session):
    nodes = "y, mean = LayerNormalization<stash_type = 0>(x, w)"
    upload(session, model_of("(double[2] x) => (float[] mean)", nodes, w=np.ones(2))).ok()
    mean = call(session, {"x": np.array([1.0, 4])})["mean"]
    assert (mean.dtype, mean.tolist()) == (np.float32, [2.5])


def test_parts_that_are_not_outputs_take_no_memory():
    nodes = " ".join(f"y{i} = Split<num_outputs = 65536>(x)" for i in range(20))
    with Server("--max-memory", "16M") as server:
        session = server.client().session()
        upload(session, model_of("(float[N] x) => (float[] y19)", nodes, 18)).ok()
        assert call(session, {"x": np.array([7, 8], np.float32)})["y19"].tolist() == [7]


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Slice(many, one, three) y = Reshape(x, s)",
        "a = Reshape(x, few) b = NonZero(x) y = Reshape(x, few)",
        "s = Slice(given, one, three) y = Reshape(x, s)",
    ],
    ids=["from a large weight", "from a weight, after a run", "from a large argument"],
)
def test_a_shape_that_is_stored_but_does_not_fold(session, nodes):
    x, many = np.arange(6, dtype=np.float32), np.arange(1, 1001)
    weights = {"many": many, "few": [2, 3], "one": [1], "three": [3]}
    upload(session, model_of("(float[6] x, int64[N] given) => (float[] y)", nodes, **weights)).ok()
    assert call(session, {"x": x, "given": many})["y"].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_the_lowest_integer_is_not_tried_as_a_batch_size(session):
    nodes = f"y = Transpose<perm = [0, {-(2**63)}]>(x)"
    code, detail = refusal(session, model_of("(float[N,3] x) => (float[] y)", nodes))
    assert code == "invalid_parameter", detail


@pytest.mark.parametrize(
    "node",
    [
        "y = Dropout(kept, ratio, on)",
        "y = Dropout(kept, , on)",
        "y = BatchNormalization<training_mode = 1>(kept, w, w, w, w)",
        "y, mean, variance = BatchNormalization(kept, w, w, w, w)",
    ],
)
def test_training_is_refused_even_after_a_shape_that_depends_on_data(session, node):
    nodes = f"kept = Compress<axis = 0>(x, keep) {node}"
    signature = "(float[3,2] x, bool[3] keep) => (float[] y)"
    model = model_of(signature, nodes, ratio=0.5, on=True, w=[1.0, 2.0])
    code, detail = refusal(session, model)
    assert (code, "training mode" in detail) == ("unsupported_model", True)


def test_a_mode_that_is_an_argument_is_refused_by_the_call(session):
    model = model_of("(float[2] x, bool on) => (float[] y)", "y = Dropout(x, , on)")
    upload(session, model).ok()
    replies = [
        session.client.request(
            "POST", f"{session.path}/programs/x", {"inputs": {"x": [1, 2], "on": on}}
        ).json()
        for on in (False, True)
    ]
    assert replies[0]["results"]["y"]["data"] == [1, 2]
    assert replies[1]["code"] == "unsupported_model"


def stump(inputs=("x",), **changes):
    attributes = {
        "nodes_modes": numpy_helper.from_array(np.array([4], np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.array([1], np.float32)),
        "leaf_weights": numpy_helper.from_array(np.array([10, 20], np.float32)),
        "nodes_featureids": [0],
        "nodes_truenodeids": [0],
        "nodes_falsenodeids": [1],
        "nodes_trueleafs": [1],
        "nodes_falseleafs": [1],
        "nodes_missing_value_tracks_true": [1],
        "leaf_targetids": [0, 0],
        "tree_roots": [0],
    }
    node = helper.make_node(
        "TreeEnsemble", inputs, ["y"], domain="ai.onnx.ml", **attributes | changes
    )
    return model_of("(float[N,1] x) => (float[] y)", [node], ml=5)


def test_the_stump_that_the_next_test_spoils_is_sound(session):
    upload(session, stump()).ok()
    y = call(session, {"x": np.array([[1], [2], [np.nan]], np.float32)})["y"]
    assert y.tolist() == [[10], [20], [10]]


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (stump(nodes_modes=[4.5]), "has 4.5 for an integer"),
        (stump([], input=numpy_helper.from_array(np.ones((1, 1), np.float32))), "has no input"),
    ],
    ids=["a fractional mode", "an attribute for an input"],
)
def test_a_senseless_tree_is_refused(session, model, fault):
    code, detail = refusal(session, model)
    assert (code, fault in detail) == ("invalid_file", True), detail


def test_a_deep_tree_stops_at_the_deadline(session):
    depth = 200_000
    node = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        tree_roots=[0],
        nodes_featureids=[0] * depth,
        nodes_modes=numpy_helper.from_array(np.zeros(depth, np.uint8)),
        nodes_splits=numpy_helper.from_array(np.ones(depth, np.float32)),
        nodes_truenodeids=[*range(1, depth), 0],
        nodes_trueleafs=[0] * (depth - 1) + [1],
        nodes_falsenodeids=[0] * depth,
        nodes_falseleafs=[1] * depth,
        leaf_targetids=[0],
        leaf_weights=numpy_helper.from_array(np.ones(1, np.float32)),
    )
    upload(session, model_of("(float[N,1] x) => (float[] y)", [node], ml=5)).ok()
    session.call("zeros", shape=[10**6, 1], dtype="float32", out="rows")
    began = time.monotonic()
    path = f"{session.path}/programs/x?timeout=0.2"
    reply = session.client.request("POST", path, {"inputs": {"x": "rows"}})
    assert reply.status == 504
    assert time.monotonic() - began < 5
