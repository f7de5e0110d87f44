"""What a body is taken for, when its Content-Type says little and the query could make it raw."""

import gzip
import io
import json
import pickle
import zipfile

import numpy as np
import pytest

from tests.formats.files import ALL_DTYPES, BFLOAT16, assert_same, npy, sample, tensors_file
from tests.formats.test_bad_input import npy_with

FORM, BYTES = "application/x-www-form-urlencoded", "application/octet-stream"


@pytest.fixture(params=["whole", "chunked", "trickled"])
def send(request, put):
    def in_pieces(body, *rest, **options):
        size = 5 if request.param == "trickled" and len(body) < 999 else len(body)
        pieces = (body[at : at + size] for at in range(0, len(body), size))
        return put(body if request.param == "whole" else pieces, *rest, **options)

    return in_pieces


def describing(array):
    return f"dtype={array.dtype.name}&shape={','.join(map(str, array.shape))}"


@pytest.mark.parametrize("content_type", [None, FORM, "text/plain"])
def test_json_is_json_at_any_length(session, send, content_type):
    for body, want in [
        (b"[10, 20, 30]", np.array([10, 20, 30], np.int32)),  # as long as the raw bytes would be
        (b"[10,20,30]", np.array([10, 20, 30], np.int32)),
        (b"[10,\r\n 20,\r\n 30]\r\n", np.array([10, 20, 30], np.int32)),
        (b"\xef\xbb\xbf[1,2]", np.array([1, 2], np.float32)),
        (b"7", np.array(7, np.uint8)),
        (b"[1, 2, 3, 4]", np.array([[1, 2], [3, 4]], np.int8)),
        (json.dumps([10] * 100_000).encode(), np.full(100_000, 10, np.int32)),
    ]:
        send(body, describing(want), content_type).ok()
        assert_same(session.get("x"), want)
        session.call("zero_", input="x")
        send(body, describing(want), content_type, method="PATCH").ok()
        assert_same(session.get("x"), want)
    send(b"[1, 2, 3, 4]", "shape=2,2", content_type).ok()
    assert session.get("x").tolist() == [[1, 2], [3, 4]]


TEXTS = [
    b"1,2\n3,4\n",
    b"1\t2\r\n3\t4\r\n",
    "größe;preis\n1,5;2,25\n".encode("latin-1"),
    "幅,高さ\n1,2\n".encode(),
    "1,2\n3,4\n".encode("utf-16"),
    b"\xfe\xff" + "[1, 2]".encode("utf-16-be"),
    b"1.5,2.5\n" * 50_000,
]


@pytest.mark.parametrize("content_type", [None, FORM, "text/csv"])
def test_text_is_never_raw(session, send, content_type):
    for text in TEXTS:
        reply = send(text, f"dtype=uint8&shape={len(text)}", content_type)
        assert reply.status in (400, 422), text[:20]
        assert any(
            cause in reply.json()["detail"] for cause in (BYTES, "UTF-16", "line ", "no row")
        )
    assert send(bytes([1, 2, 3, 4]), "dtype=int32&shape=1", "text/csv").status == 400
    assert not session.snapshot()


def test_bytes_stay_raw(session, send):
    for text in [*TEXTS, b"[10, 20, 30]", npy(np.zeros(2))]:
        send(text, f"dtype=uint8&shape={len(text)}", BYTES).ok()
        assert session.get("x").tobytes() == text
    for array in [
        *(sample(dtype, (7, 3)) for dtype in ALL_DTYPES),
        np.array([2, ord("{"), 0], np.int64),  # starts as safetensors does
        np.array([640, 1], np.int16),  # and as a pickle does
        np.array([0.1, 0.2], np.float32),
        np.array([9, 10], np.uint8),
        np.full(300_000, 255, np.uint8),
        np.frombuffer(b"A" * 300_000 + b"\0", np.uint8),
    ]:
        for content_type in (None, FORM):
            send(array.tobytes(), describing(array), content_type).ok()
            assert_same(session.get("x"), array)


def test_a_file_may_be_described_by_the_query_too(session, send):
    array = sample(np.float32, (4, 8))
    for file in (npy(array), tensors_file({"w": array})):
        send(file, describing(array)).ok()
        assert_same(session.get("x"), array)
        assert "has shape [4, 8]" in send(file, "dtype=float32&shape=8,4").json()["detail"]
    assert len(npy(array)) == 64 * 4
    assert send(npy(array), "dtype=float32&shape=64").status == 422


def test_bfloat16_as_numpy_saves_it(session, put):
    array = sample(BFLOAT16, (3, 4))
    put(npy(array), "dtype=bfloat16").ok()
    assert_same(session.get("x"), array)
    for query in ("", "dtype=float16", "cast=float32"):
        assert "?dtype=bfloat16" in put(npy(array), query).json()["detail"]


@pytest.mark.parametrize(
    "descr", [*"?bBhHiIlLqQefd", "<d", ">f", "=h", "|b", "bool", "uint16", "float32", "double"]
)
def test_every_spelling_of_an_npy_dtype(session, put, descr):
    file = npy_with(repr(descr), f"({24 // np.dtype(descr).itemsize},)")
    put(file).ok()
    np.testing.assert_array_equal(session.get("x"), np.load(io.BytesIO(file)))
    assert session.get("x").dtype.name == np.dtype(descr).name


def pytorch_archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}, 2))
    return file.getvalue()


@pytest.mark.parametrize(
    ("file", "mentions"),
    [
        (pytorch_archive(), [".pt", "safetensors.torch.save_file"]),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), [".pt", "safetensors.torch.save_file"]),
        (pickle.dumps([1.5], 4), ["pickle", "npy"]),
        (gzip.compress(gzip.compress(b"[1]")), ["gzip twice"]),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(9), ["Excel", "CSV"]),
        (b"\x89HDF\r\n\x1a\n" + bytes(9), ["HDF5", "npy"]),
        (b"PAR1\x15\x04" + bytes(9), ["Parquet"]),
        (b"MATLAB 5.0 MAT-file, Platform: posix", ["MATLAB"]),
    ],
    ids=["pt", "old pt", "pickle", "gzip", "xls", "hdf5", "parquet", "mat"],
)
def test_a_foreign_file_is_named_with_a_remedy(session, put, file, mentions):
    types = [None, BYTES, "application/json", "application/x-npy", "application/x-safetensors"]
    for reply in [
        *(put(file, "", content_type) for content_type in types),
        put(file, "dtype=float32&shape=1"),
        session.client.request("POST", f"{session.path}/tensors", file),
    ]:
        assert (reply.status, reply.json()["code"]) == (400, "invalid_file")
        assert all(mention in reply.json()["detail"] for mention in mentions)
