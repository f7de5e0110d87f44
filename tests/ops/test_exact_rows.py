"""Every float op on rows, at the edges of each dtype, against exact arithmetic."""

import math

import mpmath
import numpy as np
import pytest

from tests.ops.compare import assert_same, summation_error
from tests.ops.data import F64, FLOATS, computing_dtype, epsilon, widen
from tests.ops.exact import (
    EXACTLY,
    LIBRARY,
    PRECISELY,
    around,
    check,
    close_to,
    hard_rows,
    hard_values,
    limits,
    long_doubles,
    magnitudes,
    numbers,
)
from tests.support.settings import SMALL

pytestmark = pytest.mark.parametrize("dtype", FLOATS, ids=str)
LENGTHS = (2, 5, 53)  # the last is summed in lanes


def precisely(function, *arrays):
    with PRECISELY:
        return np.vectorize(function, otypes=[object])(*arrays)


def total(x):
    return x.sum(-1, keepdims=True)


def spread(x):
    return total((x - total(x) / x.shape[-1]) ** 2)


def norm(x, p=2):
    if math.isinf(p):
        return (np.max if p > 0 else np.min)(abs(x), -1, keepdims=True)
    powers = precisely(lambda a: mpmath.inf if a == 0 and p < 0 else abs(a) ** p, x)
    return precisely(lambda a: a ** (1 / mpmath.mpf(p)), total(powers))


def quotient(a, b):
    return precisely(lambda a, b: a / b if b else mpmath.nan, a, b)


def along_both_dims(session, op, exact, rows, ulps, slack=0, **params):
    """Rows and columns have kernels of their own."""
    __tracebackhide__ = True
    exact, slack = long_doubles(exact), long_doubles(slack)
    check(session, op, close_to(exact, rows.dtype, ulps, slack), input=rows, dim=1, **params)
    want = close_to(exact.T, rows.dtype, np.transpose(ulps), slack.T)
    check(session, op, want, input=rows.T.copy(), dim=0, **params)


@pytest.fixture(autouse=True)
def exact_sums():
    with EXACTLY:
        yield


@pytest.fixture(params=LENGTHS)
def rows(request, rng, dtype):
    return hard_rows(rng, dtype, request.param)


def wide_ulps(rows):
    """What a float64 computation along a row may lose, in the ulps of the rows' computing dtype."""
    return 0.5 + 2 * summation_error(rows.shape[1]) / epsilon(computing_dtype(rows.dtype))


def test_sums_means_and_products(session, rows, dtype):
    x, length = numbers(rows), rows.shape[1]
    slack = total(abs(x)) * summation_error(length)
    along_both_dims(session, "sum", total(x), rows, 0.5, slack, keepdim=True)
    along_both_dims(session, "mean", total(x) / length, rows, 0.5, slack / length, keepdim=True)
    gapped = np.insert(rows, 1, np.nan, axis=1)
    along_both_dims(session, "nansum", total(x), gapped, 0.5, slack, keepdim=True)
    along_both_dims(
        session, "nanmean", total(x) / length, gapped, 0.5, slack / length, keepdim=True
    )
    product = x.prod(1, keepdims=True)
    along_both_dims(session, "prod", product, rows, wide_ulps(rows), keepdim=True)

    groups = {"input": rows.ravel(), "index": np.arange(rows.size) // length, "size": len(rows)}
    bags = {"input": rows.reshape(-1, 1), "index": np.arange(rows.size)}
    for name, divisor in [("sum", 1), ("mean", length)]:
        want = close_to(total(x) / divisor, dtype, 0.5, slack / divisor)
        check(session, "embedding_bag", want, **bags, offsets=bags["index"][::length], mode=name)
        want = close_to(total(x)[:, 0] / divisor, dtype, 0.5, slack[:, 0] / divisor)
        check(session, "group_reduce", want, **groups, reduce=name)
    for row, exact in enumerate(x[:9]):
        check(session, "sumall", close_to(exact.sum(), F64, 0.5, slack[row, 0]), input=rows[row])
        check(session, "prodall", close_to(exact.prod(), F64, length), input=rows[row])
        want = close_to(exact.sum(), dtype, 0.5, slack[row, 0])
        check(session, "trace", want, input=np.diag(rows[row]))


def test_totals_that_leave_the_range_and_come_back(session, rng, dtype):
    tiny, _, top = limits(dtype)
    for count in (2, 700, 4000):
        x = np.repeat(np.array([0.7 * top, -0.7 * top, 0], dtype), [count + 1, count, 1])
        exact = numbers(x[0])
        slack = 2 * count * exact * summation_error(count)
        check(session, "sum", close_to(exact, dtype, 0.5, slack), input=x)
        check(session, "prod", close_to(0, dtype), input=x)
        factors = np.array([tiny, 2.0 ** (math.frexp(top)[1] - 1)], dtype)
        low, high = abs(np.log2(factors.astype(float)))
        x = np.repeat(factors, [count, round(count * low / high)])
        exact = close_to(numbers(x).prod(), dtype)
        check(session, "prod", exact, input=x)
        check(session, "prod", exact, input=x[::-1].copy())
    stack = np.repeat(np.array([[top], [top], [-top]], dtype), 1024, 1)
    check(session, "sum", stack[0], input=stack, dim=0)


def test_variances(session, rows, dtype):
    x, length = numbers(rows), rows.shape[1]
    ulps, slack = wide_ulps(rows), limits(F64)[0]
    for correction in (0, 1):
        variance = spread(x) / (length - correction)
        options = {"correction": correction, "keepdim": True}
        along_both_dims(session, "var", variance, rows, ulps, slack, **options)
        along_both_dims(session, "std", precisely(mpmath.sqrt, variance), rows, ulps, **options)


@pytest.mark.parametrize("eps", [1e-5, 0.0, 1e-300, 1e300])
def test_layer_norm(session, rows, dtype, eps):
    x, length = numbers(rows), rows.shape[1]
    deviation = precisely(mpmath.sqrt, spread(x) / length + eps)
    exact = quotient(x - total(x) / length, deviation)
    # An element near the mean keeps the mean's error, which a row's largest result bounds.
    slack = 2**16 * summation_error(length) * norm(exact, math.inf) + limits(F64)[0] * quotient(
        1, deviation
    ) * (eps > 1e-200)
    check(
        session, "layer_norm", close_to(exact, dtype, wide_ulps(rows), slack), input=rows, eps=eps
    )
    want = close_to(exact, dtype, wide_ulps(rows), slack)
    check(session, "group_norm", want, input=rows, num_groups=1, eps=eps)
    exact = quotient(x, precisely(mpmath.sqrt, total(x * x) / length + eps))
    check(session, "rms_norm", close_to(exact, dtype, wide_ulps(rows) + 6), input=rows, eps=eps)


@pytest.mark.parametrize("p", [2, 1, 3, 0.5, math.inf, -1])
def test_norms(session, rng, rows, dtype, p):
    x = numbers(rows)
    norms, ulps = norm(x, p), wide_ulps(rows) + (p not in (1, 2)) * 4 * LIBRARY * (dtype == F64)
    along_both_dims(session, "norm", norms, rows, ulps, p=p, keepdim=True)
    if p < 0:
        return
    for eps in (1e-12, 0.0):
        exact = quotient(x, np.maximum(norms, mpmath.mpf(eps)))
        along_both_dims(session, "normalize", exact, rows, ulps, p=p, eps=eps)
    for most in (1.5, *np.array(limits(dtype)[1:]) * 0.7):
        factor = np.where(norms > most, quotient(most, norms + 1e-7), 1)
        want = close_to(x * factor, dtype, ulps + 1)
        check(session, "renorm", want, input=rows, p=p, dim=0, maxnorm=float(most))
    for row in range(len(rows) - 1):
        want = close_to(norm(x[row] - x[row + 1], p)[0], dtype, ulps)
        check(session, "dist", want, input=rows[row], other=rows[row + 1], p=p)


def test_a_small_power_of_a_tiny_ratio_counts(session, dtype):
    _, normal, top = limits(dtype)
    row = np.array([normal, top**0.5], dtype)
    want = close_to(
        norm(numbers(row), 1 / 128)[0],
        dtype,
        4 * 128 * epsilon(F64) / epsilon(computing_dtype(dtype)) + 0.5,
    )
    check(session, "norm", want, input=row, p=1 / 128)


@pytest.mark.parametrize("length", [1, 3, 40])
def test_distances(session, rng, dtype, length):
    rows = hard_rows(rng, dtype, length)
    x = numbers(rows)
    squares = total((x[:, None] - x) ** 2)[..., 0]
    # A product's error grows eightfold before a pair is done again directly.
    ulps = 8 * (2 + math.sqrt(length))
    for count in (1, len(rows)):
        for left in range(0, len(rows), count):
            part, operands = (
                squares[left : left + count],
                {"input": rows[left : left + count], "other": rows},
            )
            check(session, "cdist", close_to(precisely(mpmath.sqrt, part), dtype, ulps), **operands)
    for gain in (1, -0.5, 1e-60, 1e60, 1e-300):
        check(
            session,
            "match",
            close_to(squares * gain, dtype, ulps),
            input=rows,
            other=rows,
            gain=gain,
        )
    few = x[::3, None] - x[::2]
    for p in (1, 3, math.inf):
        want = close_to(norm(few, p)[..., 0], dtype, wide_ulps(rows) + 4 * LIBRARY)
        check(session, "cdist", want, input=rows[::3], other=rows[::2], p=p)
    batches = np.stack([rows, rows[::-1]])
    want = close_to(
        precisely(mpmath.sqrt, np.stack([squares[:, :2], squares[::-1, :2]])), dtype, ulps
    )
    check(session, "cdist", want, input=batches, other=rows[:2])


def test_distances_between_long_rows(session, rng, dtype):
    """They are summed in several pieces."""
    for size in magnitudes(dtype)[1::4]:
        rows = around(rng, size, (2, 3000 if SMALL else 70_000), dtype)
        x = widen(rows).astype(np.longdouble)
        want = close_to(np.sqrt(total((x[:, None] - x) ** 2))[..., 0], dtype, 300)
        check(session, "cdist", want, input=rows, other=rows)


def test_exponentials(session, rng, rows, dtype):
    far = math.log(limits(computing_dtype(dtype))[0])
    gaps = np.array([[-38], [-17], [0.95 * far]]) * rng.uniform(0.97, 1.03, (3, rows.shape[1]))
    gaps[:, 1] = 0
    rows = np.concatenate([rows, gaps.astype(dtype)])
    x = numbers(rows)
    top = x.max(1, keepdims=True)
    weights = precisely(lambda d: mpmath.exp(max(d, -2500)), x - top)
    log_total = precisely(mpmath.log1p, total(weights) - 1)

    # Rounding x - max moves its exponential by as many ulps as that is large.
    below = np.minimum(long_doubles(top - x), -far).astype(float)
    ulps, tiny = 4 + LIBRARY + 2 * wide_ulps(rows), limits(computing_dtype(dtype))[0]
    along_both_dims(session, "softmax", quotient(weights, total(weights)), rows, ulps + below)
    ulps += np.sort(below)[:, 1:2] + 4
    slack = rows.shape[1] * tiny
    along_both_dims(session, "log_softmax", x - top - log_total, rows, ulps, slack)
    slack += log_total * epsilon(computing_dtype(dtype)) * ulps
    along_both_dims(session, "logsumexp", top + log_total, rows, 1, slack, keepdim=True)


def test_orderings(session, rng, dtype):
    values = hard_values(rng, dtype)
    for rows in (hard_rows(rng, dtype, 7), rng.choice(values, (30, 4)), values[None, 1:]):
        a, middle = widen(rows), (rows.shape[1] - 1) // 2
        ordered, has_nan = np.sort(a), np.isnan(a).any(1)
        median = np.where(has_nan, np.nan, ordered[:, middle])
        for op, exact, options in [
            *((op, a.max(1), {}) for op in ("max", "amax")),
            *((op, a.min(1), {}) for op in ("min", "amin")),
            ("median", median, {}),
            ("nanmedian", np.nanquantile(a, 0.5, 1, method="lower"), {}),
            ("cummax", np.maximum.accumulate(a, 1), {}),
            ("cummin", np.minimum.accumulate(a, 1), {}),
            ("sort", ordered, {}),
            ("kthvalue", ordered[:, 1], {"k": 2}),
            ("topk", ordered[:, :-3:-1], {"k": 2}),
        ]:
            check(session, op, close_to(exact, dtype, 0), input=rows, dim=1, **options)
        check(session, "diff", close_to(np.diff(a), dtype, 0), input=rows)
        for op, size in [("max_pool1d", rows.shape[1]), ("max_pool2d", [1, rows.shape[1]])]:
            want = close_to(a.max(1)[None, :, None], dtype, 0)
            check(session, op, want, input=rows[None], kernel_size=size)
        doubled = np.concatenate([rows, rows[:, :1], rows[:, :1]], 1)[~has_nan, -4:]
        check(session, "mode", close_to(a[~has_nan, 0], dtype, 0), input=doubled[:, 1:])
        for op in ("argmax", "argmin", "any", "all", "count_nonzero"):
            check(session, op, getattr(np, op)(a, axis=1), input=rows, dim=1)
        check(session, "argsort", np.argsort(a, kind="stable"), input=rows)
        check(session, "nonzero", np.argwhere(a), input=rows)
        check(session, "unique", close_to(np.unique(a, equal_nan=False), dtype, 0), input=rows)
        for op, exact in [("maxall", a.max(1)), ("minall", a.min(1)), ("medianall", median)]:
            check(session, op, close_to(exact[0], dtype, 0), input=rows[0])


def test_quantiles(session, rows, dtype):
    x = np.sort(numbers(rows))
    for q in (0, 0.5, 0.3, 1):
        rank = q * (rows.shape[1] - 1)
        below, above = x[:, [math.floor(rank)]], x[:, [math.ceil(rank)]]
        exact = below + (above - below) * (rank - math.floor(rank))
        slack = (abs(below) + abs(above)) * 2 * epsilon(F64) + limits(F64)[0]
        along_both_dims(session, "quantile", exact, rows, 0.5, slack, q=q, keepdim=True)
        gapped = np.insert(rows, [0, 2], np.nan, axis=1)
        along_both_dims(session, "nanquantile", exact, gapped, 0.5, slack, q=q, keepdim=True)


def test_accumulations_are_right_unless_their_accumulators_overflow(session, rng, rows, dtype):
    """These add in a fixed order and a fixed dtype. They never give a wrong finite number."""

    def verify(op, terms, accumulator, **params):
        got = session.compute(op, **params)
        tiny, _, top = limits(accumulator)
        sizes, count = abs(terms).sum(-1), terms.shape[-1]
        want = close_to(
            terms.sum(-1), got.dtype, 0.5, count * (sizes * epsilon(accumulator) + tiny)
        )
        excused = ~np.isfinite(widen(got)) & (sizes > top)
        assert not (want.misses(got) & ~excused).any(), op

    x, (count, length), computed = numbers(rows), rows.shape, computing_dtype(dtype)
    if length < 10:
        verify("cumsum", x[:, None] * np.tri(length, dtype=int), F64, input=rows, dim=1)
    zeros, slots = np.zeros(count, dtype), np.arange(rows.size) // length
    verify("index_add", x, F64, input=zeros, dim=0, index=slots, source=rows.ravel())
    verify("scatter_add", x, F64, input=zeros, dim=0, index=slots, source=rows.ravel())
    verify("bincount", x, F64, input=slots, weights=rows.ravel())
    few = rows[::2]
    products = x[:, None] * x[::2]
    verify("matmul", products, computed, input=rows, other=few.T.copy())
    verify("linear", products, computed, input=rows, weight=few)
    verify("addmm", products, computed, input=0, mat1=rows, mat2=few.T.copy())
    verify("mm", products, computed, input=rows, other=few.T.copy())
    verify("mv", products[:, 0], computed, input=rows, other=few[0])
    verify("bmm", products[None], computed, input=rows[None], other=few.T[None].copy())
    verify("einsum", products, computed, equation="ik,jk", tensors=[rows, few])
    verify("tensordot", products, computed, input=rows, other=few, dims=[[1], [1]])
    verify("kron", x[3, :, None] * x[0, 0], computed, input=rows[3], other=rows[0, :1])
    verify(
        "scatter_reduce", x, F64, input=zeros, dim=0, index=slots, source=rows.ravel(), reduce="sum"
    )
    verify(
        "index_reduce", x, F64, input=zeros, dim=0, index=slots, source=rows.ravel(), reduce="sum"
    )
    for rank, op in enumerate(["conv1d", "conv2d", "conv3d"], 1):
        ones = (..., *[None] * rank)
        terms = products[(*ones, slice(None))]
        verify(op, terms, computed, input=rows[ones], weight=few[ones])
    for rank, op in enumerate(["conv_transpose1d", "conv_transpose2d"], 1):
        ones = (..., *[None] * rank)
        terms = products[(*ones, slice(None))]
        verify(op, terms, computed, input=rows[ones], weight=few.T[ones].copy())
    verify("xcorr2", products[:, :1], computed, input=rows, other=few[:1])
    verify("conv2", products[:, :1], computed, input=rows, other=few[:1, ::-1].copy())
    means = (x / length)[None, :, None]
    if dtype != F64:  # whose sums could overflow before they are divided
        verify("avg_pool1d", means, F64, input=rows[None], kernel_size=length)
        verify("avg_pool2d", means, F64, input=rows[None], kernel_size=[1, length])
        verify("adaptive_avg_pool2d", means, F64, input=rows[None], output_size=[count, 1])
    if length >= 3:
        a, b = x[:, :3], x[::-1, :3]
        terms = np.stack(
            [np.roll(a, -1, 1) * np.roll(b, -2, 1), -np.roll(a, -2, 1) * np.roll(b, -1, 1)], -1
        )
        verify("cross", terms, computed, input=rows[:, :3].copy(), other=rows[::-1, :3].copy())
    verify("outer", (x[:, :1] * x[:, 1])[..., None], computed, input=rows[:, 0], other=rows[:, 1])
    for row in range(0, count, 2):
        got = session.compute("dot", input=rows[row], other=rows[row])
        want = close_to(products[row, row // 2].sum(), dtype, length, length * limits(computed)[0])
        assert_same(got, want)


def test_rows_with_infinities_and_nan(session, rng, dtype):
    """The definitions, in IEEE arithmetic that is too wide to overflow by itself."""
    pool = np.array([0.0, -0.0, math.inf, -math.inf, math.nan, 1.5, -2, 0.25], dtype)
    rows = pool[np.indices((len(pool),) * 2).reshape(2, -1).T]
    x = widen(rows).astype(np.longdouble)
    centred, below = x - x.mean(1, keepdims=True), x - x.max(1, keepdims=True)
    size = np.sqrt(total(x * x))
    for op, exact, options in [
        ("sum", total(x), {"keepdim": True}),
        ("prod", x.prod(1), {}),
        ("mean", x.mean(1), {}),
        ("cumsum", x.cumsum(1), {}),
        ("var", total(centred**2), {"keepdim": True}),
        ("std", np.sqrt(total(centred**2)), {"keepdim": True}),
        ("norm", size, {"keepdim": True}),
        ("norm", np.cbrt(total(abs(x) ** 3)), {"keepdim": True, "p": 3}),
        ("normalize", x / np.maximum(size, 1e-12), {}),
        ("logsumexp", np.log(total(np.exp(x))), {"keepdim": True}),
        ("softmax", np.exp(below) / total(np.exp(below)), {}),
        ("log_softmax", below - np.log(total(np.exp(below))), {}),
    ]:
        check(session, op, close_to(exact, dtype, 8), input=rows, dim=1, **options)
    exact = centred / np.sqrt(total(centred**2) / 2 + 1e-5)
    check(session, "layer_norm", close_to(exact, dtype, 8), input=rows)
    squares = total((x[:, None] - x) ** 2)[..., 0]
    check(session, "cdist", close_to(np.sqrt(squares), dtype, 8), input=rows, other=rows)
    check(session, "match", close_to(squares, dtype, 8), input=rows, other=rows)
    want = close_to(total(x[:, None] * x)[..., 0], dtype)
    check(session, "linear", want, input=rows, weight=rows)


def test_sequences(session, rng, dtype):
    for size in magnitudes(dtype):
        start, end = (float(abs(value)) for value in around(rng, size, 2, dtype))
        exact = -numbers(start) + np.arange(7) * (numbers(end) + start) / 6
        slack = size * epsilon(F64)
        want = close_to(exact, dtype, 1 if dtype == F64 else 0.5, slack)
        check(session, "linspace", want, start=-start, end=end, steps=7, dtype=dtype.name)
        step = max(start / 2.3 + end / 2.3, limits(F64)[0])
        for op, rounding in [("arange", mpmath.ceil), ("range", lambda n: mpmath.floor(n) + 1)]:
            count = int(rounding((mpmath.mpf(end) + start) / step))
            want = close_to(
                -numbers(start) + np.arange(count) * numbers(step), dtype, 0.5, 2 * slack
            )
            check(session, op, want, start=-start, end=end, step=step, dtype=dtype.name)


MOVERS = {
    *("index_select", "index_copy", "index_fill", "take", "put", "index", "index_put", "gather"),
    *("scatter", "masked_select", "where", "masked_fill", "full", "full_like", "fill", "tril"),
    *("triu", "diag", "diag1d", "clone", "slice", "slice_put", "reshape", "flatten", "squeeze"),
    *("unsqueeze", "expand", "transpose", "t", "permute", "flip", "cat", "stack"),
    *("roll", "tile", "repeat", "repeat_interleave", "take_along_dim", "narrow", "diagonal"),
    *("unfold", "pad", "interpolate"),
}


def test_ops_that_move_elements_keep_their_bits(session, table, rng, dtype):
    """Run on the numbers 1, 2, 3…, an op shows where each element goes."""
    values = np.concatenate([np.zeros(1, dtype), rng.permutation(hard_values(rng, dtype))])
    for op in MOVERS:
        used = [1]

        def numbered(operand, used=used):
            places = used[0] + np.arange(np.size(operand)).reshape(np.shape(operand))
            used[0] += places.size
            return np.asarray(places)

        example = table[op]["example"]
        places = {
            key: numbered(example[key])
            for key in example.keys() & {"input", "other", "source", "value", "values"}
        }
        if "tensors" in example:
            places["tensors"] = [numbered(part) for part in example["tensors"]]
        moved = session.compute(op, **example | places)
        for shift in range(0, len(values), 8):
            held = np.concatenate([values[:1], np.roll(values[1:], shift)])
            operands = {
                key: [held[p] for p in at] if key == "tensors" else held[at]
                for key, at in places.items()
            }
            check(session, op, held[moved], **example | operands)
