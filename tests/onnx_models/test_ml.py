"""The operators of ai.onnx.ml, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.onnx_models.support import (
    Oracle,
    assert_agrees,
    assert_agrees_at,
    assert_same,
    call,
    model_of,
    upload,
)

FEATURES = 4
ROWS = {"N": 9}, {"N": 1}
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
LABELS = [3, 7, 20]
THRESHOLDS = [-1.0, -0.5, 0.0, 0.5, 1.0]
VALUES, CLASSES = {"y": "float"}, {"label": "int64", "y": "float"}


def node_of(op, inputs, outputs, **attributes):
    return helper.make_node(op, inputs, list(outputs), domain="ai.onnx.ml", **attributes)


def single(op, outputs=VALUES, dtype="float", ml=3, **attributes):
    results = ", ".join(f"{kind}[] {name}" for name, kind in outputs.items())
    signature = f"({dtype}[N,{FEATURES}] x) => ({results})"
    return model_of(signature, [node_of(op, ["x"], outputs, **attributes)], ml=ml)


def tolerances(transform):
    """ONNX Runtime's inverse error function is an approximation, good to about 0.2%."""
    return {"rtol": 3e-3, "atol": 1e-3} if transform == "PROBIT" else {}


@pytest.mark.parametrize("dtype", ["float", "double", "int64", "int32"])
@pytest.mark.parametrize("count", [1, FEATURES])
def test_scaler(session, rng, dtype, count):
    offset, scale = rng.normal(size=(2, count)).tolist()
    model = single("Scaler", dtype=dtype, offset=offset, scale=scale)
    assert_agrees_at(session, model, rng, *ROWS)


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer(session, norm, dtype):
    x = np.array([[1, 2, 3, 4], [-5, 2, 0, 1], [0, 0, 0, 0], [-1, -2, -3, -4]], dtype)
    model = single("Normalizer", dtype=dtype.removesuffix("32"), norm=norm)
    assert_agrees(session, model, {"x": x})


@pytest.mark.parametrize("dtype", ["float", "int64"])
@pytest.mark.parametrize("shape", ["4", "N,4", "N,2,4"])
@pytest.mark.parametrize("places", [[3, 0, 3], [[1], [2]], 2], ids=str)
def test_array_feature_extractor(session, rng, dtype, shape, places):
    node = node_of("ArrayFeatureExtractor", ["x", "places"], ["y"])
    model = model_of(f"({dtype}[{shape}] x) => ({dtype}[] y)", [node], places=places)
    assert_agrees_at(session, model, rng, *ROWS)


def linear(rng, count):
    """Scores near a half, which every transform can take."""
    coefficients = rng.uniform(-0.05, 0.05, count * FEATURES).tolist()
    return {"coefficients": coefficients, "intercepts": rng.uniform(0.45, 0.55, count).tolist()}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_linear_regressor(session, rng, transform):
    model = single("LinearRegressor", targets=3, post_transform=transform, **linear(rng, 3))
    assert_agrees_at(session, model, rng, *ROWS, **tolerances(transform))


def test_linear_regressor_with_its_defaults(session, rng):
    model = single("LinearRegressor", coefficients=[1.0, -2, 3, 0.5])
    assert_agrees_at(session, model, rng, *ROWS)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("classes", [2, 3])
def test_linear_classifier(session, rng, transform, classes):
    attributes = {"classlabels_ints": LABELS[:classes], **linear(rng, classes)}
    model = single("LinearClassifier", CLASSES, post_transform=transform, **attributes)
    assert_agrees_at(session, model, rng, *ROWS, **tolerances(transform))


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
def test_linear_classifier_with_one_score_for_two_classes(session, rng, transform):
    attributes = {"coefficients": [1.0, -2, 3, 0.5], "intercepts": [0.25]}
    attributes |= {"classlabels_ints": LABELS[:2], "post_transform": transform}
    assert_agrees_at(session, single("LinearClassifier", CLASSES, **attributes), rng, *ROWS)


def test_a_zip_map_is_returned_as_its_tensor(session, rng):
    nodes = [
        node_of(
            "LinearClassifier", ["x"], ["label", "p"], classlabels_ints=LABELS, **linear(rng, 3)
        ),
        node_of("ZipMap", ["p"], ["y"], classlabels_int64s=LABELS),
    ]
    model = model_of("(float[N,4] x) => (int64[N] label, seq(map(int64, float[])) y)", nodes)
    assert_agrees_at(session, model, rng, *ROWS)


def grow(rng, tree, modes, depth):
    """The nodes of an uneven tree, as rows of attributes, with the root first."""
    rows = []

    def add(level):
        row = {"treeids": tree, "nodeids": len(rows), "modes": "LEAF", "values": 0.0}
        row |= dict.fromkeys(["featureids", "truenodeids", "falsenodeids"], 0)
        row["missing_value_tracks_true"] = 0
        rows.append(row)
        if level < depth and (level == 0 or rng.random() < 0.8):
            row |= {"modes": str(rng.choice(modes)), "values": float(rng.choice(THRESHOLDS))}
            row["featureids"] = int(rng.integers(FEATURES))
            row["missing_value_tracks_true"] = int(rng.integers(2))
            row["truenodeids"], row["falsenodeids"] = add(level + 1), add(level + 1)
        return row["nodeids"]

    add(0)
    return rows


def columns(prefix, rows):
    return {f"{prefix}_{key}": [row[key] for row in rows] for key in rows[0]}


def forest(rng, prefix, ids, modes=MODES, low=0.01, depths=(4, 1, 0, 6, 3)):
    """The attributes of an ensemble. Each leaf has a weight below 0.19 for each of `ids`."""
    nodes = [row for tree, depth in enumerate(depths) for row in grow(rng, tree, modes, depth)]
    weights = [
        {"treeids": row["treeids"], "nodeids": row["nodeids"], "ids": each, "weights": weight}
        for row in nodes
        if row["modes"] == "LEAF"
        for each, weight in zip(ids, rng.uniform(low, 0.19, len(ids)).tolist(), strict=True)
    ]
    return columns("nodes", nodes) | columns(prefix, weights)


def rows_for_trees(rng, dtype="float32"):
    """Two calls, whose values often equal a threshold, and are sometimes not finite."""
    values = [*THRESHOLDS, -0.75, 0.25, 2, np.nan, np.inf, -np.inf]
    values = values if dtype.startswith("float") else [-2, -1, 0, 1, 2]
    return [{"x": rng.choice(values, (rows, FEATURES)).astype(dtype)} for rows in (203, 1)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("tracked", [True, False])
def test_each_comparison_of_a_tree(session, rng, mode, tracked):
    attributes = forest(rng, "target", [0], [mode])
    if not tracked:
        del attributes["nodes_missing_value_tracks_true"]
    model = single("TreeEnsembleRegressor", ml=1, n_targets=1, **attributes)
    assert_agrees(session, model, *rows_for_trees(rng))


@pytest.mark.parametrize("aggregate", AGGREGATES)
@pytest.mark.parametrize("targets", [1, 3])
def test_tree_regressor_aggregates(session, rng, aggregate, targets):
    attributes = forest(rng, "target", range(targets), low=-0.19)
    attributes |= {"aggregate_function": aggregate, "base_values": [0.5, -1.0, 2.0][:targets]}
    model = single("TreeEnsembleRegressor", n_targets=targets, **attributes)
    assert_agrees(session, model, *rows_for_trees(rng))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_regressor_transforms(session, rng, transform):
    """No leaf has the second target, which shows what SOFTMAX_ZERO does with a zero."""
    attributes = forest(rng, "target", [0, 2])
    model = single("TreeEnsembleRegressor", n_targets=3, post_transform=transform, **attributes)
    assert_agrees(session, model, *rows_for_trees(rng), **tolerances(transform))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_tree_classifier_transforms(session, rng, transform):
    attributes = forest(rng, "class", range(3)) | {"base_values": [0.02, 0.0, 0.01]}
    attributes |= {"classlabels_int64s": LABELS, "post_transform": transform}
    model = single("TreeEnsembleClassifier", CLASSES, **attributes)
    assert_agrees(session, model, *rows_for_trees(rng), **tolerances(transform))


@pytest.mark.parametrize(
    ("ids", "low", "extra"),
    [
        ([0], 0.01, {}),
        ([0], -0.19, {}),
        ([0], -0.19, {"post_transform": "LOGISTIC"}),
        ([0], -0.19, {"post_transform": "LOGISTIC", "base_values": [0.1]}),
    ],
    ids=["shares", "margins", "logistic", "logistic with a base"],
)
def test_tree_classifier_with_one_score_for_two_classes(session, rng, ids, low, extra):
    attributes = forest(rng, "class", ids, low=low) | extra
    model = single("TreeEnsembleClassifier", CLASSES, classlabels_int64s=[0, 1], **attributes)
    assert_agrees(session, model, *rows_for_trees(rng))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_trees_on_integers(session, rng, dtype):
    attributes = forest(rng, "class", range(3)) | {"classlabels_int64s": LABELS}
    model = single("TreeEnsembleClassifier", CLASSES, dtype, **attributes)
    assert_agrees(session, model, *rows_for_trees(rng, dtype))


def test_trees_compare_doubles_as_doubles(session, rng):
    attributes = forest(rng, "target", [0], MODES[:4]) | {"base_values": [0.25]}
    for name in ("nodes_values", "target_weights", "base_values"):
        values = np.array(attributes.pop(name)) + 1e-12
        attributes[f"{name}_as_tensor"] = numpy_helper.from_array(values)
    model = single("TreeEnsembleRegressor", dtype="double", n_targets=1, **attributes)
    x = rows_for_trees(rng, "float64")[0]["x"]
    assert_agrees(session, model, {"x": x}, {"x": x + 2e-12})


def as_tree_ensemble(old, dtype):
    """The attributes of opset 5, which lists branches and leaves apart. A leaf has one target."""
    keys = list(zip(old["nodes_treeids"], old["nodes_nodeids"], strict=True))
    leaves = list(zip(old["target_treeids"], old["target_nodeids"], strict=True))
    places = [place for place, key in enumerate(keys) if key not in leaves]
    branches = [keys[place] for place in places]

    def kept(name):
        return [old[f"nodes_{name}"][place] for place in places]

    new = {f"nodes_{name}": kept(name) for name in ("featureids", "missing_value_tracks_true")}
    for side in ("true", "false"):
        children = list(zip(kept("treeids"), kept(f"{side}nodeids"), strict=True))
        new[f"nodes_{side}leafs"] = [int(key in leaves) for key in children]
        new[f"nodes_{side}nodeids"] = [
            (leaves if key in leaves else branches).index(key) for key in children
        ]
    modes = [MODES.index(mode) for mode in kept("modes")]
    return new | {
        "nodes_modes": numpy_helper.from_array(np.array(modes, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.array(kept("values"), dtype)),
        "leaf_weights": numpy_helper.from_array(np.array(old["target_weights"], dtype)),
        "leaf_targetids": old["target_ids"],
        "tree_roots": [place for place, (_, node) in enumerate(branches) if node == 0],
    }


@pytest.mark.parametrize(("kind", "dtype"), [("float", "float32"), ("double", "float64")])
@pytest.mark.parametrize(
    ("aggregate", "transform"),
    [*((each, "NONE") for each in AGGREGATES), *(("SUM", each) for each in TRANSFORMS[1:])],
)
def test_tree_ensemble(session, rng, kind, dtype, aggregate, transform):
    """ONNX Runtime swaps this operator's SOFTMAX and LOGISTIC, so it runs the older form."""
    old = forest(rng, "target", [0], depths=(4, 1, 5, 3))
    old["target_ids"] = [place % 2 for place in range(len(old["target_ids"]))]
    named = {"aggregate_function": aggregate, "post_transform": transform}
    oracle = Oracle(single("TreeEnsembleRegressor", dtype=kind, n_targets=2, **old, **named))
    attributes = as_tree_ensemble(old, dtype)
    attributes["aggregate_function"] = AGGREGATES.index(aggregate)
    attributes["post_transform"] = TRANSFORMS.index(transform)
    upload(session, single("TreeEnsemble", {"y": kind}, kind, 5, n_targets=2, **attributes)).ok()
    for feeds in rows_for_trees(rng, dtype):
        expected = {"y": oracle(feeds)["y"].astype(dtype)}
        assert_same(call(session, feeds), expected, **tolerances(transform))
