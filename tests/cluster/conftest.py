import pytest

from tests.cluster.support import replicas
from tests.cluster.tap import Tap
from tests.support.postgres import Postgres
from tests.support.s3 import S3
from tests.support.server import Server


@pytest.fixture(scope="session")
def postgres():
    """Syncs guard only against a loss of power, which no test here causes."""
    with Postgres(fsync="off") as running:
        yield running


@pytest.fixture(scope="session")
def s3():
    with S3() as running:
        yield running


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def sql(postgres, url):
    return lambda statement: postgres.sql(statement, url)


@pytest.fixture
def pair(url):
    with replicas(url, 2) as servers:
        yield servers


@pytest.fixture(scope="module")
def trio(postgres):
    """Shared by tests that leave the database and the processes alone."""
    with replicas(postgres.new_database(), 3) as servers:
        yield servers


@pytest.fixture
def tap(url):
    with Tap(url) as running:
        yield running


@pytest.fixture
def tapped(tap):
    """A replica that reaches the database through `tap`."""
    with Server(store=tap.url) as server:
        yield server
        tap.release()
