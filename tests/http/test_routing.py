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
    for path in [f"{session.path}/", f"{session.path}/tensors/"]:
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
    ],
)
def test_a_wrong_method(client, method, path, allowed):
    reply = client.request(method, path)
    problem(reply, 405, "method_not_allowed", method)
    assert reply.headers["Allow"] == allowed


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


def test_stray_query_separators_are_harmless(client):
    for query in ["?", "?&", "?&timeout=5&"]:
        assert client.request("GET", f"/healthz{query}").status == 200
