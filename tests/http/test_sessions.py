"""Sessions: settings, paging and expiry."""

import time
from urllib.parse import urlencode

import numpy as np
import pytest

from tests.http.helpers import MIB, info, problem, wait_until
from tests.support.server import Server


@pytest.fixture
def server(server_on_each_store):
    return server_on_each_store


def test_life_cycle(client):
    path = "/v1/sessions/life-cycle"
    problem(client.request("GET", path), 404, "session_not_found", "life-cycle")
    created = client.request("PUT", path)
    assert created.status == 201
    assert {"name": "life-cycle", "ttl_seconds": None, "device": "cpu"}.items() <= (
        created.json().items()
    )
    found = client.request("PUT", path)
    assert (found.status, found.json()) == (200, created.json())
    assert client.request("GET", path).json() == created.json()

    client.request("PUT", f"{path}/tensors/x", [1]).ok()
    deleted = client.request("DELETE", path)
    assert (deleted.status, deleted.body) == (204, b"")
    problem(client.request("DELETE", path), 404, "session_not_found")
    assert client.request("PUT", path).status == 201
    assert client.request("GET", f"{path}/tensors").json()["tensors"] == []
    client.request("DELETE", path).ok()


def test_random_names(client):
    replies = [client.request("POST", "/v1/sessions") for _ in range(3)]
    assert len({reply.json()["name"] for reply in replies}) == 3
    for reply in replies:
        assert reply.status == 201
        assert reply.headers["Location"] == f"/v1/sessions/{reply.json()['name']}"
        client.request("DELETE", reply.headers["Location"]).ok()


def test_only_the_ttl_may_change(client):
    session = client.session(durable=False, ttl_seconds=500)

    def put(settings):
        return client.request("PUT", session.path, settings)

    assert put({}).json()["ttl_seconds"] == 500
    assert put({"ttl_seconds": 900, "durable": False}).json()["ttl_seconds"] == 900
    problem(put({"durable": True, "ttl_seconds": 5}), 409, "session_conflict", "durable")
    assert put(None).json()["ttl_seconds"] == 900
    assert put({"ttl_seconds": None}).json()["ttl_seconds"] is None
    session.delete()


@pytest.mark.parametrize(
    ("body", "status", "code", "mention"),
    [
        ({"ttl_secs": 5}, 422, "invalid_parameter", "ttl_seconds"),
        ({"ttl_seconds": -1}, 422, "invalid_parameter", "ttl_seconds"),
        ({"durable": "yes"}, 422, "invalid_parameter", "durable"),
        ({"device": "cuda:99"}, 422, "device_not_found", "cuda:99"),
        (b'{"durable": ', 400, "invalid_json", ""),
    ],
)
def test_bad_settings_create_nothing(client, body, status, code, mention):
    problem(client.request("PUT", "/v1/sessions/unmade", body), status, code, mention)
    assert client.request("GET", "/v1/sessions/unmade").status == 404


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("GET", "tensors", None),
        ("GET", "tensors?format=safetensors", None),
        ("GET", "tensors/x", None),
        ("PUT", "tensors/x", [1]),
        ("PATCH", "tensors/x", [1]),
        ("DELETE", "tensors/x", None),
        ("POST", "ops/sum", {"input": [1]}),
        ("POST", "run", {"steps": [{"op": "sum", "input": [1], "out": "x"}]}),
    ],
)
def test_a_missing_session(client, method, path, body):
    reply = client.request(method, f"/v1/sessions/absent/{path}", body)
    problem(reply, 404, "session_not_found", "absent")


def pages(client, path, key, limit):
    query = {"limit": limit}
    while True:
        page = client.request("GET", f"{path}?{urlencode(query)}").ok().json()
        yield [entry["name"] for entry in page[key]]
        if page["next"] is None:
            return
        query["after"] = page["next"]


def test_paging_tensors(client, session):
    session.put(**{name: np.zeros(1) for name in ["é", "b&c", "a b", "B", "a+b"]})
    path = f"{session.path}/tensors"
    assert list(pages(client, path, "tensors", 2)) == [["B", "a b"], ["a+b", "b&c"], ["é"]]
    assert list(pages(client, path, "tensors", 5)) == [["B", "a b", "a+b", "b&c", "é"]]
    after_a_gap = client.request("GET", f"{path}?after=b&limit=10000").json()["tensors"]
    assert [entry["name"] for entry in after_a_gap] == ["b&c", "é"]


def test_paging_sessions(store):
    with Server(store=store) as server:
        client = server.client()
        assert client.request("GET", "/v1/sessions").json() == {"sessions": [], "next": None}
        for name in "cab":
            client.request("PUT", f"/v1/sessions/{name}").ok()
        assert list(pages(client, "/v1/sessions", "sessions", 2)) == [["a", "b"], ["c"]]


@pytest.mark.parametrize("limit", ["0", "-1", "10001", "1.5", "", "9" * 30])
def test_a_bad_page_size(client, limit):
    reply = client.request("GET", f"/v1/sessions?limit={limit}")
    problem(reply, 422, "invalid_parameter", "10000", param="limit")


def test_an_idle_session_expires_and_gives_back_its_memory(store):
    with Server(store=store) as server:
        client = server.client()
        lasting, brief = client.session(), client.session()
        brief.call("zeros", shape=[8 * MIB], dtype="uint8", out="x")
        assert info(client)["memory"]["used"] >= 8 * MIB
        client.request("PUT", brief.path, {"ttl_seconds": 0.05}).ok()
        wait_until(lambda: info(client)["memory"]["used"] < MIB)
        problem(client.request("GET", brief.path), 404, "session_not_found")
        assert client.request("GET", lasting.path).status == 200


def test_reads_keep_a_session_alive(client):
    session = client.session(ttl_seconds=2)
    session.put(x=np.arange(3))
    for _ in range(25):
        time.sleep(0.1)
        assert session.get("x").tolist() == [0, 1, 2]
    session.delete()
