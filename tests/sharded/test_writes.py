"""Storing, replacing and deleting sharded tensors, when tasks and processes fail."""

import json
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest

import tensord
import tensord.dask
from tensord._connections import Connections
from tensord.dask import _writes, delete, store
from tests.http.helpers import wait_until
from tests.support.client import DTYPES
from tests.support.server import ROOT, Server

X = np.arange(24.0).reshape(8, 3)


def read(client, name="x"):
    return tensord.dask.open(client, name).compute()


def manifest_of(client, name="x"):
    return json.loads(client.existing_session(name).get_file("manifest", "raw"))


def ttls(client):
    return {each.name: each.ttl_seconds for each in client.sessions()}


def only_published(client):
    return ttls(client) == dict.fromkeys(["x", *manifest_of(client)["shards"]])


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (5, 2, 3)], ids=str)
def test_an_array_comes_back_as_it_went(remote, rng, dtype, shape):
    x = np.asarray(rng.integers(0, 100, shape)).astype(dtype)
    for chunks in (None, 2):
        store(remote, "x", x, chunks=chunks)
        np.testing.assert_array_equal(read(remote), x, strict=True)


def test_the_manifest_is_as_documented(remote):
    name = "a/b 50% é~"
    store(remote, name, X, chunks=((5, 3), 2))
    manifest = manifest_of(remote, name)
    assert (manifest["format"], manifest["dtype"]) == (1, "float64")
    assert (manifest["shape"], manifest["chunks"]) == ([8, 3], [[5, 3], [2, 1]])
    shards = [remote.existing_session(shard) for shard in manifest["shards"]]
    blocks = [X[:5, :2], X[:5, 2:], X[5:, :2], X[5:, 2:]]
    assert [each["data"].tolist() for each in shards] == [each.tolist() for each in blocks]
    assert all(each.durable and each.ttl_seconds is None for each in remote.sessions())
    delete(remote, name)
    assert not remote.sessions()


def test_a_manifest_of_format_1_opens(remote):
    remote.session("top")["data"], remote.session("bottom")["data"] = X[:5], X[5:]
    text = """{"format": 1, "dtype": "float64", "shape": [8, 3], "chunks": [[5, 3], [3]],
               "shards": ["top", "bottom"], "unknown": true}"""
    remote.session("x")["manifest"] = np.frombuffer(text.encode(), np.uint8)
    np.testing.assert_array_equal(read(remote), X)


def test_a_numpy_array_is_cut_by_rows(remote):
    with dask.config.set({"array.chunk-size": "72B"}):
        assert store(remote, "x", X).chunks == ((3, 3, 2), (3,))


def test_unknown_sizes_are_filled_in_and_wrong_ones_refused(remote):
    x = store(remote, "x", X, chunks=(3, -1))
    assert store(remote, "y", x[x[:, 0] > 7]).chunks == ((0, 3, 2), (3,))
    np.testing.assert_array_equal(read(remote, "y"), X[3:])
    for wrong in (lambda b: b[:1], lambda b: b.astype("f4"), lambda b: b[0]):
        with pytest.raises(ValueError, match="but its array says"):
            store(remote, "y", x.map_blocks(wrong, dtype="f8", meta=X[:0]))
    np.testing.assert_array_equal(read(remote, "y"), X[3:])


def test_refusals_change_nothing(remote):
    remote.session("x")["manifest"] = [1, 2]
    for misuse in (tensord.dask.open, delete, lambda *given: store(*given, X)):
        with pytest.raises(ValueError, match="no sharded tensor's"):
            misuse(remote, "x")
    for misuse in (tensord.dask.open, delete):
        with pytest.raises(tensord.NotFoundError, match="no sharded tensor 'y'"):
            misuse(remote, "y")
    with pytest.raises(TypeError, match="complex"):
        store(remote, "y", X * 1j)
    with pytest.raises(ValueError, match="200 bytes"):
        store(remote, "y" * 201, X)
    assert (list(ttls(remote)), remote.session("x").export().keys()) == (["x"], {"manifest"})


def test_a_session_that_would_expire_is_refused(remote):
    remote.session("x", ttl_seconds=60)
    with pytest.raises(tensord.ConflictError, match="has a TTL"):
        store(remote, "x", X)
    assert ttls(remote) == {"x": 60}


def test_deleting_spares_a_stored_program_and_removes_what_a_failed_write_left(remote):
    store(remote, "x", X)
    remote.session("x").put_program("one", remote.session("x").ones(1))
    with pytest.raises(ZeroDivisionError):
        store(remote, "y", da.ones(2).map_blocks(lambda _: 1 / 0, meta=X[0]))
    for name in "xy":
        delete(remote, name)
    assert list(ttls(remote)) == ["x"]
    assert [each.name for each in remote.session("x").programs()] == ["one"]


def test_a_404_from_a_proxy_deletes_nothing(remote, monkeypatch):
    get_file, sweep = tensord.Session.get_file, _writes._sweep

    def misrouted(*_):
        raise tensord.NotFoundError("the reply was HTTP 404", 404)

    def misrouted_sweep(*arguments):
        monkeypatch.setattr(tensord.Session, "get_file", misrouted)
        return sweep(*arguments)

    store(remote, "x", X, chunks=(4, -1))
    monkeypatch.setattr(_writes, "_sweep", misrouted_sweep)
    with pytest.raises(tensord.NotFoundError, match="HTTP 404"):
        store(remote, "x", -X)
    monkeypatch.setattr(tensord.Session, "get_file", get_file)
    np.testing.assert_array_equal(read(remote), X)


def test_deleting_spares_other_tensors_and_sessions(remote):
    for name in ("x", "x~", "xy"):
        store(remote, name, X, chunks=4)
    remote.session("x~notes")
    remote.session("x")["centres"] = [1]
    delete(remote, "x")
    assert list(remote.session("x").export()) == ["centres"]
    assert len(ttls(remote)) == 2 + 2 * 3
    np.testing.assert_array_equal(read(remote, "x~") + read(remote, "xy"), 2 * X)


def test_a_reader_keeps_the_old_tensor_until_the_one_after_next(remote):
    old = store(remote, "x", X, chunks=(4, -1))
    old_shards = manifest_of(remote)["shards"]
    new = store(remote, "x", old + 1)
    assert [ttls(remote)[shard] for shard in old_shards] == [3600, 3600]
    np.testing.assert_array_equal((new - old).compute(), np.ones_like(X))
    store(remote, "x", new + 1)
    with pytest.raises(tensord.NotFoundError):
        old.compute()
    assert len(ttls(remote)) == 1 + 2 * 2


def test_readers_never_see_a_mixture(remote):
    def write():
        for number in range(1, 25):
            store(remote, "x", np.full(6, number), chunks=1)

    store(remote, "x", np.zeros(6, int), chunks=1)
    seen = []
    with ThreadPoolExecutor(1) as threads:
        writing = threads.submit(write)
        while not writing.done():
            try:
                seen.append(set(read(remote).tolist()))
            except tensord.NotFoundError as error:
                assert error.code == "session_not_found"
        writing.result()
    assert {len(each) for each in seen} == {1}
    assert read(remote).tolist() == [24] * 6


def test_a_failed_task_leaves_the_old_tensor_and_nothing_else(remote):
    def fail_at_last(block, block_id):
        return 1 // (3 - block_id[0]) + block

    x = store(remote, "x", X, chunks=(2, -1))
    with dask.config.set(scheduler="sync"), pytest.raises(ZeroDivisionError):
        store(remote, "x", x.map_blocks(fail_at_last, meta=X[:0]))
    np.testing.assert_array_equal(read(remote), X)
    assert only_published(remote)
    assert list(remote.session("x").export()) == ["manifest"]


def test_a_repeated_task_changes_nothing_even_after_the_write_has_ended(remote, monkeypatch):
    write, calls = _writes._write, []

    def twice(*arguments):
        calls.append(arguments)
        write(*arguments)
        return write(*arguments)

    monkeypatch.setattr(_writes, "_write", twice)
    store(remote, "x", X, chunks=(4, -1))
    assert only_published(remote)
    *settings, block = calls[0]
    late, _ = write(*settings, block + 1)
    assert ttls(remote) == dict.fromkeys(["x", *manifest_of(remote)["shards"]]) | {late: 86400}
    np.testing.assert_array_equal(read(remote), X)


def test_a_write_that_is_cut_off_at_any_request(remote, monkeypatch):
    """From that request on, nothing reaches the server; that one does, and its reply is lost."""
    exchange, outcomes = Connections.exchange, set()

    def until_cut(self, request):
        with lock:
            left.append(left.pop() - 1)
            reply = exchange(self, request) if left[0] >= 0 else None
            if left[0] <= 0:
                raise ConnectionResetError
        return reply

    lock, hasty = threading.Lock(), tensord.Client(remote._account[0], retries=0)
    for count in range(1, 100):
        store(remote, "x", X, chunks=(4, -1))
        assert {ttl for name, ttl in ttls(remote).items()} <= {None, 3600}
        assert len(ttls(remote)) <= 1 + 2 * 2
        left = [count]
        with monkeypatch.context() as patched, warnings.catch_warnings(action="ignore"):
            patched.setattr(Connections, "exchange", until_cut)
            try:
                store(hasty, "x", -X, chunks=(4, -1))
                outcome = "acknowledged"
            except (tensord.UnavailableError, tensord.OutcomeUnknownError) as error:
                outcome = type(error).__name__
        is_new = np.array_equal(read(remote), -X)
        assert is_new or np.array_equal(read(remote), X)
        assert all(ttls(remote)[shard] is None for shard in manifest_of(remote)["shards"])
        outcomes.add((outcome, is_new))
        if left[0] > 0:
            break
    assert outcomes == {
        ("UnavailableError", False),
        ("OutcomeUnknownError", False),
        ("OutcomeUnknownError", True),
        ("acknowledged", True),
    }


def test_the_shards_of_a_killed_writer_expire(durable, remote):
    store(remote, "x", X, chunks=(4, -1))
    script = f"""
import os, signal, dask, dask.array as da, tensord, tensord.dask
client = tensord.Client({durable.url!r})
def block(b):
    if len(client.sessions()) > 4:
        print("leaving shards", flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    return b
def in_turn(graph, keys, **options):
    return [dask.get(graph, key) for key in keys]
with dask.config.set(scheduler=in_turn):
    array = da.ones(9, chunks=1).map_blocks(block, dtype=float)
    tensord.dask.store(client, "x", array, time_limit=2)
"""
    env = os.environ | {"PYTHONPATH": str(ROOT / "clients/python/src")}
    ran = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, check=False)
    assert (ran.returncode, ran.stdout) == (-signal.SIGKILL, b"leaving shards\n"), ran.stderr
    wait_until(lambda: only_published(remote))
    np.testing.assert_array_equal(read(remote), X)


def test_a_write_that_outlasts_its_limit_is_not_published(remote, monkeypatch):
    publish = _writes._publish

    def late(*arguments):
        wait_until(lambda: only_published(remote))
        publish(*arguments)

    store(remote, "x", X, chunks=(4, -1))
    monkeypatch.setattr(_writes, "_publish", late)
    with pytest.raises(tensord.DeadlineExceededError, match="time_limit"):
        store(remote, "x", -X, time_limit=1)
    np.testing.assert_array_equal(read(remote), X)
    assert only_published(remote)


@pytest.mark.parametrize("stage", ["_write", "_publish"])
@pytest.mark.parametrize("is_deleted", [False, True], ids=["stored", "deleted"])
def test_a_later_write_or_a_deletion_ends_an_earlier_write(remote, monkeypatch, stage, is_deleted):
    original = getattr(_writes, stage)

    def overtaken(*arguments):
        monkeypatch.undo()
        delete(remote, "x") if is_deleted else store(remote, "x", X, chunks=(4, -1))
        return original(*arguments)

    monkeypatch.setattr(_writes, stage, overtaken)
    with pytest.raises(tensord.ConflictError, match="later store"):
        store(remote, "x", -X)
    assert not ttls(remote) if is_deleted else only_published(remote)
    assert is_deleted or np.array_equal(read(remote), X)


def test_another_cluster_and_a_read_only_token(remote, tmp_path, rng):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{'w' * 16} team write\n{'r' * 16} team read\n")
    x = rng.random((2200, 1100), np.float32)
    with Server("--tokens-file", tokens) as other:
        writer, reader = (tensord.Client(other.url, token=letter * 16) for letter in "wr")
        store(writer, "x", store(remote, "x", x, chunks=(1100, -1)) * 2)
        copy = tensord.dask.open(reader, "x")
        np.testing.assert_allclose((copy.T @ copy).compute(), 4 * x.T @ x, 1e-4)
        with pytest.raises(tensord.AccessDeniedError):
            store(reader, "x", copy)
