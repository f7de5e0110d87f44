import pytest

from tests.support.settings import DEVICE


@pytest.fixture
def other(client):
    """A second session."""
    created = client.session(device=DEVICE)
    yield created
    client.request("DELETE", created.path)
