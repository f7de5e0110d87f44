"""Texts long enough that several threads read or print them."""

import json
import math

import numpy as np
import pytest

from tests.http.helpers import problem
from tests.support.server import Server

SHAPES = [(150_001,), (50_001, 3), (7, 30_011), (301, 2, 251), (70_001, 1, 1), (1, 90_001)]


@pytest.fixture(scope="module")
def threaded():
    with Server("--threads", 4) as server:
        client = server.client()
        yield client.session()
        client.close()


def put(session, text):
    return session.client.request("PUT", session.tensor_path("x"), text.encode())


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_long_array_goes_in_and_comes_out_whole(threaded, rng, shape, indent):
    x = np.ldexp(rng.standard_normal(shape), rng.integers(-999, 999, shape))
    put(threaded, json.dumps(x.tolist(), indent=indent)).ok()
    assert np.array_equal(threaded.get("x"), x)
    reply = threaded.client.request("GET", threaded.tensor_path("x")).json()
    assert reply["data"] == x.tolist()


@pytest.mark.parametrize("rank", [1, 16])
def test_the_longest_numbers_are_printed_whole(threaded, rank):
    shape = (40_000,) + (1,) * (rank - 1)
    longest = [-2.2250738585072014e-308, -0.00012345678901234567, -(2**63)]
    for x in map(np.full, [shape] * 3, longest):
        threaded.put(x=x)
        reply = threaded.client.request("GET", f"{threaded.tensor_path('x')}?int64=string")
        assert np.array_equal(np.array(reply.json()["data"]).astype(x.dtype), x)


@pytest.mark.parametrize("odd", [0.5, 2**63, math.inf])
def test_one_value_deep_inside_decides_the_dtype(threaded, odd):
    values = list(range(200_000))
    values[123_456] = odd
    put(threaded, json.dumps(values)).ok()
    got = threaded.get("x")
    assert got.dtype == (np.uint64 if odd == 2**63 else np.float64)
    assert got.tolist() == values


@pytest.mark.parametrize(
    ("row", "status", "code", "detail"),
    [
        ("[1, 2]", 422, "invalid_shape", "[40000] has length 2"),
        ("[1, 2, 3, 4, 5, 6]", 422, "invalid_shape", "[40000] has length 6"),
        ("1, 2, 3", 422, "invalid_shape", "[40000] is not an array"),
        ("[1, null, 3]", 422, "invalid_value", "[40000][1] is null"),
        ('[1, ",", 3]', 422, "invalid_value", "[40000][1]"),
        ("[1, 2, 3] [1]", 400, "invalid_json", "line 40001"),
        ("," * 2_000_000, 400, "invalid_json", "line 40001"),
    ],
    ids=range(7),
)
def test_a_fault_deep_inside_is_named(threaded, row, status, code, detail):
    rows = ["[1, 2, 3]"] * 80_000
    rows[40_000] = row
    problem(put(threaded, "[" + ",\n".join(rows) + "]"), status, code, detail)
