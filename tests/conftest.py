import os

import pytest

from tests.support.server import Server

DEVICE = os.environ.get("TEST_DEVICE", "cpu")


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
