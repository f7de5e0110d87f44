import pytest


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
