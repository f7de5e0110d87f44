"""HAProxy, three replicas, PostgreSQL and Dask's workers, with a tensor beyond their memory."""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import dask
import dask.array as da
import distributed
import numpy as np
import pytest

import tensord
import tensord.dask
from tensord.dask import _manifest
from tests.cluster.support import kill
from tests.sharded.support import runs, watching
from tests.support.balancer import REPLICAS, Balancer, wait_until
from tests.support.ports import free_port
from tests.support.postgres import Postgres
from tests.support.server import ROOT, Server

pytestmark = pytest.mark.xdist_group("sharded cluster")

TOKEN = "a-secret-that-no-log-may-show"
MEMORY = 16 << 20  # of each replica
COLUMNS, SHARDS, CENTRES = 64, 96, 5
ROWS = 3 * len(REPLICAS) * MEMORY // (4 * COLUMNS) + 17


class Replicas(dict):
    def __init__(self, store):
        self.store = store

    def start(self, name, port=None):
        flags = ["--port", port or free_port(), "--max-memory", MEMORY, "--token", TOKEN]
        self[name] = Server(*flags, "--threads", 2, store=self.store)


def start_dask(stack, log, *arguments, **env):
    """One of Dask's programs, on loopback alone."""
    path = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "clients/python/src")])}
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    output = stack.enter_context(log.open("a"))
    process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | path | env)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    log = tmp_path_factory.mktemp("dask") / "log"
    with Postgres(fsync="off") as database, ExitStack() as stack:
        replicas = Replicas(database.url)
        for name in REPLICAS:
            replicas.start(name)
            stack.callback(lambda name=name: replicas[name].__exit__())
        balancer = stack.enter_context(closing(Balancer([each.port for each in replicas.values()])))
        address = f"tcp://127.0.0.1:{free_port()}"
        start_dask(stack, log, "scheduler", "--port", address.rpartition(":")[2])

        def add_worker(**env):
            return start_dask(stack, log, "worker", address, "--no-nanny", "--nthreads", "2", **env)

        workers = [add_worker(), add_worker()]
        balancer.await_state("UP", *REPLICAS)
        scheduler = stack.enter_context(distributed.Client(address, timeout=120))
        scheduler.wait_for_workers(2, timeout=120)
        client = tensord.Client(f"http://127.0.0.1:{balancer.port}", token=TOKEN, retries=8)
        yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def table(site):
    """Five clusters of rows, far from the origin, and the same as a sharded tensor."""
    rng = np.random.default_rng(11)
    centres = rng.normal(50, 3, (CENTRES, COLUMNS)).astype(np.float32)
    x = centres[rng.integers(CENTRES, size=ROWS)] + rng.standard_normal((ROWS, COLUMNS), np.float32)
    assert x.nbytes > 3 * len(REPLICAS) * MEMORY
    tensord.dask.store(site.client, "x", x, chunks=(ROWS // SHARDS + 1, -1))

    wide, query = x.astype(np.float64), rng.normal(size=COLUMNS)
    nearest = distances(wide, centres).argmin(1)
    expected = {
        "standardised": (wide - wide.mean(0)) / wide.std(0),
        "covariance": np.cov(wide, rowvar=False),
        "best": np.argsort(wide @ query)[:-11:-1],
        "centres": np.stack([wide[nearest == each].mean(0) for each in range(CENTRES)]),
    }
    return SimpleNamespace(centres=centres, query=query, expected=expected)


def distances(x, centres):
    return np.square(centres.astype(np.float64)).sum(1) - 2 * (x @ centres.T)


def check_jobs(client, table, disturbed=lambda x: x):
    x, expected = disturbed(tensord.dask.open(client, "x")), table.expected
    members = (distances(x, table.centres).argmin(1)[:, None] == np.arange(CENTRES)).astype("f4")
    covariance, best, centres = dask.compute(
        np.cov(x, rowvar=False),
        da.argtopk(x @ table.query, 10),
        (members.T @ x) / members.sum(0)[:, None],
    )
    np.testing.assert_allclose(covariance, expected["covariance"], 1e-9, 1e-9)
    np.testing.assert_array_equal(best, expected["best"])
    np.testing.assert_allclose(centres, expected["centres"], 1e-5)
    return tensord.dask.store(client, "z", (x - x.mean(0)) / x.std(0))


def check_standardised(client, table):
    z = tensord.dask.open(client, "z").compute(scheduler="threads")
    assert z.dtype == np.float32
    assert np.abs(z - table.expected["standardised"]).max() < 1e-4
    kept = [each for each in client.sessions() if each.name.startswith("z~")]
    assert sum(each.ttl_seconds is None for each in kept) == SHARDS
    tensord.dask.delete(client, "z")


def test_on_threads_each_shard_is_computed_where_it_is_and_little_passes_through(site, table):
    with dask.config.set(scheduler="threads"), watching() as seen:
        check_jobs(site.client, table)
    covariance_bytes = COLUMNS * COLUMNS * 8  # the largest partial result
    assert sum(each.bytes for each in seen) < SHARDS * 2 * covariance_bytes
    assert {each.replica for each in runs(seen)} == set(REPLICAS)
    homes = {each.path.split("/")[3]: each.replica for each in runs(seen)}
    sources, results = (
        [homes[shard] for shard in _manifest.read(site.client.existing_session(name)).shards]
        for name in "xz"
    )
    assert results == sources
    check_standardised(site.client, table)


def test_on_distributed(site, table, capsys):
    with watching() as seen:
        check_jobs(site.client, table)
        total = site.scheduler.compute(
            tensord.dask.open(site.client, "x").rechunk((10_000, 32)).mean(0)
        )
        distributed.progress(total, notebook=False)
    assert not [each for each in runs(seen) if "~" in each.path]
    assert "100% Completed" in capsys.readouterr().out
    assert np.abs(total.result() - 50).max() < 10
    check_standardised(site.client, table)


def test_rechunking_many_shards_from_rows_to_columns(site):
    x = np.arange(1600.0).reshape(40, 40)
    rows = tensord.dask.store(site.client, "rows", x, chunks=(1, -1))
    columns = tensord.dask.store(site.client, "columns", (rows + 1).rechunk((-1, 1)))
    np.testing.assert_array_equal(columns.compute(), x + 1)
    with pytest.raises(RuntimeError, match="P2P") as raised:
        rows.rechunk((-1, 1), method="p2p").compute()
    assert 'method="tasks"' in str(raised.value.__cause__)
    for name in ("rows", "columns"):
        tensord.dask.delete(site.client, name)


def held_back(block, gate, block_id):
    """Keeps the job from ending before the gate is opened."""
    if block_id[0] % 4 == 3:
        (gate.parent / f"waiting-{os.getpid()}").touch()
        while not gate.exists():
            time.sleep(0.02)
    return block


@pytest.mark.parametrize("job", ["reads", "store"])
def test_while_a_replica_and_a_worker_are_killed(site, table, tmp_path, job):
    gate = tmp_path / "gate"

    def gated(x):
        return x.map_blocks(held_back, gate, meta=x._meta)

    def run():
        if job == "reads":
            return check_jobs(site.client, table, gated)
        x = tensord.dask.open(site.client, "x")
        mean, deviation = dask.compute(x.mean(0), x.std(0))
        return tensord.dask.store(site.client, "z", gated((x - mean) / deviation))

    def is_waiting(worker):
        return (tmp_path / f"waiting-{worker.pid}").exists()

    name = REPLICAS[job == "store"]
    replica = site.replicas[name]
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(run)
        try:
            wait_until(lambda: running.done() or any(map(is_waiting, site.workers)), "a task waits")
            worker = next(filter(is_waiting, site.workers))
            worker.kill()
            site.workers.remove(worker)
        finally:
            gate.touch()
        # It dies with a request of the job in its hands.
        wait_until(lambda: running.done() or requests_in_flight(replica) > 1, "the replica is busy")
        assert not running.done()
        kill(replica)
        try:
            running.result()
        finally:
            site.replicas.start(name, replica.port)
            site.workers.append(site.add_worker())
    check_standardised(site.client, table)
    site.balancer.await_state("UP", name)
    site.scheduler.wait_for_workers(2, timeout=120)


def requests_in_flight(replica):
    with tensord.Client(replica.url, token=TOKEN) as client:
        return client.info()["requests"]["in_flight"]


def test_no_token_is_in_a_name_an_error_or_a_log(site, table):
    x = tensord.dask.open(site.client, "x")
    failing = np.cbrt(x).sum()
    with pytest.raises(TypeError, match="cbrt") as raised:
        failing.compute()
    graph = dict(failing.__dask_graph__())
    shown = [repr(graph), x._repr_html_(), repr(raised.value), site.log.read_text()]
    assert "cbrt" in shown[-1]
    assert not any(TOKEN in each for each in shown + [r.log() for r in site.replicas.values()])

    # Dask logs the start of a pickle that it cannot load, as where tensord is not installed.
    chunk = x.blocks[0].to_delayed().item().compute(scheduler="sync")
    for travelling in (graph, chunk):
        buffers = []
        data = distributed.protocol.pickle.dumps(travelling, buffer_callback=buffers.append)
        assert TOKEN.encode() not in data
        assert TOKEN.encode() in map(bytes, buffers)


def test_a_worker_may_reach_the_service_by_another_url(site, table, refusing_port):
    x = tensord.dask.open(site.client, "x")
    chunk = x[0].to_delayed().item().compute(scheduler="sync")
    elsewhere = tensord.Client(f"http://127.0.0.1:{refusing_port}", token=TOKEN, retries=0)
    chunk._service = type(chunk._service)(elsewhere)
    with pytest.raises(tensord.UnavailableError):
        pickle.loads(pickle.dumps(chunk)).numpy()
    with dask.config.set({"tensord.url": site.replicas[REPLICAS[2]].url}):
        assert pickle.loads(pickle.dumps(chunk)).numpy().tolist() == x[0].compute().tolist()
