"""Slips that newcomers make get a message that says what to do."""

import pytest

from tests.http.helpers import problem


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "code", "hint"),
    [
        ("PUT", "/tensors/a/b", [1], 404, "route_not_found", "written %2F"),
        ("GET", "//tensors", None, 404, "route_not_found", "two slashes"),
        ("PUT", "/tensors/x?dtype=float32", b"\xcd\xcc\x8c?" * 3, 400, "invalid_json", "?shape="),
        ("POST", "/ops/abs", {"input": None}, 422, "invalid_parameter", "cannot be null"),
        ("POST", "/run", {"if": {"x": None}, "steps": []}, 412, "precondition_failed", "absent"),
    ],
)
def test_a_slip(session, method, path, body, status, code, hint):
    session.call("clone", input=1, out="x")
    problem(session.client.request(method, session.path + path, body), status, code, hint)
