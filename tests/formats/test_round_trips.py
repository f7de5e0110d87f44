"""Every dtype in every format, against NumPy and the safetensors library."""

import base64
import io
import json
from decimal import Decimal

import numpy as np
import pytest
import safetensors

from tests.formats.files import (
    ALL_DTYPES,
    BFLOAT16,
    assert_same,
    from_json,
    is_float,
    npy,
    sample,
    strict_json,
    tensors_file,
)
from tests.support.client import DTYPES

SHAPES = [(), (1,), (3, 5, 2), (0,), (2, 0, 3), (1,) * 16, (70, 131)]
every_dtype = pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)


def dims(shape):
    return ",".join(map(str, shape))


def uploads(array):
    """(body, query, media type) for each way to send the array."""
    head = {"dtype": array.dtype.name, "shape": array.shape}
    values = array.astype(float) if is_float(array.dtype) else array
    for rest in (
        {"data": values.tolist()},
        {"data": values.ravel().tolist()},
        {"base64": base64.b64encode(array.tobytes()).decode()},
    ):
        yield json.dumps(head | rest).encode(), "", "application/json"
    yield (
        array.tobytes(),
        f"dtype={array.dtype}&shape={dims(array.shape)}",
        "application/octet-stream",
    )
    yield tensors_file({"any": array}), "", "application/x-safetensors"
    if array.dtype != BFLOAT16:
        yield npy(array), "", "application/x-npy"


@every_dtype
def test_uploads(session, put, dtype):
    for shape in SHAPES:
        array = sample(dtype, shape)
        for body, query, media_type in uploads(array):
            for content_type in (media_type, "application/x-www-form-urlencoded"):
                assert put(body, query, content_type).ok().status == 201
                assert_same(session.get("x"), array)
                session.client.request("DELETE", session.tensor_path("x")).ok()


@every_dtype
def test_downloads(session, get, dtype):
    for shape in SHAPES:
        array = sample(dtype, shape)
        session.put(x=array)

        tensor = strict_json(get().ok().body)
        assert tensor["shape"] == list(shape)
        assert np.shape(tensor["data"]) == np.shape(array.tolist())
        assert_same(from_json(tensor).reshape(shape), array)
        assert_same(from_json(get("flat=true").json()), array.ravel())

        raw = get("format=raw").ok()
        assert raw.body == array.tobytes()
        assert raw.headers["Tensor-Dtype"] == dtype.name
        assert raw.headers["Tensor-Shape"].strip() == dims(shape)

        ((name, entry),) = safetensors.deserialize(get("format=safetensors").ok().body)
        assert (name, DTYPES[entry["dtype"]], tuple(entry["shape"])) == ("x", dtype, shape)
        assert bytes(entry["data"]) == array.tobytes()

        if dtype == BFLOAT16:
            assert get("format=npy").status == 406
        else:
            assert_same(np.load(io.BytesIO(get("format=npy").ok().body)), array)


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16], ids=str)
def test_every_16_bit_float_survives_json(session, put, get, dtype):
    array = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    array = array[~np.isnan(array.astype(np.float32))]
    session.put(x=array)
    put(get().ok().body).ok()
    assert_same(session.get("x"), array)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_print_as_numpys_shortest_digits(session, get, dtype):
    array = sample(dtype, (5000,))
    array = array[np.isfinite(array)]
    session.put(x=array)
    printed = json.loads(get().body, parse_float=Decimal, parse_int=str)["data"]
    widened = array.astype(np.promote_types(dtype, np.float32))
    assert printed == [Decimal(np.format_float_scientific(value)) for value in widened]


def test_int64_as_strings(session, put, get):
    array = np.array([2**63 - 1, -(2**63), 0])
    session.put(x=array)
    reply = get("int64=string")
    assert reply.json()["data"] == [str(value) for value in array]
    put(reply.body).ok()
    assert_same(session.get("x"), array)


@pytest.mark.parametrize("dtype", [d for d in ALL_DTYPES if d != BFLOAT16], ids=str)
def test_npy_versions_byte_orders_and_layouts(session, put, dtype):
    array = sample(dtype, (4, 1, 3, 5))
    for version in ((1, 0), (2, 0), (3, 0)):
        for byte_order in "<>":
            for layout in "CF":
                put(npy(array.astype(dtype.newbyteorder(byte_order), layout), version)).ok()
                assert_same(session.get("x"), array)


@pytest.mark.parametrize(
    "shape", [(700_001, 3), (3, 700_001), (129, 65, 67, 3), (0, 3, 2)], ids=str
)
def test_fortran_order_across_batches(session, put, shape):
    array = sample("int32", shape)
    put(npy(np.asfortranarray(array))).ok()
    assert_same(session.get("x"), array)


def test_chunked_bodies(session, put):
    array = sample("float64", (200, 300))
    for body, query, _ in uploads(array):
        pieces = [body[:3], *(body[i : i + 50_001] for i in range(3, len(body), 50_001))]
        put(iter(pieces), query).ok()
        assert_same(session.get("x"), array)
        put("0").ok()


def test_any_nonzero_byte_is_true(session, put):
    bools = np.frombuffer(bytes(range(256)), bool)
    for body, query, media_type in uploads(bools):
        put(body, query, media_type).ok()
        assert session.get("x").tobytes() == bytes([0] + [1] * 255)


def test_a_session_as_one_file(session):
    arrays = {f'{dtype}/"é\\': sample(dtype, (3,)) for dtype in ALL_DTYPES}
    arrays |= {"empty": sample("int8", (0, 2)), "scalar": sample("float64", ())}
    path = f"{session.path}/tensors"
    stored = session.client.request("POST", path, tensors_file(arrays)).ok().json()["tensors"]
    assert sorted(descriptor["name"] for descriptor in stored) == sorted(arrays)

    exported = session.client.request("GET", f"{path}?format=safetensors").ok().body
    read = {name: bytes(entry["data"]) for name, entry in safetensors.deserialize(exported)}
    assert read == {name: array.tobytes() for name, array in arrays.items()}


def test_an_empty_session_as_one_file(session):
    path = f"{session.path}/tensors"
    exported = session.client.request("GET", f"{path}?format=safetensors").ok().body
    assert safetensors.deserialize(exported) == []
    assert session.client.request("POST", path, exported).ok().json()["tensors"] == []


def test_cast_converts_uploads_and_downloads(session, put, get):
    array = np.array([[1.0, 2.0], [300.0, 4.0]])
    put(npy(array), "cast=int16").ok()
    assert_same(session.get("x"), array.astype(np.int16))
    assert_same(from_json(get("cast=uint8&slice=0").ok().json()), np.uint8([1, 2]))
    assert get("cast=uint8").status == 422

    put(npy(np.array([7.0, 8.0])), "cast=int8&slice=1", method="PATCH").ok()
    path = f"{session.path}/tensors?format=safetensors&cast=float16"
    exported = safetensors.numpy.load(session.client.request("GET", path).ok().body)
    assert_same(exported["x"], np.float16([[1, 2], [7, 8]]))
