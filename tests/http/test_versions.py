"""ETags and preconditions."""

import pytest

from tests.http.helpers import Wire, problem


@pytest.fixture
def server(server_on_each_store):
    return server_on_each_store


@pytest.fixture
def path(session):
    return session.tensor_path("x")


@pytest.fixture
def version(client, path):
    return client.request("PUT", path, [1, 2]).ok().json()["version"]


@pytest.mark.parametrize(("method", "status"), [("PUT", 200), ("PATCH", 200), ("DELETE", 204)])
@pytest.mark.parametrize(
    ("header", "value", "holds"),
    [
        ("If-Match", '"{}"', True),
        ("If-Match", "{}", True),
        ("If-Match", '"a,b", "{}" ,', True),
        ("If-Match", "*", True),
        ("If-Match", '"other"', False),
        ("If-Match", '""', False),
        ("If-Match", 'W/"{}"', False),
        ("If-None-Match", '"other"', True),
        ("If-None-Match", '"other", "{}"', False),
        ("If-None-Match", "*", False),
    ],
)
def test_conditional_writes(client, path, version, method, status, header, value, holds):
    reply = client.request(method, path, [3, 4], {header: value.format(version)})
    if holds:
        assert reply.status == status
    else:
        problem(reply, 412, "precondition_failed", "'x'")
    assert (client.request("HEAD", path).headers["ETag"] != f'"{version}"') == holds


def test_conditions_on_a_new_tensor(client, path):
    problem(client.request("PUT", path, [1], {"If-Match": "*"}), 412, "precondition_failed")
    assert client.request("PUT", path, [1], {"If-None-Match": "*"}).status == 201


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (['If-None-Match: "{}"'], 304),
        (['If-None-Match: W/"{}"'], 304),
        (["If-None-Match: *"], 304),
        (['If-None-Match: "a"', 'If-None-Match: "{}"'], 304),
        (['If-None-Match: "a"'], 200),
        (['If-Match: "{}"'], 200),
        (['If-Match: "{}"', 'If-None-Match: "{}"'], 304),
        (['If-Match: "a"', 'If-None-Match: "{}"'], 412),
    ],
)
def test_conditional_reads(server, path, version, method, headers, status):
    with Wire(server) as wire:
        reply = wire.head(method, path, *(line.format(version) for line in headers)).reply(method)
        assert reply.status == status
        assert reply.headers["ETag"] == (None if status == 412 else f'"{version}"')
        assert wire.head("GET", "/healthz").reply().status == 200


@pytest.mark.parametrize("value", ['"open', ",", '*, "a"', 'a"b'])
def test_a_malformed_condition(client, path, value):
    problem(client.request("PUT", path, [1], {"If-Match": value}), 400, "bad_request", "If-Match")


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match", "If-Unmodified-Since"])
@pytest.mark.parametrize(
    ("method", "route"),
    [
        ("POST", "/ops/sum"),
        ("POST", "/run"),
        ("POST", "/programs/p"),
        ("POST", "/tensors"),
        ("DELETE", ""),
    ],
)
def test_a_condition_is_never_ignored_by_a_write(client, session, header, method, route):
    reply = client.request(method, session.path + route, headers={header: "*"})
    problem(reply, 400, "bad_request", header)


def test_if_in_the_body(client, session, version):
    body = {"input": "x", "other": 1, "if": {"x": version, "y": None}}
    assert client.request("POST", f"{session.path}/ops/add_", body).status == 200
    problem(client.request("POST", f"{session.path}/ops/add_", body), 412, "precondition_failed")
    assert session.get("x").tolist() == [2, 3]


def test_a_version_is_not_reused_by_a_new_session_of_the_same_name(client, session, path, version):
    session.delete()
    client.request("PUT", session.path).ok()
    assert client.request("PUT", path, [3, 4]).json()["version"] != version


TYPES = [f"application/{name}" for name in ("json", "x-npy", "x-safetensors", "octet-stream")]


def test_a_cache_never_takes_one_format_for_another(client, path, version):
    tags = {
        type: client.request("GET", path, None, {"Accept": type}).headers["ETag"] for type in TYPES
    }
    assert tags[TYPES[0]] == f'"{version}"'
    for cached in TYPES:
        for wanted in TYPES:
            reply = client.request(
                "GET", path, None, {"Accept": wanted, "If-None-Match": tags[cached]}
            )
            assert (reply.status, reply.headers["ETag"]) == (
                304 if wanted == cached else 200,
                tags[wanted],
            )


@pytest.mark.parametrize("type", TYPES)
def test_the_etag_of_any_format_serves_as_a_condition(client, session, path, version, type):
    def tag():
        return client.request("GET", path, None, {"Accept": type}).headers["ETag"]

    assert client.request("GET", path, None, {"Accept": type, "If-Match": version}).status == 200
    first = tag()
    assert client.request("PUT", path, [3], {"If-None-Match": first}).status == 412
    assert client.request("PUT", path, [3], {"If-Match": first}).status == 200
    assert client.request("PUT", path, [4], {"If-Match": first}).status == 412
    session.call("add_", input="x", other=1, **{"if": {"x": tag().strip('"')}})
