"""Paths, methods, names and queries."""

from urllib.parse import quote

import pytest

from tests.http.helpers import Wire, problem


@pytest.mark.parametrize(
    "path", ["/v2/info", "/v1", "/V1/info", "//v1/info", "/v1/sessions//tensors", "/v1/ops/sum/x"]
)
def test_an_unknown_route(client, path):
    problem(client.request("GET", path), 404, "route_not_found", path)


def test_a_trailing_slash_does_not_reach_the_session(client, session):
    for path in [f"{session.path}/", f"{session.path}/tensors/", f"{session.path}/programs/"]:
        problem(client.request("DELETE", path), 404, "route_not_found", "slash")
    assert client.request("GET", session.path).status == 200


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("POST", "/healthz", "GET, HEAD"),
        ("GET", "/v1/run", "POST"),
        ("DELETE", "/v1/sessions", "GET, HEAD, POST"),
        ("PUT", "/v1/ops/sum", "GET, HEAD, POST"),
        ("OPTIONS", "/v1/sessions/s", "GET, HEAD, PUT, DELETE"),
        ("POST", "/v1/sessions/s/tensors/t", "GET, HEAD, PUT, PATCH, DELETE"),
        ("POST", "/v1/sessions/s/programs", "GET, HEAD"),
        ("PATCH", "/v1/sessions/s/programs/p", "GET, HEAD, PUT, POST, DELETE"),
    ],
)
def test_a_wrong_method(client, method, path, allowed):
    reply = client.request(method, path)
    problem(reply, 405, "method_not_allowed", method)
    assert reply.headers["Allow"] == allowed


@pytest.mark.parametrize(
    "start", ["http://127.0.0.1:{port}", "HTTP://LocalHost", "https://localhost:", "http://[::1]:1"]
)
def test_a_whole_url_is_a_target(server, client, session, start):
    start = start.format(port=server.port)
    with Wire(server) as wire:
        url = f"{start}{session.path}/tensors/a%2Fb"
        assert wire.request("PUT", url, [1, 2]).reply().json()["name"] == "a/b"
        assert wire.head("GET", f"{url}?slice=1").reply().json()["data"] == 2
        problem(wire.head("GET", f"{start}/v2").reply(), 404, "route_not_found", "'/v2'")
        for rest in ["", "/", "?a=/b"]:
            assert wire.head("GET", start + rest).reply().body == client.request("GET", "/").body


@pytest.mark.parametrize(
    ("authority", "host", "origin", "status"),
    [
        ("localhost", "a.example", None, 200),
        ("a.example", "localhost", None, 403),
        ("localhost.a.example:80", "localhost", None, 403),
        ("localhost:1", "localhost:2", "http://localhost:1", 200),
        ("localhost:1", "localhost:2", "http://localhost:2", 403),
        ("localhost", "a.example", "http://a.example", 403),
        ("a" * 2000, "localhost", None, 413),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_authority_of_a_target_replaces_host(server, authority, host, origin, status):
    head = f"GET http://{authority}/v1/info HTTP/1.1\r\nHost: {host}\r\n"
    head += f"Origin: {origin}\r\n" if origin else ""
    with Wire(server) as wire:
        assert wire.send(f"{head}\r\n".encode()).reply().status == status


@pytest.mark.parametrize(
    "target",
    [
        "*",
        "v1/info",
        "localhost:80",
        "ftp://localhost/v1/info",
        "http:/v1/info",
        "http:///v1/info",
        "http://:80/v1/info",
        "http://[]/v1/info",
        "http://[::1/v1/info",
        "http://[::1].a.example/v1/info",
        "http://localhost:x/v1/info",
        "http://localhost:1@a.example/v1/info",
        "http://user@localhost/v1/info",
        "http://localhost#/v1/info",
    ],
)
def test_what_is_not_a_target(server, target):
    with Wire(server) as wire:
        problem(wire.head("GET", target).reply(), 400, "bad_request", "target")


@pytest.mark.parametrize("target", ["*", "http://localhost"])
def test_options_may_ask_about_the_whole_server(server, target):
    with Wire(server) as wire:
        reply = wire.head("OPTIONS", target).reply()
    assert reply.status == 204
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_head_has_the_headers_of_get_and_no_body(server, client):
    with Wire(server) as wire:
        for path in ["/v1/ops", "/nowhere"]:
            whole = client.request("GET", path)
            reply = wire.head("HEAD", path).reply("HEAD")
            assert reply.status == whole.status
            assert reply.headers["Content-Length"] == str(len(whole.body))
        assert wire.head("GET", "/healthz").reply().json() == {"status": "ok"}


@pytest.mark.parametrize(
    "name",
    [
        "a/b",
        "../../x",
        "a b+c",
        "50%",
        "%2F",
        "a?b#c&d=e",
        '"\\',
        "Größe/张量/🙂",
        "...",
        "n" * 255,
    ],
)
def test_names_are_taken_literally(client, name):
    path = f"/v1/sessions/{quote(name, safe='')}"
    assert client.request("PUT", path).ok().json()["name"] == name
    tensor = f"{path}/tensors/{quote(name, safe='')}"
    assert client.request("PUT", tensor, [1, 2]).ok().json()["name"] == name
    assert client.request("POST", f"{path}/ops/sum", {"input": name}).ok().json()["data"] == 3
    assert client.request("DELETE", path).status == 204


def test_names_are_case_sensitive_and_a_plus_in_a_path_is_a_plus(client, session):
    for raw in ["x", "X", "a+b", "%61%2fb"]:
        assert client.request("PUT", f"{session.path}/tensors/{raw}", [1]).status == 201
    assert list(session.snapshot()) == ["X", "a+b", "a/b", "x"]


@pytest.mark.parametrize(
    "raw",
    [
        "NaN",
        "Infinity",
        "-Infinity",
        "__metadata__",
        ".",
        "%2E%2e",
        "a%0Ab",
        "%7F",
        "%FF",
        "n" * 256,
    ],
)
def test_what_is_not_a_name(client, session, raw):
    problem(client.request("PUT", f"/v1/sessions/{raw}"), 400, "invalid_name", "session")
    reply = client.request("PUT", f"{session.path}/tensors/{raw}", [1])
    problem(reply, 400, "invalid_name", "tensor")


@pytest.mark.parametrize("raw", ["a%00b", "a%", "a%4", "a%zz", "a%-1"])
def test_a_bad_escape(client, session, raw):
    problem(client.request("PUT", f"{session.path}/tensors/{raw}", [1]), 400, "bad_request", "%")
    problem(client.request("GET", f"/v1/sessions?after={raw}"), 400, "bad_request", "%")
    assert session.snapshot() == {}


def test_bytes_that_are_not_utf8_stay_out_of_the_reply(server):
    with Wire(server) as wire:
        problem(wire.head("GET", "/\xff\x1b").reply(), 404, "route_not_found")
        problem(wire.head("GET", "/v1/info?%FF=1").reply(), 422, "invalid_parameter")


@pytest.mark.parametrize(
    ("query", "param", "mention"),
    [
        ("fromat=npy", "fromat", "did you mean 'format'"),
        ("cachebuster=1", "cachebuster", "it takes timeout, slice, format"),
        ("device=cpu", "device", "no query parameter"),
        ("format=npy&format=raw", "format", "repeated"),
        ("slice=0&%73lice=1", "slice", "repeated"),
        ("timeout=soon", "timeout", "soon"),
        ("timeout=-1", "timeout", "positive"),
        ("timeout", "timeout", "positive"),
    ],
)
def test_a_bad_query(client, session, query, param, mention):
    reply = client.request("GET", f"{session.tensor_path('x')}?{query}")
    problem(reply, 422, "invalid_parameter", mention, param=param)


@pytest.mark.parametrize(
    ("method", "route", "query", "mention"),
    [
        ("POST", "/run", "profile=maybe", "true"),
        ("POST", "/programs/p", "profil=true", "did you mean 'profile'"),
        ("POST", "/programs/p", "device=cpu", "no query parameter"),
        ("POST", "/ops/sum", "profile=true", "no query parameter"),
        ("PUT", "/programs/p", "cast=int8", "no query parameter"),
        ("GET", "/programs", "limit=0", "limit"),
    ],
)
def test_a_bad_query_about_programs(client, session, method, route, query, mention):
    reply = client.request(method, f"{session.path}{route}?{query}")
    problem(reply, 422, "invalid_parameter", mention, param=query.partition("=")[0])


def test_stray_query_separators_are_harmless(client):
    for query in ["?", "?&", "?&timeout=5&"]:
        assert client.request("GET", f"/healthz{query}").status == 200
