"""Tensors of more than 2^31 elements, made and judged on the server so that none travels."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.ops.compare import assert_same
from tests.ops.fleet import big
from tests.support.server import Server
from tests.support.settings import DEVICE

pytestmark = [pytest.mark.large, big]

ROWS, COLUMNS = 32_771, 65_537
COUNT = ROWS * COLUMNS
MARKS = {5: 2, 2**31 - 1: 3, 2**31: 4, 2**31 + 7: 9, COUNT - 1: 0}
TOTAL = COUNT + sum(MARKS.values()) - len(MARKS)
NEEDED = 5 * 2**30


def available_memory():
    free = int(re.search(r"MemAvailable:\s+(\d+)", Path("/proc/meminfo").read_text())[1]) * 1024
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else "max"
    return free if text == "max" else min(free, int(text))


@pytest.fixture(scope="module")
def marked():
    """A session whose `x` is COUNT uint8 ones, but for MARKS."""
    if (available := available_memory()) < NEEDED + 2**31:
        pytest.skip(f"needs 7 GiB of memory, and {available / 2**30:.1f} GiB is available")
    with (
        Server("--max-memory", NEEDED, "--timeout", 280) as server,
        closing(server.client()) as client,
    ):
        session = client.session(device=DEVICE)
        made = session.call("ones", shape=[COUNT], dtype="uint8", out="x")
        assert made["bytes"] == COUNT > 2**31
        session.call("put_", input="x", index=list(MARKS), source=list(MARKS.values()))
        yield session


def on_matrix(session, op, **args):
    view = {"op": "reshape", "input": "x", "shape": [ROWS, COLUMNS], "as": "matrix"}
    return session.run([view, {"op": op, "input": "matrix", **args, "as": "y"}], ["y"])["y"]


def test_construction(marked):
    assert marked.compute("numel", input="x") == COUNT
    marked.call("eye", n=ROWS, m=COLUMNS + 1, dtype="uint8", out="y")
    corner = marked.compute("slice", input="y", slice=f"-2:,{ROWS - 2}:{ROWS}")
    marked.call("delete", input="y")
    assert corner.tolist() == [[1, 0], [0, 1]]


def test_indexing(marked):
    index = [*MARKS, 2**31 + 1, -1]
    for op, args in [("take", {}), ("index_select", {"dim": 0}), ("gather", {"dim": 0})]:
        assert marked.compute(op, input="x", index=index, **args).tolist() == [
            *MARKS.values(),
            1,
            0,
        ]
    rows, columns = np.divmod(list(MARKS), COLUMNS)
    assert on_matrix(marked, "index", indices=[rows, columns]).tolist() == list(MARKS.values())
    around = f"{2**31 - 2}:{2**31 + 2}"
    for step in (10, 246):  # the second wraps back
        before = marked.compute("slice", input="x", slice=around)
        marked.call("index_add_", input="x", dim=0, index=[2**31 + 1], source=step)
        after = marked.compute("slice", input="x", slice=around)
        assert (after - before).tolist() == [0, 0, 0, step]


def test_reduction(marked):
    assert marked.compute("sum", input="x") == TOTAL
    want = {"values": np.uint8(9), "indices": np.int64(2**31 + 7)}
    assert_same(marked.compute("max", input="x", dim=0), want)
    columns = np.full(COLUMNS, ROWS)
    np.add.at(columns, np.array(list(MARKS)) % COLUMNS, np.array(list(MARKS.values())) - 1)
    assert_same(on_matrix(marked, "sum", dim=0), columns)


def test_pairwise(marked):
    marked.call("bitwise_xor", input="x", other=1, out="y")
    assert marked.compute("count_nonzero", input="y") == len(MARKS)
    marked.call("add_", input="y", other="x")
    got = marked.compute("take", input="y", index=[*MARKS, 2**31 + 1])
    marked.call("delete", input="y")
    assert got.tolist() == [*((value ^ 1) + value for value in MARKS.values()), 1]


def test_positions_of_a_mask(marked):
    steps = [
        {"op": "ne", "input": "x", "other": 1, "as": "mask"},
        {"op": "nonzero", "input": "mask", "as": "positions"},
    ]
    assert marked.run(steps, ["positions"])["positions"].ravel().tolist() == list(MARKS)
