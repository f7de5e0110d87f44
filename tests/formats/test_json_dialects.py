"""JSON as other languages and editors write it. Each text is that language's own output."""

import json

import numpy as np
import pytest

from tests.formats.files import assert_same, sample

FLOATS = np.array([1, 0.1, 1e10, 1e21, 1e-7, -0.0, 1e20])
BYTES = np.uint8([251, 255, 254, 1])

TENSORS = {
    "python": (json.dumps(FLOATS.tolist()), "", FLOATS),
    "python non-finite": (json.dumps([np.nan, -np.inf]), "", np.array([np.nan, -np.inf])),
    "javascript": ("[1,0.1,10000000000,1e+21,1e-7,0,100000000000000000000]", "", abs(FLOATS)),
    "javascript NaN": ("[1.5,null]", "null=nan", np.array([1.5, np.nan])),
    "javascript BigInt": ('["9007199254740993"]', "", np.array([2**53 + 1])),
    "go": (
        '{"data":[1,0.1,10000000000,1e+21,1e-7,-0,100000000000000000000],"dtype":"float64"}',
        "",
        FLOATS,
    ),
    "go bytes": ('{"base64":"+//+AQ==","dtype":"uint8"}', "", BYTES),
    "java": ("[1.0, 0.1, 1.0E10, 1.0E21, 1.0E-7, -0.0, 1.0E20]", "", FLOATS),
    "java floats": (
        "[[NaN, -Infinity], [3.4028235E38, 1.4E-45]]",
        "dtype=float32",
        np.float32([[np.nan, -np.inf], [np.finfo(np.float32).max, 1e-45]]),
    ),
    "php": ("[1,0.1,10000000000,1.0e+21,1.0e-7,-0,1.0e+20]", "", FLOATS),
    "php bytes": (r'{"dtype":"uint8","base64":"+\/\/+AQ=="}', "", BYTES),
}

GO_PROGRAM = (
    r'{"if":null,"inputs":{"a\u003cb":[9007199254740993]},"return":["a\u003cb"],"steps":null}'
)
PHP_PROGRAM = r"""{
    "inputs": {
        "\u00e9\/\ud83d\ude00": [
            1
        ]
    },
    "if": [],
    "steps": [],
    "return": [
        "\u00e9\/\ud83d\ude00"
    ]
}"""


@pytest.mark.parametrize(("text", "query", "expected"), TENSORS.values(), ids=TENSORS)
def test_tensors(session, put, text, query, expected):
    put(text, query).ok()
    assert_same(session.get("x"), expected)


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [(GO_PROGRAM, "a<b", 2**53 + 1), (PHP_PROGRAM, "é/😀", 1)],
    ids=["go", "php"],
)
def test_programs(client, text, name, value):
    results = client.request("POST", "/v1/run", text.encode()).ok().json()["results"]
    assert results == {name: {"dtype": "int64", "shape": [1], "data": [value]}}


@pytest.mark.parametrize("indent", [None, 0, 4, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_layouts(session, put, indent, newline, encoding):
    array = sample("float64", (3, 2, 4))
    text = json.dumps({"data": array.tolist(), "shape": array.shape}, indent=indent)
    body = f"\n {text}\n".replace("\n", newline).encode(encoding)
    for content_type in (None, "text/plain", "Application/JSON; charset=utf-8"):
        put(body, "", content_type).ok()
        assert_same(session.get("x"), array)


def test_whole_floats_serve_as_integers(client):
    call = {"input": [[1, 2], [3, 4]], "dim": 1.0, "index": [1.0]}
    assert client.request("POST", "/v1/ops/index_select", call).ok().json()["data"] == [[2], [4]]


def test_scalar_operands_are_exact(client):
    call = {"input": [1], "other": 2**62 + 1}
    assert client.request("POST", "/v1/ops/add", call).ok().json()["data"] == [2**62 + 2]


def test_cast_rounds_text_once(session, put):
    put("1.00000005960464477539062500001", "cast=float32").ok()
    assert session.get("x") == np.nextafter(np.float32(1), np.float32(2))
