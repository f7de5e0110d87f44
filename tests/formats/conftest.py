import pytest

from tests.formats.files import GOOD, assert_same


@pytest.fixture
def put(session):
    """Sends a body to the tensor `x`."""

    def send(body, query="", content_type=None, method="PUT"):
        headers = {"Content-Type": content_type} if content_type else {}
        body = body.encode() if isinstance(body, str) else body
        return session.client.request(method, f"{session.tensor_path('x')}?{query}", body, headers)

    return send


@pytest.fixture
def get(session):
    """Reads the tensor `x`."""

    def fetch(query="", accept=None):
        headers = {"Accept": accept} if accept else {}
        return session.client.request("GET", f"{session.tensor_path('x')}?{query}", None, headers)

    return fetch


@pytest.fixture
def post(session):
    """Imports a file into the session."""

    def send(body, query="", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        body = body.encode() if isinstance(body, str) else body
        return session.client.request("POST", f"{session.path}/tensors?{query}", body, headers)

    return send


@pytest.fixture
def assert_refused(session):
    """Checks that a reply is an error that names its cause, and that nothing changed."""
    session.put(x=GOOD)

    def check(reply, status, cause):
        assert reply.headers.get_content_type() == "application/problem+json", reply.body
        assert (reply.status, reply.json()["status"]) == (status, status), reply.body
        assert cause in reply.json()["detail"]
        assert list(session.snapshot()) == ["x"]
        assert_same(session.get("x"), GOOD)

    return check
