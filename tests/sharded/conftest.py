import pytest

import tensord
from tests.support.server import Server


@pytest.fixture(scope="module")
def durable(tmp_path_factory):
    with Server(store=tmp_path_factory.mktemp("sharded") / "store") as running:
        yield running


@pytest.fixture
def remote(durable):
    """A client that leaves the server empty."""
    with tensord.Client(durable.url) as connected:
        yield connected
        for each in connected.sessions():
            connected.delete_session(each.name)
