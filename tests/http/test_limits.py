"""Memory, request size, deadlines and the queue."""

import select
import time
from contextlib import ExitStack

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
)
from tests.support.server import Server


def zeros(session, name, size):
    body = {"shape": [size], "dtype": "uint8", "out": name}
    return session.client.request("POST", f"{session.path}/ops/zeros", body)


def test_max_memory_refuses_and_recovers():
    upload = npy(np.ones(12 * MIB, np.uint8))
    with Server("--max-memory", "32M") as server:
        client = server.client()
        session = client.session()
        zeros(session, "big", 24 * MIB).ok()
        for reply in [
            zeros(session, "more", 12 * MIB),
            client.request("PUT", session.tensor_path("more"), upload),
            client.request("PUT", session.tensor_path("more"), iter([upload])),
        ]:
            problem(reply, 507, "out_of_memory", "--max-memory")
        assert list(session.snapshot()) == ["big"]

        client.request("DELETE", session.tensor_path("big")).ok()
        assert client.request("PUT", session.tensor_path("more"), upload).status == 201


def test_a_full_server_can_be_watched_and_emptied():
    with Server("--max-memory", "2M") as server:
        client = server.client()
        session = client.session()
        zeros(session, "big", MIB).ok()
        with ExitStack() as stack:
            # Stalled uploads take the rest, down to less than any request needs.
            for count in range(2, 200):
                wire = stack.enter_context(Wire(server))
                wire.head("PUT", session.tensor_path("x"), "Content-Length: 9")
                await_requests(client, in_flight=count)
            problem(client.request("GET", session.path), 507, "out_of_memory")
            assert client.request("GET", "/healthz").status == 200
            assert client.request("DELETE", session.tensor_path("big")).status == 204
            assert client.request("GET", session.path).status == 200


@pytest.mark.parametrize("chunked", [False, True])
def test_max_request(chunked):
    data = npy(np.zeros(32 * MIB, np.uint8))
    with Server("--max-request", "1M") as server:
        session = server.client().session()
        body = iter([data]) if chunked else data
        reply = session.client.request("PUT", session.tensor_path("x"), body)
        problem(reply, 413, "limit_exceeded", "--max-request")
        assert session.snapshot() == {}


def test_a_deadline_commits_nothing(client, session):
    reply = client.request("POST", f"{session.path}/run?timeout=0.1", ENDLESS)
    problem(reply, 504, "deadline_exceeded")
    assert session.snapshot() == {}


def test_the_query_cannot_raise_the_timeout():
    with Server("--timeout", "0.1") as server:
        session = server.client().session()
        reply = session.client.request("POST", f"{session.path}/run?timeout=1000", ENDLESS)
        problem(reply, 504, "deadline_exceeded")


def test_upload_time_is_not_counted(server, session):
    data = npy(np.ones(MIB, np.uint8))
    with Wire(server) as wire:
        wire.head("PUT", f"{session.tensor_path('x')}?timeout=1", f"Content-Length: {len(data)}")
        time.sleep(1.1)
        assert wire.send(data).reply().status == 201


def test_a_crowded_session_is_refused_and_the_others_are_not():
    with Server("--max-queue", "200") as server, ExitStack() as stack:
        client = server.client()
        busy, calm = client.session(), client.session()
        blocker = stack.enter_context(occupy(server, busy))
        write = {"shape": [1], "out": "x"}
        crowd = [
            stack.enter_context(Wire(server)).request("POST", f"{busy.path}/ops/ones", write)
            for _ in range(140)  # more than its workers and its quarter of the queue
        ]
        select.select([wire.socket for wire in crowd], [], [], PATIENCE)
        assert info(client)["requests"]["queued"] <= 200
        assert zeros(calm, "x", 8 * MIB).status == 200

        blocker.close()
        replies = [wire.reply() for wire in crowd]
        assert {reply.status for reply in replies} == {200, 503}
        refusal = next(reply for reply in replies if reply.status == 503)
        problem(refusal, 503, "overloaded", "--max-queue")
        assert refusal.headers["Retry-After"] == "1"
