"""A kill cannot show a missing sync, since the kernel keeps what was written. The order can."""

import struct

import numpy as np
import pytest

from tests.durability.support import force_checkpoint, noise, read_trace
from tests.http.helpers import MIB, npy


def write_in_every_way(store, server):
    """Gives a marker for each request in turn: bytes that its commit is the first to store."""
    path = "/v1/sessions/marked-session"
    keyed = {"Idempotency-Key": "marked-key"}
    many = {f"t{number}": noise(30_000) for number in range(40)}
    requests = {
        "marked-session": ("PUT", path),
        "marked-inline": ("PUT", f"{path}/tensors/marked-inline", [1, 2]),
        "marked-upload": ("PUT", f"{path}/tensors/marked-upload", npy(noise(9 * MIB))),
        "marked-recipe": ("POST", f"{path}/ops/ones", {"shape": [9999], "out": "marked-recipe"}),
        "marked-value": ("POST", f"{path}/ops/rand", {"shape": [9999], "out": "marked-value"}),
        "marked-key": ("DELETE", f"{path}/tensors/marked-upload", None, keyed),
    }
    for request in requests.values():
        server.request(*request).ok()
    session = server.session("marked-session")
    session.put(**many)
    force_checkpoint(store, session)
    assert np.all(session.get("marked-recipe") == 1)
    return [marker.encode() for marker in requests]


def find(calls, kind, suffix="", holding=b""):
    return [
        at
        for at, call in enumerate(calls)
        if call.kind == kind and call.path.endswith(suffix) and holding in call.data
    ]


def is_synced_between(calls, suffix, start, end):
    return any(start < at < end for at in find(calls, "sync", suffix))


def check_order(calls, markers):
    """Gives the rules that were broken."""
    broken = set()
    replies = find(calls, "send", holding=b"HTTP/1.1 2")
    assert len(replies) > len(markers)
    for marker, reply in zip(markers, replies, strict=False):
        if not is_synced_between(calls, "-wal", find(calls, "write", "-wal", marker)[0], reply):
            broken.add("a commit is synced before its reply")
    if not all(is_synced_between(calls, name, -1, replies[0]) for name in ("/format", "/store")):
        broken.add("a new store is synced before any reply")

    # A record or a checkpoint's row names a blob by a tag and its little-endian id.
    blobs = {call.path for call in calls if "/blobs/" in call.path}
    named = {
        path: find(calls, "write", "-wal", struct.pack("<BQ", 2, int(path[-16:], 16)))
        for path in blobs
    }
    assert sum(map(bool, named.values())) >= 4  # an upload, a value, a batch and a checkpoint's
    for path, commits in named.items():
        writes = find(calls, "write", path)
        if commits and not is_synced_between(calls, path, writes[-1], commits[0]):
            broken.add("a blob is synced before the commit that names it")
        if commits and not is_synced_between(calls, "/blobs", writes[0], commits[0]):
            broken.add("a blob's name is synced before that commit")
    return broken


@pytest.mark.parametrize(
    ("dropped", "broken"),
    [
        ("nothing", set()),
        ("*-wal", {"a commit is synced before its reply"}),
        ("*/format", {"a new store is synced before any reply"}),
        ("*/blobs/*", {"a blob is synced before the commit that names it"}),
        ("*/blobs", {"a blob's name is synced before that commit"}),
    ],
)
def test_the_order_holds_unless_a_sync_is_dropped(store, shim, tmp_path, dropped, broken):
    trace = tmp_path / "trace"
    with store.serve(env=shim | {"SHIM_TRACE": str(trace), "SHIM_DROP_SYNC": dropped}) as server:
        markers = write_in_every_way(store, server)
    assert check_order(read_trace(trace), markers) == broken
