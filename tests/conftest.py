import gc
import socket
import zlib

import numpy as np
import pytest

from tests.support.server import Server
from tests.support.settings import DEVICE, SEED


def pytest_collection_finish():
    """The modules and the tests last for the whole run, so the collector need not revisit them."""
    gc.freeze()


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        yield running


@pytest.fixture
def client(server):
    connected = server.client()
    yield connected
    connected.close()


@pytest.fixture
def session(client):
    created = client.session(device=DEVICE)
    yield created
    client.request("DELETE", created.path)


@pytest.fixture
def refusing_port():
    """A loopback port that refuses connections. It is held, so that no other test can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so that a test sees the same data however it is run."""
    return np.random.default_rng([SEED, zlib.crc32(request.node.name.encode())])
