"""Bad bodies get a 4xx that names the cause, and change nothing."""

import json
import struct

import numpy as np
import pytest

from tests.formats.files import GOOD, npy, tensors_file


def npy_with(descr="'<f4'", shape="(2, 3)"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + GOOD.tobytes()


def safetensors_with(header, size=24):
    text = (header if isinstance(header, str) else json.dumps(header)).encode()
    return struct.pack("<Q", len(text)) + text + bytes(size)


def entry(dtype="F32", shape=(2, 3), offsets=(0, 24)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


TENSORS = {
    "empty": (b"", "", 400, "empty"),
    "utf-16": ("[1, 2]".encode("utf-16"), "", 400, "UTF-16"),
    "bytes": (b"\1\2\3" * 9, "", 400, "not UTF-8 JSON, CSV, npy, npz or safetensors"),
    "cut json": ("[[1, 2], [3", "", 400, "ends too early"),
    "ragged": ("[[1, 2], [3]]", "", 422, "data[1] has length 1"),
    "null": ("[[1], [null]]", "", 422, "data[1][0] is null"),
    "fraction": ("[1, 2.5]", "dtype=int32", 422, "data[1] is 2.5"),
    "range": ("[1, 256]", "cast=uint8", 422, "data[1] is 256"),
    "overflow": ("[1e39]", "dtype=float32", 422, "float32"),
    "deep": ("[" * 100_000, "", 413, "depth"),
    "short raw": (bytes(23), "dtype=float32&shape=2,3", 422, "23 bytes"),
    "raw with no dtype": (bytes(24), "shape=2,3", 422, "?dtype="),
    "vast raw": (bytes(8), f"dtype=int8&shape={2**40},{2**40}", 422, "too large"),
    "cut npy": (npy(GOOD)[:-1], "", 400, "truncated"),
    "cut npy header": (npy(GOOD)[:40], "", 400, "truncated"),
    "long npy": (npy(GOOD) + b"\0", "", 400, "trailing"),
    "vast npy": (npy_with(shape=f"({2**50},)"), "", 400, "truncated"),
    "overflowing npy": (npy_with(shape=f"({2**62}, 4)"), "", 422, "too large"),
    "negative npy": (npy_with(shape="(-2, -3)"), "", 400, "malformed"),
    "npy of rank 17": (npy(np.zeros((1,) * 17)), "", 422, "at most 16"),
    "npy version": (b"\x93NUMPY\4\0" + bytes(99), "", 400, "version 4.0"),
    "pickle": (npy(np.array([{}], object)), "", 422, "pickle"),
    "complex": (npy(np.zeros(2, complex)), "", 422, "'<c16'"),
    "structured": (npy(np.zeros(2, [("a", "i4")])), "", 422, "structured"),
    "contradicted dtype": (npy(GOOD), "dtype=int32", 422, "?cast="),
    "inexact cast": (npy(GOOD / 2), "cast=int32", 422, "[0][1]"),
    "two tensors": (tensors_file({"a": GOOD, "b": GOOD}), "", 422, "holds 2"),
}

FILES = {
    "cut": (tensors_file({"x": GOOD, "y": GOOD})[:-1], 400, "truncated"),
    "vast header": (struct.pack("<Q", 2**31) + b"{}", 400, "header length"),
    "not json": (safetensors_with("{x}"), 400, "safetensors header"),
    "fp8": (safetensors_with({"w": entry("F8_E4M3", (24,))}), 422, "'w': dtype 'F8_E4M3'"),
    "wrong size": (safetensors_with({"w": entry(shape=(5,))}), 400, "takes 20 bytes"),
    "gap": (safetensors_with({"w": entry(offsets=(8, 32))}, 32), 400, "starts at 8"),
    "overlap": (safetensors_with({"v": entry(), "w": entry()}), 400, "starts at 0"),
    "uncovered": (safetensors_with({"w": entry()}, 25), 400, "trailing"),
    "overflow": (safetensors_with({"w": entry(shape=(2**62, 4))}), 422, "too large"),
    "repeated": (safetensors_with('{"w": {}, "w": {}}'), 400, "repeated"),
    "metadata": (safetensors_with({"__metadata__": {"a": 1}}, 0), 400, "__metadata__"),
    "bad name": (tensors_file({"x": GOOD + 1, "z\n": GOOD}), 400, "control character"),
    "npy": (npy(GOOD), 415, "safetensors"),
}


@pytest.mark.parametrize(("body", "query", "status", "cause"), TENSORS.values(), ids=TENSORS)
def test_tensors(put, assert_refused, body, query, status, cause):
    assert_refused(put(body, query), status, cause)


@pytest.mark.parametrize(("body", "status", "cause"), FILES.values(), ids=FILES)
@pytest.mark.parametrize("chunked", [False, True], ids=["whole", "chunked"])
def test_files(session, assert_refused, chunked, body, status, cause):
    reply = session.client.request(
        "POST", f"{session.path}/tensors", iter([body]) if chunked else body
    )
    assert_refused(reply, status, cause)


def test_a_stated_type_is_believed(put, assert_refused):
    assert_refused(put("[1, 2, 3, 4, 5]", "", "application/x-npy"), 400, "npy")
    assert_refused(put(npy(GOOD), "", "application/json"), 400, "JSON")
    assert_refused(put("[1]", "", "multipart/mixed; boundary=x"), 415, "multipart/mixed")


def test_calls(session, assert_refused):
    def call(body):
        return session.client.request("POST", f"{session.path}/ops/add_", body)

    assert_refused(call({"input": "x", "otehr": 1}), 422, "did you mean 'other'")
    assert_refused(call(b'{"input": "x", "other": 1, "other": 2}'), 422, "repeated")
    assert_refused(call(b'{"input": "x", "other": 1} trailing'), 400, "column 28")
    assert_refused(call(b'{"input": "x\\u0000y", "other": 1}'), 400, "\\u0000")
    assert_refused(call(b'{"input": "\xff", "other": 1}'), 400, "UTF-8")
    assert_refused(call(b"[1, 2]"), 422, "an object")
    assert_refused(call(tensors_file({"other": GOOD})), 422, "__metadata__.request")
