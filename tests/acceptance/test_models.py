"""Real exports agree with ONNX Runtime. `scripts/bench models` checks those from PyTorch."""

import numpy as np
import pytest

from tests.onnx_models.support import Oracle, assert_agrees, assert_same, call, upload
from tests.programs.test_examples import fetch

FEATURES = 8
LENGTHS = [[12], [1], [33, 5, 17], [128, 70], [7, 7, 6, 2, 7]]

# One worker runs them all, since scikit-learn takes seconds to import.
with_scikit_learn = pytest.mark.xdist_group("scikit-learn")


def minilm(file):
    return (fetch("Xenova/all-MiniLM-L6-v2", f"onnx/{file}") / "onnx" / file).read_bytes()


def sentences(rng, lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = rng.integers(1000, 30_000, mask.shape) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}


def test_minilm(session, rng):
    calls = [sentences(rng, lengths) for lengths in LENGTHS]
    assert_agrees(session, minilm("model.onnx"), *calls, rtol=1e-4, atol=1e-4)


def test_quantised_minilm(session, rng):
    """A last bit can move a value by a whole step, so the bound is the quantisation's own error."""
    model = minilm("model_quantized.onnx")
    oracles = Oracle(model), Oracle(minilm("model.onnx"))
    upload(session, model).ok()
    for lengths in LENGTHS:
        feeds = sentences(rng, lengths)
        ours = call(session, feeds)["last_hidden_state"]
        theirs, exact = (oracle(feeds)["last_hidden_state"] for oracle in oracles)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.linalg.norm(ours - theirs) < np.linalg.norm(theirs - exact)
        assert np.linalg.norm(ours - exact) < 1.25 * np.linalg.norm(theirs - exact)
    # In a short sentence, it is likely that no value lies on the edge of a step.
    short = [sentences(rng, [4, 2]) for _ in range(20)]
    errors = [
        np.abs(call(session, feeds)["last_hidden_state"] - oracles[0](feeds)["last_hidden_state"])
        for feeds in short
    ]
    assert sum(error.max() < 1e-4 for error in errors) >= 5


def rows(rng, count, missing=0.0):
    x = (rng.normal(size=(count, FEATURES)) * np.arange(1, FEATURES + 1) + 2).astype(np.float32)
    return np.where(rng.random(x.shape) < missing, np.nan, x)


def check(session, rng, estimator, classes, missing=0.0):
    """Fits and exports with skl2onnx's defaults. With no classes, it is a regression."""
    from skl2onnx import to_onnx

    x = rows(rng, 400, missing)
    known = np.nan_to_num(x, nan=9)
    y = known[:, 0] * known[:, 1] + known[:, 2:].sum(1) + rng.normal(size=len(x))
    if classes:
        y = 3 * np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) + 1
    model = to_onnx(estimator.fit(x, y), x[:1])
    oracle = Oracle(model)
    upload(session, model).ok()
    for each in (x, rows(rng, 1001, missing), x[:1]):
        results, expected = call(session, {"X": each}), oracle({"X": each})
        if classes:  # rounding decides a tie
            second, best = np.sort(expected["output_probability"])[:, -2:].T
            clear = best - second > 1e-5
            assert clear.mean() > 0.9
            for side in (results, expected):
                side["output_label"] = side["output_label"][clear]
        assert_same(results, expected, atol=1e-5 if classes else 1e-4)


@with_scikit_learn
@pytest.mark.parametrize(
    ("steps", "classes"),
    [
        ("StandardScaler LogisticRegression", 2),
        ("StandardScaler LogisticRegression", 4),
        ("MinMaxScaler PCA LogisticRegression", 3),
        ("RobustScaler Normalizer Ridge", 0),
        ("SelectKBest MaxAbsScaler LinearRegression", 0),
        ("StandardScaler MLPClassifier", 3),
    ],
)
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_pipeline(session, rng, steps, classes):
    from sklearn import decomposition, feature_selection, linear_model, neural_network
    from sklearn import preprocessing as scaling
    from sklearn.pipeline import make_pipeline

    makers = vars(scaling) | vars(linear_model)
    makers["PCA"] = lambda: decomposition.PCA(5)
    makers["SelectKBest"] = lambda: feature_selection.SelectKBest(
        feature_selection.f_regression, k=5
    )
    makers["MLPClassifier"] = lambda: neural_network.MLPClassifier(16, max_iter=30, random_state=0)
    check(session, rng, make_pipeline(*(makers[name]() for name in steps.split())), classes)


@with_scikit_learn
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    ("family", "settings", "missing"),
    [
        ("RandomForest", {"n_estimators": 25}, 0),
        ("GradientBoosting", {"n_estimators": 20}, 0),
        ("HistGradientBoosting", {"max_iter": 15}, 0.1),
    ],
    ids=["forest", "boosted", "histograms with NaNs"],
)
def test_trees(session, rng, family, settings, missing, classes):
    from sklearn import ensemble
    from threadpoolctl import threadpool_limits

    kind = getattr(ensemble, family + ("Classifier" if classes else "Regressor"))
    with threadpool_limits(1):  # OpenMP's threads would spin on the other tests' cores
        check(session, rng, kind(random_state=0, **settings), classes, missing)
