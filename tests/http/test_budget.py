"""That --max-memory is true, and that a small request cannot ask for endless work."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.http.helpers import MIB, await_requests, npy, problem, wait_until
from tests.support.client import Refused
from tests.support.server import SANITIZED, Server

BUDGET = 128 * MIB
MARGIN = (64 + 2 * 4) * MIB  # the manual's first part; this load needs none of the others
CLIENTS = 32


@pytest.mark.large
@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
def test_ten_times_the_budget(store):
    """Each client wants 40 MiB at once: an upload, a result, and a sorted copy with its indices."""
    array = np.arange(2 * MIB, dtype=np.float32)
    upload = npy(array)

    def work(session):
        outcomes = Counter()
        for _ in range(6):
            try:
                session.client.request("PUT", session.tensor_path("x"), upload).ok()
                session.call("neg", input="x", out="y")
                assert np.array_equal(session.compute("sort", input="y")["values"], -array[::-1])
                outcomes[200] += 1
            except Refused as refusal:
                outcomes[refusal.status] += 1
            for name in "xy":
                session.client.request("DELETE", session.tensor_path(name))
        return outcomes

    with Server("--max-memory", BUDGET, "--threads", "2", store=store) as server:
        at_rest = server.memory("VmRSS")
        sessions = [server.client().session() for _ in range(CLIENTS)]
        with ThreadPoolExecutor(CLIENTS) as pool:
            outcomes = sum(pool.map(work, sessions), Counter())
        assert 507 in outcomes
        assert set(outcomes) <= {200, 503, 507}
        assert BUDGET / 2 < server.memory("VmHWM") <= BUDGET + MARGIN
        for session in sessions[1:]:
            session.delete()
        assert work(sessions[0]) == {200: 6}
        wait_until(lambda: server.memory("VmRSS") < at_rest + 24 * MIB)


def test_a_huge_result_is_refused_before_any_of_it_is_made():
    with Server() as server:
        session = server.client().session()
        before = server.memory("VmHWM")
        for body in [{"end": 10**12}, {"end": 10**12, "out": "x"}]:
            reply = session.client.request("POST", f"{session.path}/ops/arange", body)
            problem(reply, 507, "out_of_memory", "--max-memory")
        assert server.memory("VmHWM") < before + 16 * MIB


def test_max_reply():
    with Server("--max-reply", "1K") as server:
        session = server.client().session()
        session.put(x=np.arange(200))
        add_and_return = {"steps": [{"op": "add_", "input": "x", "other": 1}], "return": ["x"]}
        for request in [
            ("GET", session.tensor_path("x")),
            ("GET", f"{session.path}/tensors?format=safetensors"),
            ("POST", f"{session.path}/run", add_and_return),
            ("POST", "/v1/ops/zeros", {"shape": [60_000, 0]}),
        ]:
            problem(session.client.request(*request), 413, "limit_exceeded", "--max-reply")
        part = session.client.request("GET", f"{session.tensor_path('x')}?slice=:3")
        assert part.json()["data"] == [0, 1, 2]
        assert session.client.request("HEAD", session.tensor_path("x")).status == 200
        cached = session.client.request(
            "GET", session.tensor_path("x"), None, {"If-None-Match": "*"}
        )
        assert cached.status == 304


def variations(example):
    """The example with the empty tensor for its first operand, and then for them all."""
    for operands in [{"input"}, {"input", "other", "source", "src", "condition", "mask", "index"}]:
        request = example | dict.fromkeys(operands & example.keys(), "empty")
        if "tensors" in example:
            request["tensors"] = ["empty", "empty"]
        yield request
        yield from (request | {"dim": dim} for dim in (0, 1))


@pytest.mark.parametrize("shape", [[2**40, 0], [0, 2**40], [2**20, 2**20, 0]], ids=str)
def test_an_empty_tensor_makes_no_long_loop_and_no_long_reply(client, session, shape):
    for row in client.request("GET", "/v1/ops").json()["ops"]:
        for request in variations(row["example"]):
            session.call("zeros", shape=shape, out="empty")
            reply = client.request("POST", f"{session.path}/ops/{row['name']}?timeout=20", request)
            assert reply.status in (200, 404, 413, 422, 507), (row["name"], request, reply.body)
            ranks = 2 * MIB * (row["name"] in ("lstsq", "matrix_rank"))  # a 0 for each matrix
            assert len(reply.body) < MIB + ranks, (row["name"], request)
    session.call("zeros", shape=shape, out="empty")
    for form in ["json", "npy", "safetensors", "raw"]:
        reply = client.request("GET", f"{session.tensor_path('empty')}?format={form}")
        assert len(reply.body) < 1000


@pytest.mark.large
@pytest.mark.skipif(SANITIZED, reason="a sanitizer keeps memory of its own")
def test_freed_small_blocks_give_way_to_a_large_one():
    step = {"op": "index_add_", "input": "x", "dim": 0, "index": [0, 1, 1], "source": 1}
    with Server("--max-memory", "512M", "--threads", "2") as server:
        sessions = [server.client().session() for _ in range(2)]
        for session in sessions:
            session.put(x=np.zeros(1000))
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda session: session.run([step] * 20_000), sessions))
        await_requests(sessions[0].client, in_flight=1)  # memory is freed after a reply is sent
        sessions[0].call("ones", shape=[480 * MIB], dtype="uint8", out="large")
        assert 480 * MIB < server.memory("VmHWM") <= 512 * MIB + MARGIN
