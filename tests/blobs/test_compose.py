"""Compose's S3 server is the one that the tests run, and has the replicas' bucket."""

import re

from tests.support.server import ROOT

COMPOSE = (ROOT / "deploy/compose.yaml").read_text()


def test_the_image_is_the_tested_release():
    (version,) = re.findall(r"SEAWEEDFS_VERSION=(\S+)", (ROOT / "scripts/lib.sh").read_text())
    assert re.findall(r"image: \S*seaweedfs:(\S+)", COMPOSE) == [version]


def test_the_bucket_that_the_replicas_use_is_made():
    (bucket,) = re.findall(r"TENSORD_BLOBS: s3://([^/\s]+)", COMPOSE)
    assert f"/buckets/{bucket}/ ||" in COMPOSE
    assert f"s3.bucket.create -name {bucket} |" in COMPOSE
