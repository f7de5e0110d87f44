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
    [("POST", "/ops/sum"), ("POST", "/run"), ("POST", "/tensors"), ("DELETE", "")],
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
