"""What a program holds at its peak, read from a process that has done nothing else."""

from pathlib import Path

import numpy as np
import pytest

from tests.conftest import DEVICE
from tests.programs.support import not_small, step
from tests.support.server import SANITIZED, Server

MIB = 2**20

pytestmark = [
    not_small,
    pytest.mark.skipif(DEVICE != "cpu", reason="measures the host's memory"),
    pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to freed memory"),
]


@pytest.fixture
def server():
    """In place of the shared one, whose pooled buffers would hide what a program takes."""
    with Server() as running:
        yield running


@pytest.fixture
def run_measured(server, session):
    """Returns a program's `result`, and how far it raised the resident memory."""

    def run(steps):
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # resets the peak
        before = server.memory("VmRSS")
        result = session.run(steps, ["result"])["result"]
        return result, server.memory("VmHWM") - before

    return run


def fill(session, name, mebibytes, value):
    shape = [mebibytes * 256, 1024]
    session.call("full", shape=shape, value=value, dtype="float32", out=name)
    return np.prod(shape)


@pytest.mark.large
def test_a_fused_sum_of_squares_needs_no_temporaries(session, run_measured):
    count = fill(session, "x", 1024, 3)
    fill(session, "y", 1024, 1)
    result, extra = run_measured(
        [
            step("sub", input="x", other="y", to="error"),
            step("square", input="error", to="squares"),
            step("sum", input="squares", to="result"),
        ]
    )
    assert result == 4 * count
    assert extra < 16 * MIB


def test_a_gather_fuses_with_the_steps_after_it(session, run_measured):
    fill(session, "x", 1, 3)
    session.put(rows=np.arange(32_768) % 256)
    result, extra = run_measured(
        [
            step("index_select", input="x", dim=0, index="rows", to="picked"),  # 128 MiB
            step("mul", input="picked", other=2, to="doubled"),
            step("sum", input="doubled", to="result"),
        ]
    )
    assert result == 6 * 32_768 * 1024
    assert extra < 16 * MIB


def test_views_copy_nothing(session, run_measured):
    fill(session, "x", 128, 3)
    result, extra = run_measured(
        [
            step("reshape", input="x", shape=[4096, -1], to="t"),
            step("transpose", input="t", dim0=0, dim1=1, to="t"),
            step("slice", input="t", slice="::2", to="t"),
            step("amax", input="t", to="result"),
        ]
    )
    assert result == 3
    assert extra < 16 * MIB


def test_temporaries_are_freed_after_their_last_use(session, run_measured):
    fill(session, "t0", 16, 1)
    # A softmax needs all of its operand, so no two of these fuse.
    steps = [step("softmax", input=f"t{n}", dim=1, to=f"t{n + 1}") for n in range(20)]
    result, extra = run_measured([*steps, step("amax", input="t20", to="result")])
    assert result == 1 / 1024
    assert extra < 5 * 16 * MIB


def test_an_undoable_update_does_not_copy_the_table(session, run_measured):
    fill(session, "table", 128, 3)
    result, extra = run_measured(
        [
            step("index_add_", input="table", dim=0, index=list(range(100)), source=1),
            step("take", input="table", index=[0, -1], to="result"),
        ]
    )
    assert result.tolist() == [4, 3]
    assert extra < 16 * MIB


def normals(session, **shapes):
    for seed, (name, shape) in enumerate(shapes.items()):
        session.call("randn", shape=shape, seed=seed, dtype="float32", out=name)


def test_a_batch_search_keeps_no_score_matrix(session, run_measured):
    normals(session, table=[200_000, 16], queries=[500, 16], scales=[200_000])
    best, extra = run_measured(
        [
            step("linear", input="queries", weight="table", to="scores"),  # 380 MiB
            step("mul", input="scores", other="scales", to="scores"),
            step("topk", input="scores", k=3, to=["result", None]),
        ]
    )
    first = session.get("table") @ session.get("queries")[0] * session.get("scales")
    np.testing.assert_allclose(best[0], np.sort(first)[:-4:-1], rtol=1e-5)
    assert extra < 32 * MIB


def test_a_k_means_step_keeps_no_distances(session, run_measured):
    normals(session, points=[400_000, 8], centres=[200, 8])
    counts, extra = run_measured(
        [
            step("cdist", input="points", other="centres", to="distances"),  # 305 MiB
            step("argmin", input="distances", dim=1, to="nearest"),
            step(
                "group_reduce",
                input="points",
                index="nearest",
                size=200,
                reduce="count",
                to="result",
            ),
        ]
    )
    assert counts[:, 0].sum() == 400_000
    assert extra < 16 * MIB


def test_attention_keeps_no_score_matrix(session, run_measured):
    normals(session, q=[8000, 8], k=[8000, 8])
    session.call("full", shape=[8000, 8], value=2, dtype="float32", out="v")
    mixed, extra = run_measured(
        [
            step("linear", input="q", weight="k", to="scores"),  # 244 MiB
            step("softmax", input="scores", dim=1, to="weights"),
            step("matmul", input="weights", other="v", to="result"),
        ]
    )
    np.testing.assert_allclose(mixed, 2, rtol=1e-5)
    assert extra < 32 * MIB


def test_counting_in_pieces_holds_few_of_them_at_once(session, run_measured):
    normals(session, x=[16, 1_000_000])
    steps = [step("zeros", shape=[10], dtype="int64", to="result")]
    for piece in range(16):
        steps += [
            step("slice", input="x", slice=str(piece), to="piece"),
            step("clamp", input="piece", min=0, max=9, to="piece"),
            step("cast", input="piece", dtype="int64", to="bins"),  # 8 MiB
            step("put", input="result", index="bins", source=1, accumulate=True, to="result"),
        ]
    counts, extra = run_measured(steps)
    assert counts.sum() == 16_000_000
    assert extra < 32 * MIB


def test_a_running_sum_holds_few_of_its_terms_at_once(session, run_measured):
    normals(session, x=[16, 2000, 1000])
    steps = [step("slice", input="x", slice="0", to="total")]
    for term in range(16):
        steps += [
            step("cumsum", input="total", dim=1, to="total"),
            step("slice", input="x", slice=str(term), to="term"),
            step("cumsum", input="term", dim=0, to="term"),  # 8 MiB
            step("add", input="total", other="term", to="total"),
        ]
    _, extra = run_measured([*steps, step("amax", input="total", to="result")])
    assert extra < 48 * MIB


def test_gathering_from_a_sum_of_lookups_stores_none_of_them(session, run_measured):
    normals(session, table=[64, 2000])
    session.put(rows=np.arange(2000) % 64, picks=np.zeros((2000, 2), np.int64))
    steps = [step("index_select", input="table", dim=0, index="rows", to="total")]  # 15 MiB
    for _ in range(5):
        steps += [
            step("index_select", input="table", dim=0, index="rows", to="term"),
            step("add", input="total", other="term", to="total"),
        ]
    picked, extra = run_measured(
        [*steps, step("gather", input="total", dim=0, index="picks", to="result")]
    )
    np.testing.assert_allclose(picked[0], 6 * session.get("table")[0, :2], rtol=1e-6)
    assert extra < 32 * MIB
