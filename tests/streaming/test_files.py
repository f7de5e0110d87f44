"""CSV, npz and gzip on a server with little memory."""

import gzip
import io

import numpy as np

from tests.formats.files import npy, npz
from tests.streaming.support import BUDGET

X = (np.arange(BUDGET // 2, dtype=np.int32) % 16_000).reshape(-1, 8)  # twice the budget


def test_packed_arrays_go_to_the_store_and_come_back(tight):
    for body in gzip.compress(npy(X), 1), npz({"x": X}, np.savez_compressed):
        tight.client.request("PUT", tight.tensor_path("x"), body).ok()
        file = tight.client.request("GET", f"{tight.path}/tensors?format=npz").ok().body
        np.testing.assert_array_equal(np.load(io.BytesIO(file))["x"], X)
    text = tight.client.request("GET", f"{tight.tensor_path('x')}?format=csv").ok().body
    period = "".join(",".join(map(str, row)) + "\n" for row in X[:2000]).encode()
    assert text == (period * (len(X) // 2000 + 1))[: len(text)]
    assert text.count(b"\n") == len(X)


def test_csv_needs_memory_for_its_tensor_but_not_for_its_text(tight):
    rows = 3 * BUDGET // 200
    file = b"note,x\n" + (b"n" * 196 + b",2.5\n") * rows
    tight.client.request("PUT", f"{tight.tensor_path('x')}?columns=x", file).ok()
    np.testing.assert_array_equal(tight.get("x"), np.full((rows, 1), 2.5))
    reply = tight.client.request("PUT", tight.tensor_path("x"), b"1.5,2.5\n" * (BUDGET // 8))
    assert reply.json()["code"] == "out_of_memory"
    assert tight.get("x").shape == (rows, 1)
