import zlib

import numpy as np
import pytest

from tests.support.server import Server
from tests.support.settings import DEVICE, SEED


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
def rng(request):
    """Seeded by the test's name, so that a test sees the same data however it is run."""
    return np.random.default_rng([SEED, zlib.crc32(request.node.name.encode())])
