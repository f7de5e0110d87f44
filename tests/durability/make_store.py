"""Makes the specimen of a new format: `python -m tests.durability.make_store FOLDER`.

A specimen is made once, by the first build that writes its format, and is never made again.
"""

import hashlib
import json
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tests.durability.reader import CHUNK, SMALLEST_CHUNKED
from tests.durability.support import Store, queue_up
from tests.http.helpers import wait_until
from tests.programs.support import state, step
from tests.support.client import DTYPES

CENTURY = 100 * 365 * 86400

KEYED = {
    "session": ("POST", "/v1/sessions", {"ttl_seconds": CENTURY}),
    "tensor": ("PUT", "/v1/sessions/keys/tensors/x?dtype=int8", [1, 2]),
    "raw": (
        "POST",
        "/v1/sessions/keys/run?format=raw",
        {"steps": [{"op": "add_", "input": "x", "other": 1}], "return": ["x"]},
    ),
}


def summarise(dtype, shape, data, version):
    return f"{dtype} {shape} {hashlib.sha256(data).hexdigest()[:24]} {version}"


def describe(server):
    """Every session's settings, and every tensor's dtype, shape, digest and version."""
    described = {}
    for settings in server.request("GET", "/v1/sessions").ok().json()["sessions"]:
        tensors, versions = state(server.session(settings["name"]))
        described[settings["name"]] = {
            "ttl_seconds": settings["ttl_seconds"],
            "tensors": {name: summarise(*tensors[name], versions[name]) for name in tensors},
        }
    return described


def send_keyed(server):
    shown = ("Content-Type", "ETag", "Location", "Tensor-Dtype", "Tensor-Shape")
    replies = {}
    for key, request in KEYED.items():
        reply = server.request(*request, {"Idempotency-Key": key}).ok()
        replies[key] = [reply.status, *map(reply.headers.get, shown), reply.body.hex()]
    return replies


def pattern(size):
    """It compresses well, and no two chunks of it are alike."""
    return (np.arange(size) % 251).astype(np.uint8)


def write_small(session):
    for dtype in DTYPES.values():
        session.put(**{dtype.name: np.arange(6).astype(dtype).reshape(2, 3)})
    session.put(scalar=np.array(2.5), empty=np.zeros((0, 2)), moved=pattern(300))
    session.call("rename", input="moved", to="é/renamed")


def write_large(server, session):
    """All share the blob of the first, which has two chunks."""
    session.put(blob=pattern(CHUNK + 1000))
    for name, place in {"new head": 5, "new tail": CHUNK + 5}.items():
        session.call("clone", input="blob", out=f"{name} draft")
        session.call("index_fill_", input=f"{name} draft", dim=0, index=[place], value=255)
        session.call("rename", input=f"{name} draft", to=name)  # which folds the patch
    session.call("reshape", input="blob", shape=[-1, 8], out="patched")
    session.call("index_add_", input="patched", dim=0, index=[9, 4000], source=3)
    session.call("slice_put_", input="patched", slice="65535:65538", values=7)
    session.call("append_", input="patched", other=[[1, 2, 3, 4, 5, 6, 7, 8]])
    session.call("slice_put_", input="patched", slice="-2:,3", values=0)
    fills = (step("index_fill_", input="patched", dim=0, index=[n], value=n) for n in (1, 2, 9))
    with ExitStack() as stack:
        for wire in queue_up(stack, server, session, *({"steps": [fill]} for fill in fills)):
            wire.reply().ok()
    session.put(smallest=pattern(SMALLEST_CHUNKED).view(np.int32))


def write_sessions(server):
    write_small(server.create("small"))
    large = server.create("checkpointed")
    write_large(server, large)
    unkept = {"steps": [{"op": "add_", "input": "float32", "other": 1}], "return": ["long"]}
    unkept["steps"].append({"op": "arange", "end": 10_000, "as": "long"})
    path = "/v1/sessions/small/run?format=raw"
    server.request("POST", path, unkept, {"Idempotency-Key": "too large"}).ok()
    server.create("keys")


def make(folder):
    folder.mkdir()
    store = Store(folder.resolve() / "store")
    with store.serve() as server:
        write_sessions(server)
        expected = {"replies": send_keyed(server), "sessions": describe(server)}
        wait_until(lambda: not store.sql("SELECT * FROM tensord_blobs WHERE session IS NULL"))
    store.sql("UPDATE tensord_replies SET expires_at = expires_at + ?", CENTURY * 1_000_000)
    store.sql("VACUUM")
    (store.folder / "spare").unlink(missing_ok=True)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
