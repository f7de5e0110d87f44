"""Bodies that come wrapped: npz, gzip and multipart forms."""

import gzip
import io
import itertools
import struct
import subprocess
import warnings
import zipfile

import numpy as np
import pytest

from tests.formats.files import GOOD, assert_same, npy, npz, sample, tensors_file
from tests.support.server import Server

GZIP = {"Content-Encoding": "gzip"}
TEXT = b"a,b,c\r\n0.0,1.0,2.0\r\n3.0,4.0,5.0\r\n"


def zipped(members, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive, warnings.catch_warnings(action="ignore"):
        for name, data in members:
            archive.writestr(name, data)
    return file.getvalue()


def flipped(body, at):
    return body[:at] + bytes([body[at] ^ 1]) + body[at:][1:]


def form(*files, boundary="edge"):
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="f"; filename="a.b"\r\n\r\n'
    body = b"".join(head.encode() + file + b"\r\n" for file in files)
    return body + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}"


@pytest.fixture
def send(session):
    def request(body, headers=None, query=""):
        return session.client.request("PUT", f"{session.tensor_path('x')}?{query}", body, headers)

    return request


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_as_numpy_saves_it(session, put, post, save):
    arrays = {
        "big": sample("float32", (300, 300)),
        "fortran": np.asfortranarray(sample("int16", (5, 7))),
        "swapped": np.arange(5, dtype=">i4"),
        "../../up": np.array(True),
        "é": np.zeros((0, 3)),
    }
    stored = post(npz(arrays, save)).ok().json()["tensors"]
    assert {each["name"] for each in stored} == set(arrays)
    for name, array in arrays.items():
        assert_same(session.get(name), array.astype(array.dtype.name))
    put(npz({"any": GOOD}, save), "cast=int8", "application/x-npz").ok()
    assert_same(session.get("x"), GOOD.astype(np.int8))


def test_a_bad_npz_changes_nothing(put, post, assert_refused):
    good = npz({"x": GOOD + 1, "y": GOOD})
    deflated = npz({"x": np.arange(5000)}, np.savez_compressed)
    for file, status, cause in [
        (good[:-30], 400, "truncated"),
        (good[: len(good) // 2], 400, "truncated"),
        (flipped(good, good.rindex(GOOD.tobytes())), 400, "npz array 'y'"),
        (flipped(deflated, 900), 400, "npz array 'x'"),
        (npz({"x": GOOD + 1, "p": np.array([{}])}), 422, "pickle"),
        (zipped([("x.npy", npy(GOOD) + b"\0")]), 400, "length"),
        (zipped([("x.npy", npy(GOOD)[:-1])]), 400, "length"),
        (zipped([("x.npy", b"")]), 400, "length"),
        (zipped([("x.npy", npy(GOOD))] * 2), 400, "two members"),
        (zipped([("x.npy", npy(GOOD))], zipfile.ZIP_BZIP2), 400, "neither stored nor deflated"),
        (zipped([("a\nb.npy", npy(GOOD))]), 400, "control character"),
        (zipped([("xl/workbook.xml", b"")]), 400, "as CSV"),
        (good + b"PK\1\2" * 100_000, 413, "100000 arrays"),
    ]:
        assert_refused(post(file), status, cause)
    assert_refused(put(good), 422, "holds 2")


def test_any_body_may_be_gzip(session, send):
    for file, query, content_type in [
        (b"[[0, 1, 2], [3, 4, 5]]", "dtype=float32", "application/json"),
        (TEXT, "dtype=float32", "text/csv"),
        (npy(GOOD), "", "application/x-npy"),
        (npz({"a": GOOD}), "", "application/gzip"),
        (tensors_file({"a": GOOD}), "", "application/octet-stream"),
    ]:
        members = gzip.compress(file[:9]) + gzip.compress(file[9:])
        for body, headers in [
            (gzip.compress(file), GZIP | {"Content-Type": content_type}),
            (iter([bytes([byte]) for byte in members]), {}),
        ]:
            send(body, headers, query).ok()
            assert_same(session.get("x"), GOOD)
            session.call("zero_", input="x")

    large = sample("int64", (100_000,))
    send(gzip.compress(large.tobytes(), 1), GZIP, "dtype=int64&shape=100000").ok()
    assert_same(session.get("x"), large)
    call = gzip.compress(b'{"input": [1, 2]}')
    assert session.client.request("POST", "/v1/ops/sum", call, GZIP).json()["data"] == 3


def test_a_bad_gzip_changes_nothing(send, assert_refused):
    body = gzip.compress(TEXT)
    for end in range(1, len(body)):
        assert_refused(send(body[:end], GZIP), 400, "gzip")
    assert_refused(send(flipped(body, -5), GZIP), 400, "incorrect data check")
    assert_refused(send(body + b"more", GZIP), 400, "not valid gzip")
    assert_refused(send(TEXT, GZIP), 400, "not valid gzip")


def test_a_body_that_inflates_past_a_limit_is_stopped_there():
    """Each would inflate to gigabytes, far beyond the server's memory."""

    def bomb(start, repeated):
        return gzip.compress(start) + gzip.compress(repeated * (1 << 22), 9) * 500

    vast = bytearray(zipped([("x.npy", npy(GOOD))], zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", vast, vast.index(b"PK\1\2") + 24, 2**32 - 2)
    packed_form, form_type = form(b"[")
    with Server("--max-request", "4M", "--max-memory", "64M") as server:
        session = server.client().session()
        for body, headers, status, cause in [
            (bomb(b"[", b" "), GZIP, 413, "inflates"),
            (bomb(b"a,b\n", b" "), {}, 413, "inflates"),
            (bomb(npy(GOOD), b"\0"), GZIP, 400, "trailing"),
            (
                bomb(packed_form[:-12], b" "),
                GZIP | {"Content-Type": form_type},
                413,
                "--max-request",
            ),
            (bomb(b"", b"-"), GZIP | {"Content-Type": form_type}, 400, "no file"),
            (bytes(vast), {}, 413, "inflates"),
        ]:
            reply = session.client.request("PUT", session.tensor_path("x"), body, headers)
            assert (reply.status, cause in reply.json()["detail"]) == (status, True), reply.body
        assert session.snapshot() == {}


def test_curl_sends_a_file_in_each_of_its_ways(server, session, tmp_path):
    (tmp_path / "t.csv").write_bytes(TEXT)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(TEXT))
    for way in [
        ["--data-binary", "@t.csv", "-H", "Content-Type: text/csv"],
        ["--data-binary", "@t.csv"],
        ["-T", "t.csv"],
        ["-T", "t.csv.gz"],
        ["-F", "file=@t.csv"],
        ["-F", "file=@t.csv.gz"],
        ["-F", "file=<t.csv"],
    ]:
        url = f"{server.url}{session.tensor_path('x')}?columns=c,a"
        command = ["curl", "-sS", "--noproxy", "*", "--fail-with-body", "-X", "PUT", *way, url]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        assert session.get("x").tolist() == [[2, 0], [5, 3]]
        session.call("zero_", input="x")


def test_a_form_gives_its_file_unchanged_wherever_it_is_cut(session, send):
    array = np.frombuffer(b"\r\n--edg\r\n\r\n--\r", np.uint8)
    body, content_type = form(npy(array))
    headers = {"Content-Type": content_type}
    for at in itertools.chain(range(1, 80), range(len(body) - 30, len(body))):
        send(iter([body[:at], body[at:]]), headers).ok()
        assert_same(session.get("x"), array)

    large = sample("int64", (100_000,))
    body, _ = form(b"\n".join(b"%d" % each for each in large))
    send(gzip.compress(body, 1), headers | GZIP, "shape=100000").ok()
    assert_same(session.get("x"), large)
    send(form(TEXT)[0], {"Content-Type": 'Multipart/Form-Data; boundary="edge"'}).ok()
    assert session.get("x").tolist() == GOOD.tolist()


def test_a_bad_form_changes_nothing(send, assert_refused):
    body, content_type = form(TEXT)
    encoded = body.replace(b"\r\n\r\n", b"\r\nContent-Transfer-Encoding: base64\r\n\r\n")
    for each, stated, cause in [
        (body[:-12], content_type, "truncated"),
        (body[:-4], content_type, "truncated"),
        (form(TEXT, b"1")[0], content_type, "more than one part"),
        (form(b"")[0], content_type, "no file"),
        (body, content_type + "s", "no file"),
        (body, "multipart/form-data", "no boundary"),
        (body, 'multipart/form-data; boundary="', "no boundary"),
        (encoded, content_type, "Content-Transfer-Encoding"),
    ]:
        assert_refused(send(each, {"Content-Type": stated}), 400, cause)


def test_a_retried_form_is_applied_once_although_its_boundary_is_new(send):
    def attempt(file, boundary):
        body, content_type = form(file, boundary=boundary)
        return send(body, {"Content-Type": content_type, "Idempotency-Key": "k"})

    first = attempt(TEXT, "one").ok().json()
    assert first["columns"] == ["a", "b", "c"]
    assert attempt(TEXT, "two").ok().json() == first
    assert attempt(TEXT + b"6,7,8", "one").json()["code"] == "idempotency_key_reused"
