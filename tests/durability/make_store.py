"""Makes the specimen of a new format: `python -m tests.durability.make_store FOLDER`.

A specimen is made once, by the first build that writes its format, and is never made again.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np

from tests.durability.support import Store, noise
from tests.http.helpers import wait_until
from tests.programs.support import state
from tests.support.client import DTYPES

SIZE = 512  # elements; enough that a recipe is cheaper than its value
BLOB_BYTES = 32 << 10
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


def describe(server):
    """Every session's settings, and every tensor's dtype, shape, digest and version."""
    described = {}
    for settings in server.request("GET", "/v1/sessions").ok().json()["sessions"]:
        tensors, versions = state(server.session(settings["name"]))
        described[settings["name"]] = {
            "ttl_seconds": settings["ttl_seconds"],
            "tensors": {
                name: f"{dtype} {shape} {hashlib.sha256(data).hexdigest()[:24]} {versions[name]}"
                for name, (dtype, shape, data) in tensors.items()
            },
        }
    return described


def send_keyed(server):
    shown = ("Content-Type", "ETag", "Location", "Tensor-Dtype", "Tensor-Shape")
    replies = {}
    for key, request in KEYED.items():
        reply = server.request(*request, {"Idempotency-Key": key}).ok()
        replies[key] = [reply.status, *map(reply.headers.get, shown), reply.body.hex()]
    return replies


def write_dtypes(session):
    for dtype in DTYPES.values():
        session.put(**{dtype.name: np.arange(6).astype(dtype).reshape(2, 3)})
        session.call("full", shape=[SIZE], value=1, dtype=dtype.name, out=f"{dtype.name} ones")
        session.call("cast", input=dtype.name, dtype="float64", out=f"{dtype.name} cast")


def write_functions(session):
    """No result is a NaN, whose bits may depend on the machine."""
    random = np.random.default_rng(0)
    x, y = random.normal(0, 9, (2, SIZE)).astype(np.float32)
    y[::7] = x[::7]
    n, m = random.integers(-999, 999, SIZE, np.int32), random.integers(1, 9, SIZE, np.int32)
    session.put(x=x, y=y, n=n, m=m, holes=np.where(x > 0, np.nan, x))
    for op in ["eq", "ne", "lt", "le", "minimum", "maximum", "add", "sub", "mul", "div", "fmod"]:
        session.call(op, input="x", other="y", out=op)
    for op in ["remainder", "bitwise_and", "bitwise_or", "bitwise_xor", "lshift", "rshift"]:
        session.call(op, input="n", other="m", out=op)
    for op in ["neg", "abs", "sign", "floor", "ceil", "round", "trunc"]:
        session.call(op, input="x", out=op)
    session.call("div", input="n", other="m", rounding_mode="floor", out="floor_div")
    session.call("sqrt", input="abs", out="sqrt")
    session.call("isnan", input="holes", out="isnan")
    session.call("where", condition="lt", input="x", other="n", out="where")
    session.call("arange", end=SIZE, out="arange")


def write_movements(session):
    table = np.arange(4 * SIZE, dtype=np.int32).reshape(4, SIZE)
    session.put(table=table, blob=noise(BLOB_BYTES), scalar=np.array(2.5), empty=np.zeros((0, 2)))
    session.call("index_select", input="table", dim=0, index=[2, 0, 2], out="gathered")
    session.call("flip", input="table", dims=[1], out="flipped")
    session.call("cat", tensors=["table", "flipped"], dim=1, out="joined")
    session.call("group_reduce", input="table", index=[1, 0, 1, 0], size=2, reduce="max", out="top")
    session.call("index_add_", input="table", dim=0, index=[1, 1], source=3)
    session.call("index_copy_", input="table", dim=1, index=[5, 9], source=[[-1, -2]])
    session.call("slice_put_", input="table", slice="1:3,::50", values=7)
    session.call("append_", input="table", other="gathered")
    session.call("sum", input="table", dim=1, out="totals")
    session.call("rename", input="flipped", to="é/renamed")
    session.call("delete", input="gathered")


def checkpoint_everything(store, session):
    """Deleting this much makes one due, and it leaves no garbage to swell the specimen."""
    session.put(garbage=noise(4 << 20))
    session.call("delete", input="garbage")
    wait_until(lambda: store.head(session.name, "head - checkpoint") == 0)


def write_sessions(store, server):
    checkpointed = server.create("checkpointed")
    write_dtypes(checkpointed)
    checkpointed.put(blob=noise(BLOB_BYTES, 1))
    checkpointed.call("reshape", input="blob", shape=[2, -1], out="shares the blob")
    checkpoint_everything(store, checkpointed)
    checkpointed.call("add_", input="blob", other=1)
    write_dtypes(server.create("dtypes"))
    write_functions(server.create("functions"))
    write_movements(server.create("movements"))
    server.create("keys")


def make(folder):
    folder.mkdir()
    store = Store(folder.resolve() / "store")
    with store.serve() as server:
        write_sessions(store, server)
        expected = {"replies": send_keyed(server), "sessions": describe(server)}
        wait_until(lambda: len(store.blobs()) == 2)
    store.sql("UPDATE tensord_replies SET expires_at = expires_at + ?", CENTURY * 1_000_000)
    store.sql("VACUUM")
    (store.folder / "spare").unlink(missing_ok=True)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
