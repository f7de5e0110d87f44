"""Uploading and downloading tensors larger than memory."""

import io
import json
import socket

import numpy as np
import pytest

from tests.http.helpers import wait_until
from tests.streaming.support import BUDGET, COLUMNS, ROWS
from tests.support.client import SAFETENSORS, pack, unpack
from tests.support.server import SANITIZED, Server
from tests.support.settings import DEVICE

X = np.random.default_rng(3).standard_normal((ROWS, COLUMNS), np.float32)
RAW = f"?dtype=float32&shape={ROWS},{COLUMNS}"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def in_pieces(body, size=70_001):
    return (body[at : at + size] for at in range(0, len(body), size))


UPLOADS = {
    "npy": ("", npy(X)),
    "big-endian": ("", npy(X.astype(">f4"))),
    "safetensors": ("", pack({"x": X})),
    "raw": (RAW, X.tobytes()),
    "cast": ("?cast=float32", npy(X.astype(np.float64))),
}


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("name", UPLOADS)
def test_an_upload_streams(tight, name, chunked):
    query, body = UPLOADS[name]
    path = tight.tensor_path("x") + query
    tight.client.request("PUT", path, in_pieces(body) if chunked else body).ok()
    np.testing.assert_array_equal(tight.get("x"), X)


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_an_upload_that_fits_the_host_but_not_the_gpu_streams(tmp_path):
    with Server("--max-device-memory", "16M", store=tmp_path / "data") as server:
        session = server.client().session(device=DEVICE)
        session.put(x=np.vstack([X, X]))
        np.testing.assert_array_equal(session.get("x"), np.vstack([X, X]))


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_a_result_that_does_not_fit_beside_its_operand_is_refused_at_once(tmp_path):
    with Server("--max-device-memory", "24M", store=tmp_path / "data") as server:
        session = server.client().session(device=DEVICE)
        session.put(x=X)
        reply = session.client.request(
            "POST", f"{session.path}/ops/sort", b'{"input": "x", "dim": 0}'
        )
        assert reply.status == 507


def test_bools_are_normalised(tight):
    raw = np.random.default_rng(4).integers(0, 3, 5 << 20, np.uint8)
    path = f"{tight.tensor_path('x')}?dtype=bool&shape={raw.size}"
    tight.client.request("PUT", path, raw.tobytes()).ok()
    assert tight.get("x").tobytes() == (raw != 0).tobytes()


def test_a_large_patch_streams(tight):
    tight.put(x=X)
    tight.client.request("PATCH", f"{tight.tensor_path('x')}?slice=9:", npy(X[:-9])).ok()
    np.testing.assert_array_equal(tight.get("x"), np.vstack([X[:9], X[:-9]]))


def test_a_file_of_large_small_and_empty_tensors_comes_back(tight):
    sizes = [0, 3, 40_000, 5, 0, 1 << 20, 32_768, 32_767, *[9_000] * 200, 0]
    arrays = {f"t{i}": X.ravel()[i : i + size] for i, size in enumerate(sizes)}
    tight.put(**arrays, flag=np.array(True))
    exported = tight.snapshot()
    assert exported.pop("flag")
    assert {k: v.tobytes() for k, v in exported.items()} == {
        k: v.tobytes() for k, v in arrays.items()
    }


@pytest.mark.parametrize(("count", "size"), [(16, 1 << 18), (64, 1 << 16), (50, 30_000)])
def test_a_model_is_cast_on_its_way_in_and_out(tight, count, size):
    arrays = {f"w{i}": X.ravel()[i : i + size] for i in range(count)}
    path = f"{tight.path}/tensors"
    tight.client.request("POST", f"{path}?cast=float64", pack(arrays)).ok()
    reply = tight.client.request("GET", f"{path}?format=safetensors&cast=float32").ok()
    assert {k: v.tobytes() for k, v in unpack(reply.body).items()} == {
        k: v.tobytes() for k, v in arrays.items()
    }


@pytest.mark.parametrize(
    ("query", "body", "status", "words"),
    [
        ("", npy(np.asfortranarray(X)), 507, "Fortran order"),
        ("", npy(X)[:-1], 400, "truncated"),
        (RAW, b"1 " * (X.nbytes // 2), 507, "application/octet-stream"),
        ("?cast=int32", npy(X), 422, "[0][0]"),
    ],
    ids=["fortran", "truncated", "text", "inexact"],
)
def test_a_bad_upload_stores_nothing(tight, query, body, status, words):
    reply = tight.client.request("PUT", tight.tensor_path("x") + query, in_pieces(body))
    assert (reply.status, words in reply.json()["detail"]) == (status, True), reply.body
    assert tight.snapshot() == {}


def test_downloads_stream_in_every_format(tight):
    x = np.random.default_rng(5).integers(0, 9, (3, 700, 301))
    tight.put(x=x, y=X)

    def get(query, name="x"):
        return tight.client.request("GET", f"{tight.tensor_path(name)}?{query}").ok().body

    assert get("format=raw") == x.tobytes()
    np.testing.assert_array_equal(np.load(io.BytesIO(get("format=npy&slice=:,1:"))), x[:, 1:])
    assert json.loads(get("format=json"))["data"] == x.tolist()
    assert json.loads(get("format=json&flat=true&cast=float32"))["data"] == x.ravel().tolist()
    assert get("format=raw&cast=float64", "y") == X.astype(np.float64).tobytes()
    reply = tight.client.request("GET", f"{tight.path}/tensors?format=safetensors&cast=float64")
    np.testing.assert_array_equal(unpack(reply.ok().body)["y"], X.astype(np.float64))


def metric(client, words):
    lines = client.request("GET", "/metrics").body.decode().splitlines()
    return next(float(line.split()[-1]) for line in lines if words in line and line[0] != "#")


def bytes_read(client):
    return metric(client, 'direction="read"')


def test_describing_reads_nothing_and_a_slice_reads_its_chunk(tight):
    tight.put(x=X)
    path, before = f"{tight.tensor_path('x')}?format=raw", bytes_read(tight.client)
    head = tight.client.request("HEAD", path)
    assert int(head.headers["Content-Length"]) == X.nbytes
    assert (
        tight.client.request("GET", path, None, {"If-None-Match": head.headers["ETag"]}).status
        == 304
    )
    tight.client.request("GET", f"{tight.path}/tensors").ok()
    assert bytes_read(tight.client) == before
    assert tight.client.request("GET", f"{path}&slice=5000").body == X[5000].tobytes()
    assert bytes_read(tight.client) - before == 512 << 10


def test_clients_that_vanish_leave_room_for_others(tight_server, tight):
    tight.put(x=X)
    body = pack({"y": X})
    upload = (
        f"POST {tight.path}/tensors HTTP/1.1\r\nHost: localhost\r\nContent-Type: {SAFETENSORS}\r\n"
    )
    download = f"GET {tight.tensor_path('x')}?format=raw HTTP/1.1\r\nHost: localhost\r\n\r\n"
    for _ in range(8):
        with socket.create_connection(("127.0.0.1", tight_server.port)) as peer:
            peer.sendall(f"{upload}Content-Length: {len(body)}\r\n\r\n".encode() + body[: 3 << 20])
        with socket.create_connection(("127.0.0.1", tight_server.port)) as peer:
            peer.sendall(download.encode())
            assert peer.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: metric(tight.client, "requests_in_flight") <= 1)
    assert set(tight.snapshot()) == {"x"}


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's own memory dwarfs the budget")
def test_resident_size_does_not_follow_the_tensor(tight_server, tight):
    tight.run([{"op": "ones", "shape": [64 * BUDGET], "dtype": "uint8", "out": "x"}])
    assert tight.compute("sum", input="x") == 64 * BUDGET
    assert tight_server.memory("VmHWM") < 32 * BUDGET
