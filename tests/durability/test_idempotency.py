"""A write that carries a key happens once, and its repeats get its reply."""

import numpy as np
import pytest

from tests.durability.support import Process, noise
from tests.http.helpers import MIB, npy, problem, wait_until
from tests.programs.support import state, step
from tests.support.client import pack

S = "/v1/sessions/s"
KEY = {"Idempotency-Key": "the key"}
ADD = {"input": "x", "other": 1}
ADD_AND_RETURN = {"steps": [step("add_", **ADD)], "return": ["x"]}

WRITES = {
    "put session": ("PUT", "/v1/sessions/new", {"ttl_seconds": 5000}),
    "post session": ("POST", "/v1/sessions", None),
    "delete session": ("DELETE", "/v1/sessions/doomed", None),
    "put": ("PUT", f"{S}/tensors/small", [1, 2]),
    "put a blob": ("PUT", f"{S}/tensors/large", npy(noise(MIB))),
    "patch": ("PATCH", f"{S}/tensors/x?slice=0", b"9"),
    "delete": ("DELETE", f"{S}/tensors/doomed", None),
    "import": ("POST", f"{S}/tensors", pack({"a": noise(3), "b": noise(4)})),
    "op": ("POST", f"{S}/ops/add_", ADD),
    "put a program": ("PUT", f"{S}/programs/p", {"steps": [step("neg_", input="scalar")]}),
    "call": ("POST", f"{S}/programs/p", {}),
    "delete a program": ("DELETE", f"{S}/programs/p", None),
    "json": ("POST", f"{S}/run", ADD_AND_RETURN),
    "long json": ("POST", f"{S}/run", ADD_AND_RETURN | {"return": ["wide"]}),
    "raw": ("POST", f"{S}/run?format=raw", ADD_AND_RETURN),
    "raw scalar": ("POST", f"{S}/run?format=raw", ADD_AND_RETURN | {"return": ["scalar"]}),
    "safetensors": ("POST", f"{S}/run?format=safetensors", ADD_AND_RETURN),
}


def prepare(server, **settings):
    server.create("doomed")
    session = server.create("s", **settings)
    session.put(x=np.arange(3), doomed=noise(1), scalar=np.array(5), wide=np.ones(30_000, np.int8))
    return session


def send_all(server):
    replies = {}
    for key, request in WRITES.items():
        reply = server.request(*request, {"Idempotency-Key": key}).ok()
        own = ("Date", "Content-Length", "Transfer-Encoding", "X-Request-Id")
        headers = {name: value for name, value in reply.headers.items() if name not in own}
        replies[key] = reply.status, headers, reply.body
    return replies, state(server.session("s")), server.request("GET", "/v1/sessions").json()


@pytest.fixture(params=["durable", "scratch", "memory"])
def server(request, store):
    with Process() if request.param == "memory" else store.serve() as running:
        prepare(running, durable=request.param != "scratch")
        yield running


def test_every_write_is_answered_again(server):
    assert send_all(server) == send_all(server)
    assert server.session("s").get("x").tolist() == [15, 7, 8]


def test_keys_outlive_the_process(store):
    with store.serve_and_kill() as server:
        prepare(server)
        first = send_all(server)
    with store.serve() as server:
        assert send_all(server) == first
        wait_until(lambda: len(store.blobs()) == 1)  # the repeated upload leaves none behind


def test_another_request_cannot_use_the_key(server):
    path = f"{S}/tensors/y?dtype=int8"
    first = server.request("PUT", f"{path}&cast=int16", [1], KEY).ok()
    before = state(server.session("s"))
    for method, target, body, headers in [
        ("PUT", f"{path}&cast=int16", [2], {}),
        ("PUT", f"{path}&cast=int32", [1], {}),
        ("PATCH", f"{path}&cast=int16", [1], {}),
        ("PUT", f"{S}/tensors/z?dtype=int8&cast=int16", [1], {}),
        ("PUT", f"{path}&cast=int16", [1], {"If-Match": "*"}),
    ]:
        reply = server.request(method, target, body, KEY | headers)
        problem(reply, 422, "idempotency_key_reused", "the key")

    respelled = f"{S}/tensors/%79?timeout=30&cast=int16&dtype=int8"
    assert server.request("PUT", respelled, iter([b"[1", b"]"]), KEY).body == first.body
    assert state(server.session("s")) == before


def test_neither_an_error_nor_a_read_uses_up_a_key(server):
    late = ("POST", f"{S}/ops/add_", {"input": "late", "other": 1}, KEY)
    problem(server.request(*late), 404, "tensor_not_found")
    assert server.request("POST", f"{S}/ops/sum", {"input": "x"}, KEY).json()["data"] == 3
    server.session("s").put(late=np.array(0))
    assert server.request(*late).ok().body == server.request(*late).body
    assert server.request("GET", f"{S}/tensors/late", None, KEY).json()["data"] == 1
    assert server.request("POST", f"{S}/ops/sum", {"input": "late"}, KEY).json()["data"] == 1


@pytest.mark.parametrize("form", ["raw", "json"])
def test_a_reply_too_large_to_keep(server, form):
    session = server.session("s")
    session.put(wide=noise(64 * 1024 + 1))
    request = ("POST", f"{S}/run?format={form}", ADD_AND_RETURN | {"return": ["wide"]})
    unkeyed = server.request(*request).ok()
    assert len(server.request(*request, KEY).ok().body) == len(unkeyed.body)
    problem(server.request(*request, KEY), 409, "already_applied", "the key")
    assert session.get("x").tolist() == [2, 3, 4]


@pytest.mark.parametrize("size", [8, MIB])
def test_a_repeat_is_answered_after_its_session_has_gone(server, size):
    request = ("PUT", f"{S}/tensors/y", npy(noise(size)), KEY)
    first = server.request(*request).ok()
    server.session("s").delete()
    again = server.request(*request)
    assert (again.status, again.body) == (201, first.body)


def test_a_key_is_a_name(store):
    with store.serve() as server:
        for key in ["", "k" * 256, "\xff"]:
            reply = server.request("PUT", S, None, {"Idempotency-Key": key})
            problem(reply, 400, "invalid_name", "Idempotency-Key")
        assert server.request("GET", S).status == 404


def test_a_key_is_forgotten_after_its_window(store):
    with store.serve() as server:
        session = prepare(server)
        server.request(*WRITES["op"], KEY).ok()
        store.sql("UPDATE tensord_replies SET expires_at = expires_at - 3600000000")
        wait_until(lambda: store.sql("SELECT * FROM tensord_replies") == [])
        server.request(*WRITES["op"], KEY).ok()
        assert session.get("x").tolist() == [2, 3, 4]


def test_a_damaged_reply_is_not_sent(store):
    with store.serve() as server:
        session = prepare(server)
        server.request(*WRITES["op"], KEY).ok()
        [(reply,)] = store.sql("SELECT reply FROM tensord_replies")
        store.sql("UPDATE tensord_replies SET reply = ?", reply.replace(b"int64", b"int32"))
        problem(server.request(*WRITES["op"], KEY), 409, "already_applied", "cannot be read")
        assert session.get("x").tolist() == [1, 2, 3]


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_one_key_cannot_serve_a_durable_and_a_scratch_session(store, order):
    with store.serve() as server:
        paths = [
            server.create(f"s{durable}", durable=durable).tensor_path("x") for durable in order
        ]
        key = {"Idempotency-Key": "k"}
        server.request("PUT", paths[0], [1], key).ok()
        assert server.request("PUT", paths[1], [1], key).json()["code"] == "idempotency_key_reused"
