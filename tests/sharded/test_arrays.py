"""Dask's functions on sharded tensors, against the same on NumPy chunks."""

import io
import pickle
import subprocess
import sys
import warnings

import cloudpickle
import dask
import dask.array as da
import numpy as np
import pytest
from dask.diagnostics import ProgressBar

import tensord
import tensord.dask
from tensord.dask import _arrays, _chunk, _manifest
from tests.sharded.support import runs, watching
from tests.support.server import Server

LAYOUTS = {"rows": ((20, 20, 17, 3), -1), "grid": (25, 4), "columns": (-1, 2), "one": -1}

# x is float32 of [60, 6], y is float64 and cut otherwise, n is int32, and z has NaN.
CALLS = """
x; x + 1; 2 / (x * x + 1); np.exp(x) - y; x * w[:, 0]; (x > 0) & (n < 3); n // 2 % 3; -abs(n) ** 2
x * n; np.where(x > 0, x, y); x.clip(0, 1); x.astype(np.int8); x.round(1); np.maximum(x, 0.5)
x - x[0]; x.sum(); x.sum(0); x.sum(1); x.sum(axis=1, keepdims=True); n.sum(0); x.prod(1)
(n > 0).sum(); x.mean(); x.mean(0); n.mean(1); x.var(); x.var(0, ddof=1); x.std(1); n.std(0)
da.moment(y, 3, 0); x.min(); x.max(0); x.min(1); (x > 2).any(0); (x > -2).all(1)
x.sum(0, split_every=2); x.argmax(); x.argmin(0); x.argmax(1); n.argmax(0); n.argmin(1); z.argmax(0)
x.argmin(1, keepdims=True); da.nansum(z, 0); da.nanmean(z, 1); da.nanmax(z, 0); da.nanmin(z)
da.nanstd(z, 0); da.nanvar(z, 1); da.nanargmax(z, 0); da.count_nonzero(n, 0); x.cumsum(0)
x.cumsum(1); da.median(x, 0); da.average(x, 0, y ** 2); (x - x.mean(0)) / x.std(0)
x / da.linalg.norm(x, axis=1, keepdims=True); da.linalg.norm(x); x[3, 4]; x[5]; x[10:45:3, ::-1]
x[:, 2]; x[None, ..., 1:3]; x[[50, 2, 2, 33]]; x[:, [4, 0]]; x[:0]; x[x[:, 0] > 0]; x[x > 0]
x[x > 1].sum(); x[np.arange(60) % 7 == 0]; x.T; x.reshape(30, 2, 6); x.ravel(); x @ w; x @ w[:, 0]
w.T @ x.T; x.dot(w); x.T @ x; x.T @ y; x @ x.T; x.T.dot(n); da.tensordot(x, y, 2)
da.einsum("ij,ik->jk", x, y); np.cov(x, rowvar=False); np.corrcoef(y.T); x.T @ (x @ w - y[:, :3])
da.topk(x, 3, 0); da.topk(x, -2, 0); da.topk(x, 2, 1); da.topk(x @ w[:, 0], 5); da.topk(n, 4, 0)
da.topk(z, 9, 0); da.argtopk(x, 2, 0); da.argtopk(x, -2, 0); da.argtopk(x @ w[:, 0], 2)
da.argtopk(x, 1, 1); da.topk(x, 99, 0); x.rechunk((7, 5)); x.rechunk(-1).sum(0)
x.rechunk((-1, 1)).mean(0); x.sum(1).rechunk(-1) * 2; da.concatenate([x, y]); da.stack([x, x * 2])
da.concatenate([x, da.ones((5, 6))]).argmax(0); da.diff(x, axis=0); da.roll(x, 3, 0); da.flip(x, 0)
da.pad(x, 1); da.tile(x, 2); da.repeat(x, 2, 0); da.tril(x); da.isin(n, [1, 2])
da.bincount(abs(n[:, 0]), minlength=9); da.histogram(x, 5, (-2, 2))[0]; da.isclose(x, y, 1)
da.zeros_like(x); x.map_blocks(lambda b: np.tanh(b) * b.shape[0])
x.map_overlap(lambda b: b + np.roll(b, 1, 0), (1, 0), "reflect"); assigned(x, np.s_[5:30, 1], 7)
assigned(x, x < 0, 0); x.map_blocks(written_through_a_view); x + da.arange(6)
da.nanargmax(da.where(np.arange(60)[:, None] < 40, np.nan, z), 0)
da.nanargmin(da.where(np.arange(6) < 4, np.nan, y), 1)
"""
SOURCES = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]


def assigned(array, key, value):
    array = array.copy()
    array[key] = value
    return array


def written_through_a_view(block):
    block = block.copy()
    column = block[:, 0]
    column += 1
    return block


@pytest.fixture(scope="module", params=LAYOUTS)
def operands(request, server):
    """The names of CALLS, with sharded tensors and with NumPy chunks."""
    rng = np.random.default_rng(7)
    x, y, z = rng.normal(size=(3, 60, 6))
    z[rng.random(z.shape) < 0.1] = np.nan
    arrays = {
        "x": x.astype(np.float32),
        "y": y,
        "z": z,
        "n": rng.integers(-5, 6, (60, 6), np.int32),
    }
    local = {
        name: da.from_array(array, (16, -1) if name == "y" else LAYOUTS[request.param])
        for name, array in arrays.items()
    }
    shared = {**globals(), "w": rng.normal(size=(6, 3)).astype(np.float32)}
    with tensord.Client(server.url) as client:
        sharded = {name: tensord.dask.store(client, name, each) for name, each in local.items()}
        yield shared | sharded, shared | local
        for name in sharded:
            tensord.dask.delete(client, name)


def assert_agrees(source, operands):
    with warnings.catch_warnings(action="ignore"):
        got, expected = (eval(source, names).compute(scheduler="sync") for names in operands)
    assert isinstance(got, np.ndarray | np.generic)
    np.testing.assert_allclose(got, expected, 1e-4, 1e-5, strict=True, err_msg=source)


@pytest.mark.parametrize("source", SOURCES)
def test_a_function(operands, source):
    assert_agrees(source, operands)


def test_partial_results_that_are_too_large_to_download(operands, monkeypatch):
    monkeypatch.setattr(_chunk, "_FEW", 2)
    monkeypatch.setattr(_chunk, "_MOST_DOWNLOADED", 2)
    monkeypatch.setattr(_chunk, "_SMALL_SHARE", 1)
    monkeypatch.setattr(_chunk, "_FEWEST_FOR_A_PATTERN", 2)
    for source in ("x.T @ x", "x.std(0)", "x.std(1)", "x.argmax(0)", "x.argmin(1)", "x @ w"):
        assert_agrees(source, operands)


ROWS, COLUMNS, SHARDS = 40_000, 256, 4


@pytest.fixture(scope="module")
def table(server):
    x = np.random.default_rng(3).normal(size=(ROWS, COLUMNS)).astype(np.float32)
    with tensord.Client(server.url) as client:
        yield client, x, tensord.dask.store(client, "table", x, chunks=(ROWS // SHARDS, -1))
        tensord.dask.delete(client, "table")


@pytest.mark.parametrize(
    ("source", "op"),
    [
        ("np.tanh(x * 2 + 1).sum(0)", "sum"),
        ("np.exp(x / x.max(1, keepdims=True)).mean()", "sum"),
        ("x[:, :32].T @ x[:, :32]", "matmul"),
        ("da.topk(x @ q, 10)", "topk"),
        ("da.argtopk(x @ q, 10)", "topk"),
        ("(x.argmin(1) == 3).sum()", "argmin"),
        ("x.std(1).max()", "amax"),
    ],
)
def test_a_chain_and_its_reduction_are_one_request_for_each_shard(table, source, op):
    _, x, sharded = table
    names = {**globals(), "q": x[7]}
    with watching() as seen:
        got = eval(source, names | {"x": sharded}).compute()
    expected = eval(source, names | {"x": da.from_array(x, sharded.chunks)}).compute()
    np.testing.assert_allclose(got, expected, 1e-3, 1e-2)
    assert len({each.path for each in runs(seen)}) == len(runs(seen)) == SHARDS
    assert all(op in each.ops and "sort" not in each.ops for each in runs(seen))
    assert sum(each.bytes for each in seen) < x.nbytes / 100


@pytest.mark.parametrize("chunks", [(7000, -1), (-1, 64), (-1, 8)], ids=str)
def test_rechunking_and_storing_move_no_data_through_python(table, chunks):
    client, x, sharded = table
    sharded, x = (each / abs(each).max(1, keepdims=True) for each in (sharded, x))
    with watching() as seen:
        stored = tensord.dask.store(client, "moved", (sharded - sharded.mean(0)).rechunk(chunks))
    assert sum(each.bytes for each in seen) < x.nbytes / 100
    assert stored.chunks == sharded.rechunk(chunks).chunks
    np.testing.assert_allclose(stored.compute(), x - x.mean(0), atol=1e-5)
    tensord.dask.delete(client, "moved")


def test_a_large_partial_result_goes_through_the_store(remote, rng):
    x = rng.random((2400, 1100), np.float32)
    sharded = tensord.dask.store(remote, "x", x, chunks=(1200, -1))
    with watching() as seen:
        gram = tensord.dask.store(remote, "gram", sharded.T @ sharded)
    assert sum(each.bytes for each in seen) < x.nbytes / 100
    np.testing.assert_allclose(gram.compute(), x.T @ x, 1e-4)
    partials = [each for each in remote.sessions() if each.name.startswith("partial~")]
    assert [each.ttl_seconds for each in partials] == [3600, 3600]


def test_short_wide_shards_are_reduced_where_they_are(remote, rng):
    x = rng.random((24, 100_000), np.float32)
    sharded = tensord.dask.store(remote, "x", x, chunks=(8, -1))
    with watching() as seen:
        total = tensord.dask.store(remote, "total", sharded.sum(0))
    assert sum(each.bytes for each in seen) < x.nbytes / 100
    assert sum(each.name.startswith("partial~") for each in remote.sessions()) == 3
    np.testing.assert_allclose(total.compute(), x.sum(0), 1e-5)


def test_a_shard_that_differs_from_its_manifest_is_refused(remote):
    x = tensord.dask.store(remote, "x", np.ones((4, 2)), chunks=(2, -1))
    shard = remote.existing_session(_manifest.read(remote.existing_session("x")).shards[1])
    for other in (np.ones((3, 2)), np.ones((2, 2), np.float32)):
        shard["data"] = other
        with pytest.raises(TypeError, match=r"is not float64 of shape \(2, 2\)"):
            x.mean().compute()


def test_tenants_do_not_share_task_names(server, table):
    client, _, sharded = table
    manifest = _manifest.read(client.existing_session("table"))
    other = _arrays.as_array(tensord.Client(server.url, token="of another tenant"), manifest)
    assert other.name != sharded.name == tensord.dask.open(client, "table").name


def test_other_arrays_do_not_need_tensord_on_their_workers():
    finish, _ = da.ones(3).__dask_postcompute__()
    script = (
        "import pickle, sys, numpy\n"
        "print(pickle.load(sys.stdin.buffer)([numpy.ones(1)] * 2), 'tensord' in sys.modules)"
    )
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, input=cloudpickle.dumps(finish)) == b"[1. 1.] False\n"


def test_what_tensord_lacks_raises_until_the_array_is_downloaded(table):
    _, x, sharded = table
    part = sharded[::1000]
    moved = assigned(part, 0, part[1])
    for lacking in (np.cbrt(part), part.map_blocks(np.asarray), da.fft.fft(part), moved):
        with watching() as seen, pytest.raises(TypeError, match="download"):
            lacking.compute()
        assert not runs(seen)
    np.testing.assert_array_equal(
        np.cbrt(tensord.dask.download(part)).compute(), np.cbrt(x[::1000])
    )


def test_a_task_waits_for_memory_that_others_hold(tmp_path, monkeypatch):
    with (
        Server("--max-memory", "16M", store=tmp_path / "store") as small,
        monkeypatch.context() as patch,
    ):
        client = tensord.Client(small.url)
        x = tensord.dask.store(client, "x", np.ones((1 << 16, 8)))
        other = client.session("other", durable=False)
        other.put("hoard", other.arange(14 << 17))
        pauses = []
        patch.setattr("tensord.dask._service.time.sleep", pauses.append)
        with pytest.raises(tensord.LimitExceededError):
            (x.T @ x).compute()
        assert len(pauses) == 4
        patch.setattr("tensord.dask._service.time.sleep", lambda _: client.delete_session("other"))
        assert (x.T @ x).compute()[0, 0] == 1 << 16


def test_the_progress_bar_and_other_ways_to_compute(table):
    _, x, sharded = table
    assert type(sharded) is da.Array
    with ProgressBar(out=(shown := io.StringIO())):
        first, total = dask.compute(sharded[0], (sharded > 0).sum())
    assert "100% Completed" in shown.getvalue()
    assert (first.tolist(), total) == (x[0].tolist(), (x > 0).sum())
    np.testing.assert_array_equal(np.asarray(sharded[:, 0]), x[:, 0])
    np.testing.assert_array_equal((sharded[:, 0] * 2).persist().compute(), x[:, 0] * 2)


def test_a_deep_formula_pickles_and_shares_its_steps(table):
    _, x, sharded = table
    (chunk,) = dask.compute(*sharded[0].to_delayed())
    for _ in range(40):
        chunk = (pickle.loads(pickle.dumps(chunk)) + pickle.loads(pickle.dumps(chunk))) / 2
    for _ in range(1000):
        chunk = -chunk
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(chunk)).numpy(), x[0])
