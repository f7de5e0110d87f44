"""/openapi.json against the server that it describes, and the console's files."""

import pytest

from scripts.generators.table import fetch_ops
from tests.http.helpers import problem
from tests.support.server import ROOT, Server

IN_SESSION = "/v1/sessions/{session}/ops/"


@pytest.fixture
def document(client):
    return client.request("GET", "/openapi.json").ok().json()


def example_at(document, path):
    return document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"]


def test_every_form_of_every_op_has_a_path_and_an_example_that_runs(server, session, document):
    expected = set()
    for op in fetch_ops(server.url):
        if not op.needs_session:
            path = f"/v1/ops/{op.name}"
            session.client.request("POST", path, example_at(document, path)).ok()
            expected.add(path)
        for name in {op.name, *[op.in_place_name] * op.in_place}:
            if op.needs_session:
                session.call("clone", input=[[1, 2]], out="table")
            elif name != op.name:
                session.call(op.name, **op.example, out="table")
            session.call(name, **example_at(document, IN_SESSION + name))
            expected.add(IN_SESSION + name)
    assert {path for path in document["paths"] if "/ops/" in path} == expected | {"/v1/ops/{op}"}


def test_the_routes_take_the_methods_and_the_query_that_it_lists(client, document):
    for path, operations in document["paths"].items():
        if "/ops/" in path:
            continue
        allowed = client.request("TRACE", path).headers["Allow"].replace(", HEAD", "")
        assert set(allowed.lower().split(", ")) == set(operations)
        for method, operation in operations.items():
            names = [each["$ref"].rpartition("/")[2] for each in operation["parameters"]]
            query = [n for n in names if document["components"]["parameters"][n]["in"] == "query"]
            if query:
                refusal = client.request(method.upper(), f"{path}?unheard_of=1").json()["detail"]
                assert refusal.endswith(f"it takes {', '.join(query)}")


def test_the_console_is_the_files_in_the_tree(client):
    files = {"/": ROOT / "server/console/index.html"}
    files |= {f"/console/{path.name}": path for path in ROOT.glob("server/console/*.js")}
    files |= {f"/console/lib/{path.name}": path for path in ROOT.glob("clients/js/lib/*.js")}
    for url, path in files.items():
        reply = client.request("GET", url).ok()
        assert reply.body == path.read_bytes()
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'self';")


@pytest.mark.parametrize("name", ["absent.js", "..%2Fmain.c", "tsconfig.json", "%00"])
def test_no_other_file_is_served(client, name):
    problem(client.request("GET", f"/console/{name}"), 404, "route_not_found")


def test_they_need_no_token_and_no_memory():
    with Server("--token", "t" * 16, "--max-memory", "1M") as server:
        for path in ("/openapi.json", "/", "/?from=a-link", "/console/lib/index.js"):
            assert server.client().request("GET", path).status == 200
        problem(server.client().request("GET", "/v1/ops"), 401, "unauthorized")
