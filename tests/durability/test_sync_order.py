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
    large, patch = {"shape": [99_999]}, np.frombuffer(b"marked-patch", np.uint8)
    requests = {
        "marked-session": ("PUT", path),
        "marked-inline": ("PUT", f"{path}/tensors/marked-inline", [1, 2]),
        "marked-upload": ("PUT", f"{path}/tensors/marked-upload", npy(noise(17 * MIB))),
        "marked-patch": ("PATCH", f"{path}/tensors/marked-upload?slice=:12", npy(patch)),
        "marked-result": ("POST", f"{path}/ops/ones", large | {"out": "marked-result"}),
        "marked-key": ("DELETE", f"{path}/tensors/marked-upload", None, keyed),
    }
    for request in requests.values():
        server.request(*request).ok()
    session = server.session("marked-session")
    force_checkpoint(store, session, "marked-result")
    assert np.all(session.get("marked-result") == 1)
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

    # A chunk map names a blob by its little-endian id. The blob's own row has it big-endian.
    blobs = {call.path for call in calls if "/blobs/" in call.path}
    named = {
        path: find(calls, "write", "-wal", struct.pack("<Q", int(path[-16:], 16))) for path in blobs
    }
    assert sum(map(bool, named.values())) >= 4  # an upload's two, a result's and a checkpoint's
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
