"""Threads share one S3 client."""

import pytest

from tests.blobs.driver import Driver

pytestmark = pytest.mark.xdist_group("s3")


def test_more_threads_than_the_client_keeps_connections_for(s3, bucket, proxy):
    proxy.script = ["slow-down", "drop"] * 6
    with Driver(f"s3://{bucket}", proxy.env) as driver:
        driver.must("crowd 12")
    assert len(s3.list(bucket)) == 12 * 4
