"""Work that must fit beside a 32 MiB tensor, in a server with little more memory than that."""

import numpy as np
import pytest

from tests.conftest import DEVICE
from tests.programs.support import not_small, post, step
from tests.support.client import Refused
from tests.support.server import Server

COUNT = 2**23

pytestmark = [not_small, pytest.mark.skipif(DEVICE != "cpu", reason="limits the host's memory")]


@pytest.fixture(scope="module")
def server():
    with Server("--max-memory", "56M") as running:
        yield running


@pytest.fixture(autouse=True)
def table(session):
    session.call("zeros", shape=[COUNT], dtype="float32", out="v")


def test_a_fill_needs_no_second_tensor(session):
    session.call("fill_", input="v", value=2)
    assert session.compute("sumall", input="v") == 2 * COUNT


def test_selection_among_ties_needs_no_memory(session):
    session.call("put_", input="v", index=[70, 5_000_000, 9], source=[3, 4, -1])
    assert session.compute("topk", input="v", k=5)["indices"].tolist() == [5_000_000, 70, 0, 1, 2]
    assert session.compute("median", input="v", dim=0)["indices"] == COUNT // 2


def test_groups_are_reduced_a_slice_at_a_time(session):
    ids = np.arange(100_000) % 1000
    steps = [
        step("reshape", input="v", shape=[-1, 512], to="rows"),
        step("embedding_bag", input="rows", index="ids", offsets=[0, 60_000], to="bags"),
    ]
    session.call("fill_", input="v", value=3)
    assert session.run(steps, ["bags"], ids=ids)["bags"].tolist() == [[3] * 512] * 2

    session.call("delete", input="v")
    session.call("ones", shape=[4 * COUNT], dtype="uint8", out="v")
    assert session.compute("bincount", input="v").tolist() == [0, 4 * COUNT]


def test_undoing_duplicates_costs_no_more_than_the_tensor(session):
    session.call("zeros", shape=[10, 10_000], dtype="float32", out="x")
    fill = step("index_fill_", input="x", dim=0, index=[0] * 5000, value=1)
    assert session.run([fill, step("sum", input="x", to="n")], ["n"])["n"] == 10_000


def test_endless_duplicates_in_place_meet_the_deadline(session):
    session.call("zeros", shape=[1, 2**20], dtype="float32", out="x")
    body = {"input": "x", "dim": 0, "index": [0] * 200_000, "source": 1}
    with pytest.raises(Refused) as refused:
        session.client.request("POST", f"{session.path}/ops/index_add_?timeout=0.1", body).ok()
    assert refused.value.status == 504
    assert not session.get("x").any()


@pytest.mark.parametrize(
    "steps",
    [
        [
            step("slice", input="v", slice="0:1", to="r"),
            step("index_add", input="v", dim=0, index=[1], source="r", out="v"),
        ],
        [
            step("reshape", input="v", shape=[-1, 2], to="t"),
            step("take", input="t", index=[0], to="r"),
            step("index_add_", input="v", dim=0, index=[1], source="r"),
            step("nonzero", input="r", to="t"),
            step("clone", input="t", out="seen"),
        ],
    ],
    ids=["stored with out", "a view's name is reused"],
)
def test_a_small_update_copies_nothing(session, steps):
    session.call("put_", input="v", index=[0], source=7)
    post(session, steps)
    assert session.compute("slice", input="v", slice=":3").tolist() == [7, 7, 0]


def test_an_unrelated_join_does_not_break_a_chain(session):
    steps = [
        step("add", input="v", other=1, to="d"),
        step("cat", tensors=[[1], [2]], to="pair"),
        step("sum", input="d", to="n"),
    ]
    assert session.run(steps, ["n", "pair"])["n"] == COUNT


def test_a_convolution_copies_no_windows(session):
    """All of them would take 49 times the image."""
    session.call("fill_", input="v", value=1)
    steps = [
        step("reshape", input="v", shape=[8, 1024, 1024], to="image"),
        step("conv2d", input="image", weight="weight", padding=3, to="plane"),
        step("max_pool2d", input="plane", kernel_size=32, to="y"),
    ]
    got = session.run(steps, ["y"], weight=np.ones((1, 8, 7, 7), np.float32))["y"]
    assert got.tolist() == [[[8 * 49] * 32] * 32]


def test_lapacks_workspace_is_charged(session):
    """The matrix and its eigenvectors fit, at 8 MiB each, but not a workspace of twice that."""
    session.call("eye", n=1024, out="a")
    assert session.compute("eigvalsh", input="a").tolist() == [1] * 1024
    with pytest.raises(Refused) as refusal:
        session.compute("eigh", input="a")
    assert refusal.value.status == 507
    assert session.compute("det", input="a") == 1


def test_a_wide_least_squares_problem_needs_no_square_workspace(session):
    got = session.compute("lstsq", input=np.ones((2, 20_000)), other=np.ones(2))
    np.testing.assert_allclose(got["solution"], 1 / 20_000)


def test_wide_windows_need_little_memory(session):
    row = np.ones((1, 60_000), np.float32)
    assert (session.compute("avg_pool1d", input=row, kernel_size=20_000, stride=1) == 1).all()
    image, weight = np.ones((3, 160, 160), np.float32), np.ones((8, 3, 129, 129), np.float32)
    assert (session.compute("conv2d", input=image, weight=weight) == 3 * 129**2).all()
