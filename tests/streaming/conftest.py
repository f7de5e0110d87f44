import pytest

from tests.streaming.support import BUDGET
from tests.support.server import Server
from tests.support.settings import DEVICE


@pytest.fixture(scope="module")
def tight_server(tmp_path_factory):
    with Server("--max-memory", BUDGET, store=tmp_path_factory.mktemp("store") / "data") as running:
        yield running


@pytest.fixture
def tight(tight_server):
    """A durable session on a server with little memory. `session` is one with plenty."""
    client = tight_server.client()
    created = client.session(device=DEVICE)
    yield created
    client.close()
    tight_server.client().request("DELETE", created.path)
