"""The tensor routes: storing, slices, PATCH, files and versions."""

import io
import json

import numpy as np
import pytest
import safetensors.numpy

from tests.http.helpers import Wire, npy, problem

TABLE = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture
def server(server_on_each_store):
    return server_on_each_store


@pytest.fixture
def table(session):
    """The URL of a stored TABLE."""
    session.put(table=TABLE)
    return session.tensor_path("table")


def test_put_get_delete(client, session):
    path = session.tensor_path("x")
    created = client.request("PUT", path, npy(TABLE))
    descriptor = created.json()
    assert created.status == 201
    assert created.headers["ETag"] == f'"{descriptor.pop("version")}"'
    assert descriptor == {"name": "x", "dtype": "float32", "shape": [4, 6], "bytes": 96}

    replaced = client.request("PUT", path, [1, 2])
    assert replaced.status == 200
    assert replaced.headers["ETag"] != created.headers["ETag"]
    read = client.request("GET", path)
    assert read.json() == {"dtype": "int64", "shape": [2], "data": [1, 2]}
    assert read.headers["ETag"] == replaced.headers["ETag"]
    assert client.request("GET", f"{session.path}/tensors").json()["tensors"] == [replaced.json()]

    assert client.request("DELETE", path).status == 204
    for method, body in [("GET", None), ("DELETE", None), ("PATCH", [1])]:
        problem(client.request(method, path, body), 404, "tensor_not_found", "'x'")


@pytest.mark.parametrize(("shape", "header"), [((4, 6), "4,6"), ((), ""), ((0, 3), "0,3")])
def test_raw_round_trip(client, session, shape, header):
    array = np.full(shape, 7, np.int16)
    path = session.tensor_path("x")
    client.request("PUT", f"{path}?dtype=int16&shape={header}", array.tobytes()).ok()
    for reply in [
        client.request("GET", f"{path}?format=raw"),
        client.request("POST", f"{session.path}/ops/clone?format=raw", {"input": "x"}),
    ]:
        assert reply.body == array.tobytes()
        assert reply.headers["Content-Type"] == "application/octet-stream"
        assert (reply.headers["Tensor-Dtype"], reply.headers["Tensor-Shape"]) == ("int16", header)


@pytest.mark.parametrize("length", [3, 300_000], ids=["small", "streamed"])
def test_head_describes(server, session, length):
    stored = session.call("zeros", shape=[2, length], dtype="float32", out="x")
    path = session.tensor_path("x")
    with Wire(server) as wire:
        raw = wire.head("HEAD", f"{path}?format=raw").reply("HEAD")
        assert raw.headers["Content-Length"] == str(8 * length)
        reply = wire.head("HEAD", path, "Connection: close").reply("HEAD")
        assert reply.headers["Tensor-Dtype"] == "float32"
        assert reply.headers["Tensor-Shape"] == f"2,{length}"
        assert reply.headers["ETag"] == f'"{stored["version"]}"'
        assert wire.is_closed()


@pytest.mark.parametrize(
    ("method", "headers", "status"), [("HEAD", [], 200), ("GET", ["If-None-Match: *"], 304)]
)
def test_nothing_follows_the_headers_of_a_streamed_reply_with_no_body(
    server, session, method, headers, status
):
    session.call("zeros", shape=[600_000], out="x")
    with Wire(server) as wire:
        reply = wire.head(method, session.tensor_path("x"), *headers).reply(method)
        assert (reply.status, reply.headers["Connection"]) == (status, "close")
        assert wire.is_closed()


def test_the_query_outranks_accept(client, table):
    accept = {"Accept": "application/x-npy"}
    reply = client.request("GET", table, headers=accept)
    np.testing.assert_array_equal(np.load(io.BytesIO(reply.body)), TABLE, strict=True)
    assert reply.headers["Vary"] == "Accept"
    flat = client.request("GET", f"{table}?format=json&flat=true", headers=accept)
    assert flat.json()["data"] == TABLE.ravel().tolist()


def test_formats_that_cannot_be_served(client, session, table):
    problem(client.request("GET", table, headers={"Accept": "image/png"}), 406, "not_acceptable")
    problem(client.request("GET", f"{table}?format=npy&cast=bfloat16"), 406, "not_acceptable")
    problem(client.request("GET", f"{session.path}/tensors?format=npy"), 406, "not_acceptable")
    for headers in [{"Content-Type": "image/png"}, {"Content-Encoding": "br"}]:
        reply = client.request("PUT", table, [1], headers)
        problem(reply, 415, "unsupported_media_type", *headers.values())


def test_cast_on_the_way_in_and_out(client, session):
    path = session.tensor_path("x")
    assert client.request("PUT", f"{path}?cast=int8", npy(TABLE)).json()["dtype"] == "int8"
    reply = client.request("GET", f"{path}?cast=uint64&slice=0,:2&int64=string")
    assert reply.json() == {"dtype": "uint64", "shape": [2], "data": ["0", "1"]}
    problem(client.request("PUT", f"{path}?cast=int8", [1, 300]), 422, "invalid_value", "300")


def test_a_large_json_reply_is_whole(client, session):
    values = np.random.default_rng(0).standard_normal((400, 500))
    session.put(x=values)
    assert client.request("GET", session.tensor_path("x")).json()["data"] == values.tolist()


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("1", np.s_[1]),
        ("-1,-1", np.s_[-1, -1]),
        ("1:3,::2", np.s_[1:3, ::2]),
        ("::-1,4:99", np.s_[::-1, 4:99]),
        ("...,0", np.s_[..., 0]),
        ("2:2", np.s_[2:2]),
        ("1%3A3%2C+0", np.s_[1:3, 0]),
    ],
)
def test_reading_a_slice(client, table, text, index):
    reply = client.request("GET", f"{table}?slice={text}&format=npy").ok()
    np.testing.assert_array_equal(np.load(io.BytesIO(reply.body)), TABLE[index], strict=True)
    assert reply.headers["ETag"] == client.request("HEAD", table).headers["ETag"]


@pytest.mark.parametrize(
    ("query", "index", "values"),
    [
        ("?slice=1", np.s_[1], [9, 8, 7, 6, 5, 4]),
        ("?slice=::2,1:3", np.s_[::2, 1:3], [[0.5], [1.5]]),
        ("?slice=-1,-1", np.s_[-1, -1], -3),
        ("", np.s_[...], 0),
    ],
)
def test_patch(client, session, table, query, index, values):
    before = client.request("HEAD", table).headers["ETag"]
    reply = client.request("PATCH", table + query, json.dumps(values))
    assert (reply.status, reply.json()["shape"]) == (200, [4, 6])
    assert reply.headers["ETag"] == f'"{reply.json()["version"]}"' != before
    expected = TABLE.copy()
    expected[index] = values
    np.testing.assert_array_equal(session.get("table"), expected, strict=True)


@pytest.mark.parametrize(
    ("method", "text", "body", "code"),
    [
        ("GET", "4", None, "index_out_of_range"),
        ("GET", "::0", None, "invalid_parameter"),
        ("GET", "a:b", None, "invalid_parameter"),
        ("PATCH", "4", [1], "index_out_of_range"),
        ("PATCH", "2:5", [1], "index_out_of_range"),
        ("PATCH", "0", [1, 2], "invalid_shape"),
    ],
)
def test_a_bad_slice_changes_nothing(client, session, table, method, text, body, code):
    problem(client.request(method, f"{table}?slice={text}", body), 422, code, step=None)
    np.testing.assert_array_equal(session.get("table"), TABLE)


@pytest.mark.parametrize("count", [0, 3, 200, 3000])
def test_a_file_in_and_out(client, session, count):
    """The counts cover both ways of sending a reply of many pieces."""
    arrays = {f"layer/{i}": np.arange(i % 97, dtype=np.int32) + i for i in range(count)}
    path = f"{session.path}/tensors"
    stored = client.request("POST", path, safetensors.numpy.save(arrays)).ok().json()["tensors"]
    assert {entry["name"] for entry in stored} == set(arrays)

    reply = client.request("GET", path, headers={"Accept": "application/x-safetensors"})
    np.testing.assert_equal(safetensors.numpy.load(reply.body), arrays)


def test_an_export_can_be_cast(client, session, table):
    reply = client.request("GET", f"{session.path}/tensors?format=safetensors&cast=float16").ok()
    exported = safetensors.numpy.load(reply.body)["table"]
    np.testing.assert_array_equal(exported, TABLE.astype(np.float16), strict=True)


@pytest.mark.parametrize(
    ("query", "param"), [("cast=int8", "cast"), ("format=safetensors&limit=1", "limit")]
)
def test_a_list_and_an_export_keep_their_own_options(client, session, query, param):
    reply = client.request("GET", f"{session.path}/tensors?{query}")
    problem(reply, 422, "invalid_parameter", param=param)


def test_an_import_is_all_or_none(client, session):
    file = safetensors.numpy.save({"fits": np.array([1]), "too_big": np.array([1000])})
    problem(client.request("POST", f"{session.path}/tensors?cast=int8", file), 422, "invalid_value")
    problem(client.request("POST", f"{session.path}/tensors", file[:-1]), 400, "invalid_file")
    assert session.snapshot() == {}
