import pytest

import tensord
from tests.http.test_connections import make_certificate
from tests.support.faults import PlannedProxy
from tests.support.server import Server


@pytest.fixture
def remote(server):
    with tensord.Client(server.url) as connected:
        yield connected


@pytest.fixture
def shop(remote):
    created = remote.session()
    yield created
    remote.delete_session(created.name)


@pytest.fixture
def proxy(server):
    with PlannedProxy(server.port) as running:
        yield running


@pytest.fixture(scope="session")
def secure(tmp_path_factory):
    """The URL of a server with HTTPS, its self-signed certificate, and its token."""
    certificate, key = make_certificate(tmp_path_factory.mktemp("tls"))
    token = "t" * 16
    with Server("--tls-cert", certificate, "--tls-key", key, "--token", token) as server:
        yield server.url.replace("http:", "https:"), certificate, token
