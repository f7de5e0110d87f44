"""Slips that newcomers make get a message that says what to do."""

import os

import pytest

from tests.http.helpers import problem
from tests.support.server import Server


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code", "hint"),
    [
        ("PUT", "/tensors/a/b", [1], 404, "route_not_found", "written %2F"),
        ("GET", "//tensors", None, 404, "route_not_found", "two slashes"),
        ("PUT", "/tensors/x?dtype=float32", b"\xcd\xcc\x8c?" * 3, 400, "invalid_json", "?shape="),
        ("POST", "/ops/fourier_transform", {}, 404, "op_not_found", "/v1/ops lists"),
        ("POST", "/ops/abs", {"input": None}, 422, "invalid_parameter", "cannot be null"),
        ("POST", "/run", {"if": {"x": None}, "steps": []}, 412, "precondition_failed", "absent"),
    ],
)
def test_a_slip(session, method, path, body, status, code, hint):
    session.call("clone", input=1, out="x")
    problem(session.client.request(method, session.path + path, body), status, code, hint)


@pytest.mark.parametrize("path", ["/ops/sum", "/v1/v1/ops/sum"])
def test_a_wrong_base_url(client, path):
    problem(client.request("POST", path, {}), 404, "route_not_found", "start with /v1, once")


def test_the_log_says_where_a_relative_store_is():
    with Server(store="kept") as server:
        folder = os.readlink(f"/proc/{server.process.pid}/cwd")
        assert f"sessions are kept in {folder}/kept" in server.log()
