"""Which format a reply comes in, and its form for ops and programs."""

import io
import json
import struct

import numpy as np
import pytest
import safetensors.numpy

from tests.formats.files import BFLOAT16, assert_same, from_json, npy, sample, tensors_file


@pytest.mark.parametrize(
    ("query", "accept", "media_type"),
    [
        ("", None, "application/json"),
        ("", "text/html,application/xml;q=0.9,*/*;q=0.8", "application/json"),
        ("", "application/json;q=0.1, application/x-npy", "application/x-npy"),
        ("format=raw", "application/json", "application/octet-stream"),
        (
            "cast=bfloat16",
            "application/x-npy, application/x-safetensors;q=0.5",
            "application/x-safetensors",
        ),
        ("", "image/png", "application/problem+json"),
    ],
)
def test_negotiation(put, get, query, accept, media_type):
    put("[1, 2]").ok()
    assert get(query, accept).headers.get_content_type() == media_type


def test_one_result_in_each_binary_format(client):
    def call(format):
        body = tensors_file({"a": np.float32([1, 2])}, {"input": "a", "other": 0.5})
        return client.request("POST", f"/v1/ops/add?format={format}", body).ok().body

    expected = np.float32([1.5, 2.5])
    assert_same(safetensors.numpy.load(call("safetensors"))["result"], expected)
    assert_same(np.load(io.BytesIO(call("npy"))), expected)
    assert call("raw") == expected.tobytes()


def test_several_results_need_a_format_that_holds_them(client):
    call = {"input": [[1, 5], [7, 2]], "dim": 1}
    results = client.request("POST", "/v1/ops/max", call).ok().json()
    assert {k: v["data"] for k, v in results.items()} == {"values": [5, 7], "indices": [1, 0]}
    assert client.request("POST", "/v1/ops/max?format=npy", call).status == 406


def store_and_return(session, format, returns, dtype="float32"):
    step = {"op": "ones", "shape": [2], "dtype": dtype, "out": "y"}
    program = {"inputs": {"q": 1}, "steps": [step], "return": returns}
    return session.client.request("POST", f"{session.path}/run?format={format}", program)


def test_a_programs_descriptors_are_in_the_metadata(session):
    body = store_and_return(session, "safetensors", ["y", "q"]).ok().body
    assert set(safetensors.numpy.load(body)) == {"y", "q"}
    header = json.loads(body[8 : 8 + struct.unpack_from("<Q", body)[0]])
    assert json.loads(header["__metadata__"]["stored"])["y"]["shape"] == [2]


def test_a_format_known_to_fail_stops_the_write(session):
    assert store_and_return(session, "npy", ["y", "q"]).status == 406
    assert session.snapshot() == {}


def test_a_format_found_to_fail_after_a_write_gives_json(session):
    reply = store_and_return(session, "npy", ["y"], "bfloat16").ok()
    assert reply.json()["results"]["y"]["data"] == [1.0, 1.0]
    assert session.get("y").dtype == BFLOAT16


def test_large_and_small_results_share_one_json_reply(session):
    arrays = {
        name: sample("int32", (count, 2))
        for name, count in zip("abcd", (3, 9000, 5, 40000), strict=True)
    }
    session.put(**arrays)
    reply = session.client.request("POST", f"{session.path}/run", {"return": list(arrays)}).ok()
    for name, array in arrays.items():
        assert_same(from_json(reply.json()["results"][name]), array)


def test_a_vast_empty_tensor_has_a_small_reply(put, get):
    put(npy(np.empty((2**40, 0), np.int8))).ok()
    assert get().json() == {"dtype": "int8", "shape": [2**40, 0], "data": []}
