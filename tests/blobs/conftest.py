import pytest

from tests.support.s3 import S3, S3Proxy


@pytest.fixture(scope="session")
def s3():
    with S3() as running:
        yield running


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def proxy(s3):
    with S3Proxy(s3) as running:
        yield running
