import pytest

from tests.support.server import Server


@pytest.fixture(scope="module", params=["memory", "./folder"], ids=["memory", "sqlite"])
def store(request):
    """Each server has its own working directory, and so its own folder."""
    return request.param


@pytest.fixture(scope="module")
def server_on_each_store(store):
    with Server("--threads", "3", store=store) as running:
        yield running
