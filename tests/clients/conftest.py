import pytest

import tensord
from tests.support.faults import PlannedProxy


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
