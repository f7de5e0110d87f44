"""Each path through each engine, against the CPU's bits. It is short, to suit compute-sanitizer."""

import numpy as np
import pytest

from tests.cuda.support import whole
from tests.ops.compare import assert_same
from tests.ops.data import ALL, BF16, F16, F32, F64, I8, I32, I64, U8
from tests.programs.support import step
from tests.support.settings import SMALL


@pytest.fixture
def sessions(client, session):
    return session, client.session(device="cpu")


@pytest.mark.parametrize("dtype", ALL, ids=str)
def test_every_form_of_load_and_store(agree, rng, dtype):
    x = whole(rng, (37, 132), dtype)
    for other in (x[::-1], x[0], x[:, :1]):
        agree("maximum", input=x, other=other)
    for part in ("1:,4:", ":,1:129", "::-1,::-3"):
        agree("slice", input=x, slice=part)
    agree("transpose", input=x, dim0=0, dim1=1)
    agree("cat", tensors=[x, x[:, :5], x[:, :3]], dim=1)
    for dim in (0, 1):
        agree("index_select", input=x, dim=dim, index=rng.integers(0, 37, 44))


@pytest.mark.parametrize("dtype", [I8, F32, F64], ids=str)
@pytest.mark.parametrize("waiting", [2, 9, 14, 18])
def test_values_that_wait_in_shared_memory(agree_on_program, rng, dtype, waiting):
    """The more of them wait, the smaller the blocks."""
    steps = [step("neg", input=f"t{n}", to=f"t{n + 1}") for n in range(waiting)]
    steps += [step("clone", input=f"t{waiting}", to="y")]
    steps += [step("sub", input=f"t{n}", other="y", to="y") for n in range(waiting - 1, 0, -1)]
    x = whole(rng, 5001, dtype)
    agree_on_program(steps, t0=x)
    agree_on_program([*steps, step("sum", input="y", to="y")], t0=x)


@pytest.mark.parametrize(
    "shape",
    [
        (1, 70_001, 1),
        (5, 301, 1),
        (300, 3, 1),
        (1, 9001, 3),
        (2, 4100, 8),
        (3, 70, 133),
        (3, 4500, 1),
    ],
)
def test_reductions_and_scans(agree, rng, shape):
    x = whole(rng, shape)
    for op in ("sum", "argmax", "amin", "cumsum"):
        agree(op, input=x, dim=1)
    agree("mean", input=x.astype(F64), dim=1)
    agree("cumsum", input=x.astype(I32), dim=1)
    agree("any", input=x > 7, dim=1)


@pytest.mark.parametrize("length", [3, 33, 130, 1025, 4097, 9001, 17_001])
def test_a_total_has_the_same_bits_whatever_lies_beside_it(sessions, rng, length):
    gpu, _ = sessions
    for columns in (2, 9, 40):
        x = np.ldexp(rng.standard_normal((length, columns)), rng.integers(-20, 20, (length, 1)))
        sums = gpu.compute("sum", input=x, dim=0)
        assert_same(gpu.compute("sum", input=x.T, dim=1), sums)
        assert_same(gpu.compute("sum", input=x[:, 1]), sums[1])


@pytest.mark.parametrize("dtype", ALL, ids=str)
@pytest.mark.parametrize("width", [1, 19, 20])
def test_scatters_with_many_duplicates(agree, rng, dtype, width):
    x, source = ((rng.standard_normal((rows, width)) * 20).astype(I64) for rows in (400, 301))
    if dtype in (F16, BF16, F32, F64):
        source = source / 7  # so that the order of a sum shows
    operands = {"input": x.astype(dtype), "dim": 0, "index": rng.integers(0, 20, 301) ** 2}
    for op in ("index_add", "index_copy"):
        agree(op, source=source.astype(dtype), **operands)
    agree("index_fill", value=1, **operands)


@pytest.mark.parametrize("dtype", [F16, F32, F64, I8], ids=str)
@pytest.mark.parametrize("width", [1, 3, 12])
def test_groups_of_duplicates_that_take_several_rounds(agree, rng, dtype, width):
    """Rounding between rounds, or any other order, would show in the last bits."""
    in_round = 1024 if SMALL else 65_536
    sizes = [1, 256, 257, in_round - 1, in_round, in_round + 1, 2 * in_round, 2, 3 * in_round + 1]
    index = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    source = (rng.standard_normal((len(index), width)) * 20).astype(dtype)
    rows = len(index) + 1  # more than the source has, or narrow rows would be widened first
    agree("index_add", input=whole(rng, (rows, width), dtype), dim=0, index=index, source=source)


@pytest.mark.parametrize(("dtype", "index_dtype"), [(F32, I64), (F64, I32), (F16, I8)], ids=str)
@pytest.mark.parametrize(
    ("groups", "width"), [(1, 1), (7, 3), (100, 24), (120, 70), (700, 19), (6144, 1)]
)
def test_totals_of_few_groups(agree, rng, dtype, index_dtype, groups, width):
    rows = 30_001 if width == 1 else 150 if width == 70 else 1501
    index = rng.integers(-groups, groups, rows).astype(index_dtype)
    for reduce in ("sum", "mean"):
        x = whole(rng, (rows, width), dtype, 3)
        agree("group_reduce", input=x, index=index, size=groups, reduce=reduce)


def test_bins(agree, rng):
    bins = rng.integers(0, 70, 20_001) ** 2
    agree("bincount", input=bins)
    agree("bincount", input=bins.astype(I32), weights=whole(rng, 20_001))


def test_totals_of_few_groups_are_the_same_every_time(sessions, rng):
    x, index = (
        np.ldexp(rng.random(20_001), rng.integers(-30, 30, 20_001)),
        rng.integers(0, 9, 20_001),
    )
    sums = [sessions[0].compute("bincount", input=index, weights=x) for _ in range(3)]
    np.testing.assert_allclose(sums[0], np.bincount(index, x), rtol=1e-13)
    assert len({each.tobytes() for each in sums}) == 1


@pytest.mark.parametrize("dtype", [F16, BF16, F32], ids=str)
@pytest.mark.parametrize("width", [3, 12])
def test_bags_that_are_empty_short_and_long(agree, rng, dtype, width):
    sizes = [0, 128, 129, 0, 0, 1, 126, 256, 1000, 7, 300, 0]
    bags = {"index": rng.integers(-50, 50, sum(sizes)), "offsets": np.cumsum([0, *sizes[:-1]])}
    for mode in ("sum", "mean"):
        agree("embedding_bag", input=whole(rng, (50, width), dtype), mode=mode, **bags)


@pytest.mark.parametrize("dtype", [F32, I64], ids=str)
@pytest.mark.parametrize("bound", [2, 300, 2**40], ids=["ties", "some ties", "distinct"])
@pytest.mark.parametrize("shape", [(1, 17_001), (3, 2100), (40, 70)], ids=str)
def test_selection_and_sorting(agree, rng, dtype, bound, shape):
    x = whole(rng, shape, dtype, bound)
    agree("median", input=x, dim=1)
    agree("topk", input=x, k=shape[1] // 5)
    agree("quantile", input=x, q=0.3, dim=1, interpolation="higher")
    agree("argsort", input=x)


@pytest.mark.parametrize("dtype", [F32, I64], ids=str)
@pytest.mark.parametrize("shape", [(1, 40_001), (3, 2049), (40, 70), (5, 32)], ids=str)
def test_the_first_few_ranks(agree, rng, dtype, shape):
    x = whole(rng, shape, dtype, 300)
    highest = np.full(shape, np.nan if dtype == F32 else 2**63 - 1, dtype)
    for keys in (x, np.sort(x), highest):
        agree("topk", input=keys, k=32)
        agree("topk", input=keys, k=3, largest=False)
    agree("kthvalue", input=x, k=7)


@pytest.mark.parametrize("dtype", [U8, F16, F32, F64], ids=str)
@pytest.mark.parametrize("shape", [(2, 144, 80), (3, 67, 131), (17, 2, 16)], ids=str)
def test_transposes(agree, agree_on_program, rng, dtype, shape):
    x = whole(rng, shape, dtype, 100)
    agree("transpose", input=x, dim0=1, dim1=2)
    agree("transpose", input=x, dim0=0, dim1=2)
    steps = [
        step("slice", input="x", slice=":,::-1", to="y"),
        step("transpose", input="y", dim0=1, dim1=2, to="y"),
        step("maximum", input="y", other="other", to="y"),
    ]
    agree_on_program(steps, x=x, other=x.transpose(0, 2, 1)[::-1].copy())


@pytest.mark.parametrize("dtype", [U8, I8, F16, BF16, F32], ids=str)
@pytest.mark.parametrize("queries", [1, 3, 8, 13])
def test_passes_over_a_table(agree, rng, dtype, queries):
    table = whole(rng, (67 if SMALL else 16_387, 144), dtype, 128)
    vectors = whole(rng, (queries, 144), bound=3)
    agree("matmul", input=table, other=vectors.T.copy())
    agree("match", input=vectors, other=table)


@pytest.mark.parametrize(
    ("rows", "queries"), [("3:,:64", ":,:64"), (":,16:80", "1:,4:68"), ("::-1,:64", "::-1,1:65")]
)
def test_passes_over_slices(agree_on_program, rng, rows, queries):
    inputs = {"x": whole(rng, (70 if SMALL else 16_390, 80)), "q": whole(rng, (3, 80))}
    slices = [
        step("slice", input="x", slice=rows, to="table"),
        step("slice", input="q", slice=queries, to="queries"),
    ]
    for last in (
        step("linear", input="queries", weight="table", to="y"),
        step("match", input="table", other="queries", to="y"),
    ):
        agree_on_program([*slices, last], **inputs)


@pytest.mark.parametrize("share", [0.001, 0.5, 1])
def test_nonzero(agree, rng, share):
    agree("nonzero", input=rng.random((7, 11, 131)) < share)


@pytest.mark.parametrize(
    "dtypes",
    [(F32, F32), (F64, F64), (F16, F16), (I8, F16), (BF16, F32), (I8, F64), (I32, I32)],
    ids=str,
)
@pytest.mark.parametrize("sizes", [(70, 33, 67), (17, 2100, 17), (130, 40, 1)], ids=str)
def test_pairings(agree, rng, dtypes, sizes):
    m, k, n = sizes
    left, right = whole(rng, (2, m, k), dtypes[0], 3), whole(rng, (2, k, n), dtypes[1], 3)
    agree("matmul", input=left, other=right)
    agree("match", input=left[0], other=right[0].T)


@pytest.mark.parametrize(("dtype", "exponent"), [(F32, 100), (F64, 900)], ids=str)
def test_distances_whose_squares_leave_the_range(agree, rng, dtype, exponent):
    x = np.ldexp(whole(rng, (70, 21), dtype), rng.choice([-exponent, exponent], (70, 1)))
    for rows in (x[abs(x).max(1) < 1], x[abs(x).max(1) > 1]):
        agree("cdist", input=rows, other=np.concatenate([rows, -rows]))


def test_batches_that_do_not_merge(agree, rng):
    agree("matmul", input=whole(rng, (3, 1, 18, 5), F16), other=whole(rng, (1, 2, 5, 17)))
