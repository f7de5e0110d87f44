"""Many clients at once. Nothing here measures time: order is forced, or else it is free."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from tests.http.helpers import (
    ENDLESS,
    MIB,
    PATIENCE,
    Wire,
    await_requests,
    info,
    npy,
    occupy,
    problem,
    wait_until,
)
from tests.support.client import Session
from tests.support.server import Server

SIZES = pytest.mark.parametrize("size", [8, 300_000], ids=["inline", "on workers"])


@pytest.fixture
def server(server_on_each_store):
    """This module's own, so that /v1/info counts only these tests' requests."""
    return server_on_each_store


def together(server, session, *tasks):
    """Runs each task(session) on its own thread and connection, and returns their results."""

    def run(task):
        with closing(server.client()) as client:
            return task(Session(client, session.name))

    with ThreadPoolExecutor(len(tasks)) as pool:
        return list(pool.map(run, tasks))


@SIZES
def test_writers_lose_nothing(server, session, size):
    session.put(x=np.zeros(size, np.int32))

    def write(own):
        return [own.call("add_", input="x", other=1)["version"] for _ in range(25)]

    versions = together(server, session, *[write] * 12)
    assert np.unique(session.get("x")).tolist() == [300]
    assert len({version for some in versions for version in some}) == 300


def test_if_match_is_an_atomic_compare_and_swap(server, session):
    session.put(counter=np.array([0]))

    def increment(own):
        path, done = own.tensor_path("counter"), 0
        while done < 15:
            read = own.client.request("GET", path)
            value, condition = read.json()["data"][0], {"If-Match": read.headers["ETag"]}
            status = own.client.request("PUT", path, [value + 1], condition).status
            assert status in (200, 412)
            done += status == 200

    together(server, session, *[increment] * 6)
    assert session.get("counter").tolist() == [90]


@SIZES
def test_readers_see_no_half_write(server, session, size):
    session.put(a=np.zeros(size, np.int32), b=np.zeros(size, np.int32))
    transfer = [{"op": "add_", "input": "a", "other": 1}, {"op": "sub_", "input": "b", "other": 1}]

    def write(own):
        for _ in range(40):
            own.run(transfer)

    def read(own):
        latest = 0
        for _ in range(40):
            state = own.snapshot()
            assert state["a"][0] >= latest
            latest = state["a"][0]
            assert (state["a"] == latest).all() and (state["b"] == -latest).all()

    together(server, session, write, write, read, read)


@pytest.mark.parametrize("form", ["raw", "json"])
def test_a_slow_download_is_consistent_and_blocks_no_writer(server, session, form):
    size = 8 * MIB  # more than the sockets between us can hold
    session.call("ones", shape=[size], dtype="int16", out="x")
    with Wire(server) as wire:
        download = wire.head("GET", f"{session.tensor_path('x')}?format={form}").response()
        session.call("add_", input="x", other=1)
        session.call("index_fill_", input="x", dim=0, index=[-1], value=9)
        session.delete()
        session.client.request("POST", "/v1/ops/full?format=raw", {"shape": [MIB], "value": 7}).ok()
        body = download.read()
    if form == "raw":
        assert body == np.ones(size, np.int16).tobytes()
    else:
        assert body.partition(b'"data":')[2] == b"[" + b"1," * (size - 1) + b"1]}"


def test_a_huge_json_reply_shares_its_io_thread():
    with Server("--threads", "1") as server, Wire(server) as wire, ThreadPoolExecutor(1) as pool:
        client = server.client()
        wire.request("POST", "/v1/ops/zeros", {"shape": [64 * MIB], "dtype": "float16"})
        download, answered = wire.response(), threading.Event()

        def read_until_answered():
            while download.read(MIB) and not answered.is_set():
                pass

        reader = pool.submit(read_until_answered)
        statuses = {client.request("GET", "/healthz").status for _ in range(10)}
        answered.set()
        reader.result()
        assert statuses == {200}
        assert download.read(1), "the download ended first"


@SIZES
def test_a_session_deleted_under_load(server, session, size):
    upload = npy(np.ones(size, np.int32))

    def use(own):
        for _ in range(30):
            for method, route, body in [
                ("PUT", "tensors/x", upload),
                ("POST", "ops/mul_", {"input": "x", "other": 1}),
                ("POST", "ops/sum", {"input": "x"}),
            ]:
                reply = own.client.request(method, f"{own.path}/{route}", body)
                assert reply.status in (200, 201, 404), reply.body
            assert reply.status == 404 or reply.json()["data"] == size

    def recreate(own):
        for _ in range(60):
            own.delete()
            assert own.client.request("PUT", own.path).status == 201

    together(server, session, use, use, use, recreate)


def test_a_long_op_and_its_queue_hold_up_no_other_session(server, client, session):
    session.put(hits=np.array(0))
    hit = {"input": "hits", "other": 1}
    with ExitStack() as stack:
        blocker = stack.enter_context(occupy(server, session))
        crowd = [  # more than there can be workers
            stack.enter_context(Wire(server)).request("POST", f"{session.path}/ops/add_", hit)
            for _ in range(300)
        ]
        await_requests(client, in_flight=302)

        other = client.session()
        other.call("ones", shape=[2_000_000], out="x")
        assert other.call("sum", input="x")["data"] == 2_000_000
        other.delete()
        assert client.request("GET", "/healthz").status == 200
        late = client.request("POST", f"{session.path}/ops/add_?timeout=0.05", hit)
        problem(late, 504, "deadline_exceeded")
        assert info(client)["requests"]["in_flight"] >= 302

        blocker.close()
        assert {wire.reply().status for wire in crowd} == {200}
    assert session.get("hits") == 300


def test_the_work_of_vanished_clients_is_dropped(server, client, session):
    with occupy(server, session), ExitStack() as stack:
        for _ in range(20):
            wire = stack.enter_context(Wire(server))
            wire.request("POST", f"{session.path}/ops/ones", {"shape": [1], "out": "waited"})
        await_requests(client, in_flight=22)
        stack.close()
        await_requests(client, in_flight=2)
    await_requests(client, in_flight=1, running=0, queued=0)
    assert not {"waited", "endless"} & set(session.snapshot())


def test_a_client_that_only_stops_sending_gets_its_reply(server, session):
    with occupy(server, session) as blocker, Wire(server) as wire:
        wire.request("POST", f"{session.path}/ops/ones", {"shape": [1], "out": "x"})
        wire.socket.shutdown(socket.SHUT_WR)
        assert wire.file.peek().startswith(b"HTTP/1.1 100 Continue")
        blocker.close()
        assert wire.reply().json()["name"] == "x"


# Shutting down. Leaving a Server's `with` block checks that it exits with 0.


def signal_and_await_drain(server, number):
    server.process.send_signal(number)
    wait_until(lambda: "shutting down" in server.log())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_shutdown_finishes_what_is_in_flight(number):
    with Server() as server, Wire(server) as upload, Wire(server) as download:
        client = server.client()
        session = client.session()
        session.call("ones", shape=[32 * MIB], dtype="uint8", out="x")
        response = download.head("GET", f"{session.tensor_path('x')}?format=raw").response()
        upload.head("PUT", session.tensor_path("y"), "Content-Length: 5").send(b"[1,")
        await_requests(client, in_flight=3)
        signal_and_await_drain(server, number)

        assert client.request("GET", "/healthz").status == 200
        for path in ["/readyz", session.path]:
            reply = client.request("GET", path)
            problem(reply, 503, "overloaded", "shutting down")
            assert (reply.headers["Retry-After"], reply.headers["Connection"]) == ("1", "close")

        assert upload.send(b"2]").reply().status == 201
        assert response.read() == b"\1" * (32 * MIB)
        assert server.process.wait() == 0
        assert "abandoning" not in server.log()


def test_a_drain_delay_fails_readiness_but_goes_on_serving():
    with Server("--drain-delay", "600") as server, Wire(server) as kept_alive:
        client = server.client()
        session = client.session()
        assert "Connection" not in kept_alive.head("GET", "/readyz").reply().ok().headers
        signal_and_await_drain(server, signal.SIGTERM)

        problem(client.request("GET", "/readyz"), 503, "overloaded", "shutting down")
        reply = kept_alive.request("PUT", session.tensor_path("x"), [1]).reply()
        assert (reply.status, reply.headers["Connection"]) == (201, "close")
        assert kept_alive.is_closed()
        assert session.get("x").tolist() == [1]

        server.process.terminate()
        assert server.process.wait() == 0


def test_a_drain_delay_ends_by_itself():
    with Server("--drain-delay", "0.1") as server:
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("flags", [["--drain-timeout", "0.1"], []], ids=["timeout", "signal"])
def test_a_shutdown_can_be_cut_short(flags):
    with Server(*flags) as server, ExitStack() as stack:
        client = server.client()
        session = client.session()
        for _ in range(12):
            stack.enter_context(Wire(server)).request("POST", f"{session.path}/run", ENDLESS)
        stack.enter_context(Wire(server)).head("PUT", session.tensor_path("x"), "Content-Length: 5")
        await_requests(client, in_flight=14)
        signal_and_await_drain(server, signal.SIGTERM)
        if not flags:
            server.process.terminate()
        assert server.process.wait() == 0
        assert "abandoning 13 request" in server.log()
