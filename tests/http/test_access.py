"""Tokens, and the defences of a server that has none."""

import pytest

from tests.http.helpers import problem
from tests.support.server import Server

TOKEN = "s3cret-token"


@pytest.fixture(scope="module")
def guarded():
    with Server(env={"TENSORD_TOKEN": TOKEN}) as server:
        yield server
        assert TOKEN not in server.log()


@pytest.mark.parametrize(
    "value",
    [None, "Bearer", TOKEN, f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}{TOKEN}"],
)
def test_a_wrong_token_is_refused(guarded, value):
    reply = guarded.client().request("GET", "/v1/info", headers=value and {"Authorization": value})
    problem(reply, 401, "unauthorized")
    assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert TOKEN[:-1].encode() not in reply.body


@pytest.mark.parametrize("scheme", ["Bearer", "bearer"])
def test_the_token_admits_under_any_host_name(guarded, scheme):
    headers = {"Authorization": f"{scheme} {TOKEN}", "Host": "tensors.example"}
    reply = guarded.client().request("GET", "/v1/info", headers=headers)
    assert reply.status == 200
    assert TOKEN.encode() not in reply.body


def test_only_the_health_routes_are_open(guarded):
    client = guarded.client()
    for path in ["/healthz", "/readyz"]:
        assert client.request("GET", path).json() == {"status": "ok"}
    for path in ["/v1/ops", "/metrics", "/v1/sessions/absent", "/nowhere", "/v1/sessions/%zz"]:
        problem(client.request("GET", path), 401, "unauthorized")


@pytest.mark.parametrize(
    "host", ["localhost", "LOCALHOST:1", "127.0.0.1", "127.1.2.3:8", "[::1]:8"]
)
def test_local_host_names_are_served(client, host):
    assert client.request("GET", "/v1/info", headers={"Host": host}).status == 200


@pytest.mark.parametrize("host", ["a.example", "localhost.a.example", "127.0.0.1.a.example:80"])
def test_a_foreign_host_is_refused(client, host):
    reply = client.request("GET", "/v1/info", headers={"Host": host})
    problem(reply, 403, "forbidden", host, "--no-auth")
    assert client.request("GET", "/healthz", headers={"Host": host}).status == 200


@pytest.mark.parametrize("origin", ["https://a.example", "http://127.0.0.1:1", "null"])
def test_a_foreign_origin_is_refused(client, session, origin):
    reply = client.request("DELETE", session.path, headers={"Origin": origin})
    problem(reply, 403, "forbidden", origin)
    assert client.request("GET", session.path).status == 200


def test_the_servers_own_origin_is_served(server, client):
    headers = {"Origin": f"http://127.0.0.1:{server.port}"}
    assert client.request("GET", "/v1/info", headers=headers).status == 200


def test_no_auth_serves_any_host_and_origin():
    headers = {"Host": "a.example", "Origin": "https://b.example"}
    with Server("--no-auth") as server:
        assert server.client().request("GET", "/v1/info", headers=headers).status == 200


@pytest.mark.parametrize("token", [None, TOKEN])
def test_cors_is_for_listed_origins(token):
    flags = ["--allow-origin", "https://a.example, http://b.example:81"]
    with Server(*flags, *(["--token", token] if token else [])) as server:
        for origin, is_listed in [
            ("https://a.example", True),
            ("http://b.example:81", True),
            ("http://a.example", False),
            ("https://a.example.c.example", False),
            ("http://b.example", False),
        ]:
            preflight = server.client().request("OPTIONS", "/v1/run", headers={"Origin": origin})
            reply = server.client(token).request("GET", "/v1/info", headers={"Origin": origin})
            assert (preflight.status == 204) == is_listed
            assert reply.status == (200 if is_listed or token else 403)
            for headers in preflight.headers, reply.headers:
                assert headers["Access-Control-Allow-Origin"] == (origin if is_listed else None)
                assert "Origin" in headers.get_all("Vary")
