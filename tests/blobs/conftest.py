import pytest

from tests.cluster import conftest as cluster
from tests.support.s3 import S3Proxy

postgres, s3 = cluster.postgres, cluster.s3


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


@pytest.fixture
def proxy(s3):
    with S3Proxy(s3) as running:
        yield running
