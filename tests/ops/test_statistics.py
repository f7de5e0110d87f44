"""Statistics and contractions on inputs long enough for lanes and threads, against NumPy."""

import numpy as np
import pytest

from tests.ops.compare import Near, assert_same, either_zero
from tests.ops.data import F32, F64, I32, I64, affordable, plain, sprinkle, tame
from tests.ops.refusal import refused

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of rows of all NaN
TABLES = affordable([(1, 1), (3, 70), (257, 9), (40, 130), (2, 70_001), (70_001, 3), (600, 500)])


def with_gaps(rng, shape, dtype=F32):
    return sprinkle(rng, plain(rng, shape, dtype), [np.nan], rng.choice([0.02, 0.5, 3]))


@pytest.mark.parametrize("dim", [0, 1])
def test_statistics_that_skip_nan(fleet, rng, dim):
    for shape in TABLES:
        x = with_gaps(rng, shape)
        wide = x.astype(F64)
        fleet.check("nansum", Near(np.nansum(wide, dim), F32, 1), input=x, dim=dim)
        fleet.check("nanmean", Near(np.nanmean(wide, dim), F32, 1), input=x, dim=dim)
        if shape[1 - dim] > 1000:  # which NumPy takes a row at a time
            continue
        got = fleet.agree("nanmedian", input=x, dim=dim, keepdim=True)
        assert_same(got["values"], np.nanquantile(x, 0.5, dim, method="lower", keepdims=True))
        assert_same(np.take_along_axis(x, got["indices"], dim), got["values"])
        for q in (0.8125, [0.125, 1]):
            want = Near(np.nanquantile(wide, q, dim), F32, slack=1e-6)
            fleet.check("nanquantile", want, input=x, q=q, dim=dim)


@pytest.mark.parametrize("dim", [0, 1])
def test_running_results(fleet, rng, dim):
    for shape in TABLES:
        x = sprinkle(rng, tame(rng, shape, F32), [np.nan], 0.001)
        places = np.indices(shape)[dim]
        for op, function in [("cummax", np.maximum), ("cummin", np.minimum)]:
            values = function.accumulate(x, dim)
            latest = np.maximum.accumulate(places * ((x == values) | np.isnan(x)), dim)
            fleet.check(op, {"values": either_zero(values), "indices": latest}, input=x, dim=dim)
        factors = np.exp(plain(rng, shape, F32) / 100)
        want = Near(np.cumprod(factors.astype(F64), dim), F32, 1)
        fleet.check("cumprod", want, input=factors, dim=dim)
        odd = plain(rng, shape, I64) | 1
        fleet.check("cumprod", np.cumprod(odd, dim), input=odd, dim=dim)
        fleet.check("diff", np.diff(x, 2, dim), input=x, n=2, dim=dim)


def test_mode(fleet, rng):
    for shape in TABLES:
        x = tame(rng, shape, I32)
        values = (x[..., None] == np.arange(-9, 10)).sum(1).argmax(1) - 9
        last = shape[1] - 1 - (x[:, ::-1] == values[:, None]).argmax(1)
        fleet.check("mode", {"values": values.astype(I32), "indices": last}, input=x)


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_a_histogram_counts_by_its_own_edges(fleet, rng, dtype):
    for shape, bins in zip(TABLES, (1, 7, 100, 3000, 10, 256, 50), strict=False):
        for offset in (0, 1e6):
            x = sprinkle(rng, np.round(plain(rng, shape, dtype), 1), [np.nan], 0.1) + dtype.type(
                offset
            )
            x[0, 0] = offset
            got = fleet.agree("histogram", input=x, bins=bins)
            counts, _ = np.histogram(x[~np.isnan(x)], got["bin_edges"])
            assert_same(got["hist"], counts.astype(dtype))
            assert counts.sum() == np.count_nonzero(~np.isnan(x))


def test_covariances_far_from_the_origin(fleet, session, rng):
    for shape in affordable([(3, 70), (40, 130), (2, 70_001)]):
        x = plain(rng, shape, F32) + np.float32(1e4)
        fleet.check("cov", Near(np.cov(x), F32, slack=2e-6), input=x)
        fleet.check("corrcoef", Near(np.corrcoef(x), F32, slack=2e-6), input=x)
        steps = [{"op": "t", "input": "table", "as": "x"}, {"op": "cov", "input": "x", "as": "y"}]
        assert_same(
            session.run(steps, ["y"], table=x.T.copy())["y"], Near(np.cov(x), F32, slack=2e-6)
        )


def test_a_constant_row_has_no_variance_and_no_correlation(session):
    rows = np.repeat([[0.3], [0.1], [1e9 + 0.1]], 33, 1)
    assert not session.compute("cov", input=rows).any()
    assert np.isnan(session.compute("corrcoef", input=rows)).all()


def test_edges_with_no_dtype_are_rounded_as_the_elements_were(session):
    x = np.array([0.3], np.float16)
    assert session.compute("histogram", input=x, bins=[0, 0.3])["hist"] == 1
    assert session.compute("histogram", input=x, bins=1, range=[0, 0.3])["hist"] == 1


def test_reducing_scatters(fleet, rng):
    functions = {"sum": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}
    for rows, columns in TABLES:
        base, source = (plain(rng, (count, columns), I64) | 1 for count in (7, rows))
        index = rng.integers(-7, 7, (rows, columns))
        for reduce, function in functions.items():
            params = {"input": base, "dim": 0, "source": source, "reduce": reduce}
            function.at(want := base.copy(), (index, np.arange(columns)), source)
            fleet.check("scatter_reduce", want, index=index, **params)
            function.at(want := base.copy(), index[:, 0], source)
            fleet.check("index_reduce", want, index=index[:, 0].copy(), **params)


def test_group_variances_are_centred(fleet, rng):
    x, index = with_gaps(rng, (3000, 2), F64) + 1e8, rng.integers(0, 9, 3000)
    exact = np.stack([np.nanvar(x[index == group] - 1e8, 0, ddof=1) for group in range(10)])
    params = {"input": x, "index": index, "size": 10}
    fleet.check("group_reduce", Near(exact, F64, slack=1e-12), **params, reduce="var")
    fleet.check("group_reduce", Near(np.sqrt(exact), F64, slack=1e-12), **params, reduce="std")


@pytest.mark.parametrize("dtype", [F32, I32], ids=str)
def test_topk_with_a_mask_pads_the_short_rows_of_a_batch(fleet, rng, dtype):
    for length in (5, 300):
        x = rng.permutation(4 * length).reshape(4, length).astype(dtype)
        mask = rng.random(x.shape) < [[0], [2 / length], [0.5], [1]]
        order = np.argsort(np.where(mask, -x, 1), kind="stable")[:, :4]
        selected = np.take_along_axis(mask, order, 1)
        values = np.where(selected, np.take_along_axis(x, order, 1), np.nan if dtype == F32 else 0)
        want = {"values": values.astype(dtype), "indices": np.where(selected, order, length)}
        fleet.check("topk", want, input=x, k=4, mask=mask)


def test_einsum_on_random_equations(fleet, rng):
    for _ in range(40):
        sizes = dict(zip("abcde", rng.integers(1, 7, 5).tolist(), strict=True))
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(0, 4))) for _ in range(rng.integers(1, 5))
        ]
        used = rng.permutation(sorted(set("".join(terms))))
        equation = f"{','.join(terms)}->{''.join(used[: rng.integers(0, len(used) + 1)])}"
        tensors = [tame(rng, [sizes[label] for label in term], F64) for term in terms]
        fleet.check(
            "einsum", either_zero(np.einsum(equation, *tensors)), equation=equation, tensors=tensors
        )


def test_attention_over_many_keys(fleet, rng):
    for heads, queries, keys, width in [(3, 70, 70, 16), (2, 1, 900, 8), (1, 130, 33, 5)]:
        q, k, v = (plain(rng, (2, heads, count, width), F32) for count in (queries, keys, keys))
        weights = np.exp(q.astype(F64) @ k.mT / np.sqrt(width)) * np.tri(queries, keys)
        want = Near(weights / weights.sum(-1, keepdims=True) @ v, F32, slack=4e-6)
        fleet.check("scaled_dot_product_attention", want, input=q, key=k, value=v, is_causal=True)


def test_lookup_follows_every_change_of_a_stored_vector(session, rng):
    """The second lookup in a vector keeps a table of it."""
    ids = rng.permutation(2**40 + 7 * np.arange(9000))
    session.put(ids=ids[:5000])

    def check(held):
        places = {id: place for place, id in reversed(list(enumerate(held.tolist())))}
        want = np.array([places.get(id, -1) for id in ids.tolist()])
        for count in (3, 9000, 9000):
            got = session.compute("lookup", input="ids", other=ids[-count:], missing=-1)
            assert_same(got, want[-count:])

    check(ids[:5000])
    for end in (5001, 5010, 9000):
        session.store("append_", input="ids", other=ids[len(session.get("ids")) : end])
        check(ids[:end])
    session.store("put_", input="ids", index=[0, 17], source=ids[[-1, 3]])
    check(session.get("ids"))
    steps = [
        {"op": "append_", "input": "ids", "other": [5]},
        {"op": "lookup", "input": "ids", "other": [5, 6], "as": "y"},
    ]
    assert (
        session.client.request(
            "POST", f"{session.path}/run", {"steps": steps, "return": ["y"]}
        ).status
        == 422
    )
    session.store("append_", input="ids", other=[6])
    assert session.compute("lookup", input="ids", other=[5, 6], missing=-1).tolist() == [-1, 9000]
    assert "other[1] is 5" in refused(session, "lookup", input="ids", other=[6, 5])["detail"]
