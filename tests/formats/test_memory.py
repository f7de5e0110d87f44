"""Peak memory, each on a server of its own."""

import io
import itertools
import json
import struct

import numpy as np
import pytest

from tests.support.server import SANITIZED, Server

GIB = 1 << 30
SIDE = 1 << 14
ROW = np.arange(SIDE, dtype=np.float32)

pytestmark = pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory hides the server's")


def npy_header(fortran_order):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": fortran_order, "shape": (SIDE, SIDE)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


def safetensors_header():
    text = json.dumps({"x": {"dtype": "F32", "shape": [SIDE, SIDE], "data_offsets": [0, GIB]}})
    return struct.pack("<Q", len(text)) + text.encode()


@pytest.mark.large
@pytest.mark.parametrize(
    ("header", "repeated"),
    [(npy_header(False), "-1"), (npy_header(True), ":,-1"), (safetensors_header(), "-1")],
    ids=["npy", "npy-fortran", "safetensors"],
)
def test_a_gibibyte_upload_is_held_once(header, repeated):
    with Server("--max-memory", "1100M") as server:
        session = server.client().session(durable=False)
        path = session.tensor_path("x")
        body = itertools.chain([header], itertools.repeat(ROW.tobytes() * 16, SIDE // 16))
        session.client.request("PUT", path, body, {"Content-Length": len(header) + GIB}).ok()
        assert (
            session.client.request("GET", f"{path}?format=raw&slice={repeated}").body
            == ROW.tobytes()
        )
        assert server.memory("VmHWM") < 1.1 * GIB


# Untyped one-digit integers are left out: as int64, the tensor alone is 4 times their text.
@pytest.mark.parametrize(
    ("start", "item", "end", "query"),
    [
        (b"[", b"0.12345678,", b"0]", ""),
        (b"[", b"0,", b"0]", "dtype=float32"),
        (b"[", b"0, ", b"0.5]", ""),
        (b'{"data": [', b"[1],", b"[1]]}", ""),
        (b'{"dtype": "uint8", "base64": "', b"AAAA", b'"}', ""),
    ],
    ids=["floats", "typed-digits", "spaced-digits", "short-rows", "base64"],
)
def test_a_json_upload_peaks_under_four_times_its_text(start, item, end, query):
    text = start + item * ((48 << 20) // len(item)) + end
    with Server() as server:
        session = server.client().session(durable=False)
        idle = server.memory("VmRSS")
        session.client.request("PUT", f"{session.tensor_path('x')}?{query}", text).ok()
        assert server.memory("VmHWM") - idle < 4 * len(text)


def test_a_json_download_is_not_held_in_memory():
    count = 16 << 20
    with Server() as server:
        session = server.client().session(durable=False)
        session.put(x=np.zeros(count, bool))
        stored = server.memory("VmHWM")
        text = session.client.request("GET", session.tensor_path("x")).ok().body
        assert text.count(b"false") == count
        assert server.memory("VmHWM") - stored < len(text) / 20
