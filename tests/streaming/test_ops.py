"""An op on a tensor larger than memory gives what it gives in memory, or says what it needed."""

import numpy as np
import pytest

from tests.programs.support import step
from tests.streaming.support import BUDGET, COLUMNS, ROWS, assert_close
from tests.support.client import Refused
from tests.support.settings import DEVICE

RANDOM = np.random.default_rng(1)
X = RANDOM.standard_normal((ROWS, COLUMNS), np.float32)
TENSORS = {
    "x": X,
    "cube": X[:32_760].reshape(8, 4095, COLUMNS),
    "layers": X[:32_760].reshape(12, -1),
    "counts": RANDOM.integers(-3, 1000, 2_100_000, np.int32),
    "half": X.astype(np.float16),
    "queries": RANDOM.standard_normal((7, COLUMNS), np.float32),
    "ids": RANDOM.integers(0, ROWS, 300),
}


def total(*steps):
    return [*steps, step("sum", "r", input="t", dtype="float64")]


def best(scores, **options):
    return [scores, step("topk", ["r", "places"], input="t", k=5, **options)]


def one(op, name="x", **params):
    return [step(op, "r", input=name, **params)]


def two(op, name="x", **params):
    return [step(op, ["r", "places"], input=name, **params)]


STREAMED = {
    "sum": one("sum"),
    "sum of rows": one("sum", dim=1),
    "sum of columns": one("sum", dim=0),
    "sum of two dims": one("sum", "cube", dim=[0, 1]),
    "sum of a middle dim": one("sum", "cube", dim=1),
    "sum of integers": one("sum", "counts"),
    "product of integers": one("prod", "counts"),
    "sum of halves": one("sum", "half", dtype="float32"),
    "mean": one("mean", dim=0),
    "var": one("var"),
    "std of columns": one("std", dim=0),
    "norm": one("norm"),
    "norms of rows": one("norm", dim=1),
    "max": one("max"),
    "min of columns": two("min", dim=0),
    "argmax": one("argmax"),
    "argmax with ties": one("argmax", "counts"),
    "any": [step("gt", "t", input="x", other=5.0), step("any", "r", input="t")],
    "a row": one("slice", slice="20000"),
    "a column": one("slice", slice=":,3"),
    "steps backwards": one("slice", slice="::-1000,5:50:7"),
    "far apart": one("slice", "layers", slice=":,100:3000"),
    "a large slice": one("slice", slice="5:-5,1:"),
    "flip": one("flip", dims=[0, 1]),
    "cast": one("cast", dtype="float64"),
    "index_select": one("index_select", dim=0, index="ids"),
    "take": one("take", index="ids"),
    "embedding_bag": one("embedding_bag", index="ids", offsets=[0, 7, 7, 200]),
    "a formula": total(step("mul", "u", input="x", other="x"), step("tanh", "t", input="u")),
    "a stencil": total(
        step("slice", "u", input="x", slice="1:"),
        step("slice", "v", input="x", slice=":-1"),
        step("mul", "t", input="u", other="v"),
    ),
    "centred": [step("mean", "m", input="x", dim=0), step("sub", "r", input="x", other="m")],
    "reshaped": [
        step("abs", "u", input="cube"),
        step("reshape", "t", input="u", shape=[-1, 65]),
        step("sum", "r", input="t", dim=0),
    ],
    "cat": [step("cat", "r", tensors=["queries", "x", "x"], dim=0)],
    "cat of columns": total(step("cat", "t", tensors=["x", "x"], dim=1)),
    "softmax": one("softmax", dim=1),
    "cumsum": one("cumsum", dim=1),
    "sort": two("sort", dim=1),
    "topk": [step("flatten", "t", input="x"), step("topk", ["r", "places"], input="t", k=9)],
    "topk with ties": two("topk", "counts", k=40),
    "topk of rows": two("topk", k=2, dim=1),
    "search": best(step("linear", "t", input="queries", weight="x")),
    "search of halves": [
        step("cast", "wide", input="half", dtype="float32"),
        *best(step("linear", "t", input="queries", weight="wide")),
    ],
    "search by columns": [
        step("permute", "q", input="queries", dims=[1, 0]),
        *best(step("matmul", "t", input="x", other="q"), dim=0),
    ],
    "nearest": best(step("cdist", "t", input="queries", other="x"), largest=False),
    "many queries": [
        step("slice", "q", input="x", slice=":200"),
        *best(step("linear", "t", input="q", weight="x")),
    ],
    "few matches": [
        step("gt", "t", input="x", other=4.5),
        step("sum", "r", input="t", dim=1),
    ],
    "nanmean": one("nanmean", dim=0),
    "diff": one("diff", dim=0),
    "rms_norm": one("rms_norm"),
    "pad": one("pad", pad=[1, 2, 3, 4]),
    "a pool": one("max_pool2d", "cube", kernel_size=2),
    "a convolution": [
        step("reshape", "weight", input="queries", shape=[-1, 1, 2, 2]),
        step("unsqueeze", "images", input="cube", dim=1),
        step("slice", "weight", input="weight", slice=":1"),
        step("conv2d", "r", input="images", weight="weight", padding=1),
    ],
    "an update": total(step("index_add", "t", input="x", dim=0, index="ids", source=0.5)),
}

REFUSED = {
    "median": one("median"),
    "histogram": two("histogram", bins=9),
    "svdvals": one("svdvals"),
    "a long sort": two("sort", dim=0),
    "a long scan": one("cumsum", dim=0),
    "a long product": [
        step("permute", "t", input="x", dims=[1, 0]),
        step("matmul", "r", input="t", other="x"),
    ],
    "a transpose": one("permute", dims=[1, 0]),
}


@pytest.fixture(scope="module")
def sessions(server, tight_server):
    made = [each.client().session(device=DEVICE) for each in (server, tight_server)]
    for each in made:
        each.put(**TENSORS)
    yield made
    for each in made:
        each.delete()


def returns_of(steps):
    names = steps[-1]["as"]
    return names if isinstance(names, list) else [names]


@pytest.mark.parametrize("name", STREAMED)
def test_an_op_streams(sessions, name):
    steps = STREAMED[name]
    expected, actual = (each.run(steps, returns_of(steps)) for each in sessions)
    for key in returns_of(steps):
        assert_close(actual[key], expected[key], key)


@pytest.mark.parametrize("name", REFUSED)
def test_an_op_that_cannot_stream_says_what_it_needed(sessions, name):
    steps = REFUSED[name]
    with pytest.raises(Refused) as refusal:
        sessions[1].run(steps, returns_of(steps))
    assert refusal.value.status == 507
    assert "cannot be streamed, and needs" in refusal.value.problem["detail"]
    assert str(BUDGET) in refusal.value.problem["detail"]


def test_a_check_names_the_bad_element(tight):
    x = np.zeros((ROWS, COLUMNS), np.float32)
    x[30_000, 5] = 0.5
    tight.put(x=x)
    reply = tight.client.request("GET", f"{tight.tensor_path('x')}?cast=int32&format=npy")
    assert reply.status == 422
    assert "[30000][5] is 0.5" in reply.json()["detail"]


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf, 3e38])
def test_special_values_stream_too(session, tight, special):
    x = X.copy()
    x[[100, 20_000], [3, 4]] = special
    for each in (session, tight):
        each.put(x=x, queries=TENSORS["queries"])
    for name in ["sum", "mean", "var", "norm", "max", "argmax", "softmax", "topk", "search"]:
        steps = STREAMED[name]
        expected, actual = (each.run(steps, returns_of(steps)) for each in (session, tight))
        for key in returns_of(steps):
            assert_close(actual[key], expected[key], name)


def test_a_sum_is_out_of_range_only_if_the_exact_one_is(tight):
    x = np.zeros(2_000_000)
    x[:4], x[-4:], x[1_000_000] = 2.0**1023, -(2.0**1023), 2.0**1000
    tight.put(x=x)
    assert tight.compute("sum", input="x") == pytest.approx(2.0**1000, rel=1e-6)


def test_a_tensor_of_another_session_streams(sessions, tight):
    x = {"session": sessions[1].name, "tensor": "x"}
    assert_close(tight.compute("amax", input=x, dim=0), X.max(0))
    tight.store("neg", input=x, out="negated")
    np.testing.assert_array_equal(tight.get("negated"), -X)
