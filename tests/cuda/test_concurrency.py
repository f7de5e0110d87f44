"""Many workers on one GPU, each with a stream of its own."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from tests.cuda.support import EMULATED, emulated
from tests.ops.compare import assert_same
from tests.programs.support import post, step
from tests.support.client import Session
from tests.support.server import Server
from tests.support.settings import DEVICE, SMALL

CLIENTS = 6 if SMALL else 24
ROUNDS = 3 if SMALL else 10


def at_once(server, work):
    """Calls work(client, number) on a connection for each of CLIENTS."""

    def connect(number):
        with closing(server.client()) as client:
            return work(client, number)

    with ThreadPoolExecutor(CLIENTS) as pool:
        return list(pool.map(connect, range(CLIENTS)))


def test_sessions_do_not_disturb_each_other(server):
    """They share the pool, the pinned buffers and cuBLAS's handle."""

    def work(client, number):
        rng = np.random.default_rng(number)
        session = client.session(device=DEVICE)
        for _ in range(ROUNDS):
            blob = rng.integers(0, 256, rng.choice([900, 100_000, 5 << 20]), np.uint8)
            x = rng.integers(-9, 9, (40 if SMALL else 400, 33)).astype(np.float32)
            index = rng.integers(0, 3, len(x))
            session.put(blob=blob, x=x)
            assert_same(session.compute("matmul", input="x", other=x.T), x @ x.T + np.float32(0))
            assert_same(session.compute("argsort", input="x"), x.argsort(kind="stable"))
            session.store("index_add_", input="x", dim=0, index=index, source=x)
            np.add.at(x, index, x.copy())
            assert_same(session.snapshot(), {"blob": blob, "x": x})
        session.delete()

    at_once(server, work)


def test_every_worker_sees_the_writes_that_others_have_acknowledged(server, session):
    size = 1000 if SMALL else 1 << 18
    session.put(total=np.zeros(size, np.int32))

    acknowledged = []

    def work(client, number):
        shared = Session(client, session.name)
        for _ in range(4 * ROUNDS):
            post(shared, [step("add_", input="total", other=1)])
            acknowledged.append(number)
            least = len(acknowledged)
            total = shared.get("total")
            assert total.min() == total.max() >= least

    at_once(server, work)
    assert_same(session.get("total"), np.full(size, len(acknowledged), np.int32))


def search_alone_and_at_once(server, rng, between=lambda: None):
    """Two tables and both kinds of term, so that not all who wait together may share."""
    with closing(server.client()) as client:
        session = client.session(device=DEVICE)
        shape = [67 if SMALL else 300_001, 128]
        for seed in (0, 1):
            session.store("randn", shape=shape, seed=seed, dtype="float16", out=f"table{seed}")
        queries = rng.standard_normal((CLIENTS, 1, 128)).astype(np.float32)

        def search(client, number):
            shared, table = Session(client, session.name), f"table{int(number % 6 == 4)}"
            if number % 6 == 5:
                return shared.compute("match", input=table, other=queries[number])
            return shared.compute("linear", input=queries[number], weight=table)

        alone = [search(client, number) for number in range(CLIENTS)]
        between()
        for _ in range(ROUNDS):
            for result, expected in zip(at_once(server, search), alone, strict=True):
                assert_same(result, expected)


def test_concurrent_searches_have_the_bits_of_lone_ones(server, rng):
    search_alone_and_at_once(server, rng)


@emulated
def test_concurrent_searches_share_passes(tmp_path, rng):
    trace = tmp_path / "trace"
    env = {"EMULATOR_TRACE": str(trace), "EMULATOR_LATENCY_MS": "100"}
    with Server("--gpu-self-test=none", env=env) as server:
        search_alone_and_at_once(server, rng, between=lambda: trace.write_text(""))
    passes = trace.read_text().splitlines().count("launch 2")  # nothing else here has two blocks
    assert 3 * ROUNDS <= passes < CLIENTS * ROUNDS


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_waiting_workers_sleep():
    """Each waits for a second: for a real GPU's work, or out of the emulator's latency."""
    steps = [
        step("expand", input="x", shape=[1 if EMULATED else 2**30, 1024], to="vast"),
        step("sin", input="vast", to="vast"),
        step("sum", input="vast", to="total"),
    ]
    program = {"inputs": {"x": [0.5] * 1024}, "steps": steps, "return": ["total"]}

    def work(client, number):
        """Half of them end with a store, and half with a download."""
        session = client.session(device=DEVICE)
        stored = {"steps": [*steps, step("clone", input="total", out="kept")], "return": []}
        body = program | stored if number % 2 else program
        return client.request("POST", f"{session.path}/run?timeout=1", body).status

    with Server("--gpu-self-test=none", env={"EMULATOR_LATENCY_MS": "1000"}) as server:
        if not EMULATED:
            at_once(server, work)  # the first launch of a kernel loads it
        cpu_before, before = cpu_seconds(server), time.monotonic()
        assert set(at_once(server, work)) == {504}
        assert cpu_seconds(server) - cpu_before < (time.monotonic() - before) / 4
