"""Replies as CSV and as npz: other programs read them, and they come back unchanged."""

import csv
import io
import zipfile

import numpy as np
import pytest

from tests.formats.files import ALL_DTYPES, BFLOAT16, assert_same, sample


@pytest.fixture
def export(session):
    def fetch(format):
        return session.client.request("GET", f"{session.path}/tensors?format={format}")

    return fetch


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_csv_round_trips(session, put, get, dtype):
    for shape in [(), (9,), (1, 9), (3000, 7)]:
        array = sample(dtype, shape)
        session.put(x=array)
        reply = get("format=csv").ok()
        assert reply.headers["Content-Type"] == "text/csv"
        session.call("zero_", input="x")
        put(reply.body, f"dtype={dtype}&shape={','.join(map(str, shape))}", "text/csv").ok()
        assert_same(session.get("x"), array)


def test_csv_is_plain(session, get):
    array = np.array([[0.1, -2, 1e30], [np.nan, np.inf, -np.inf]])
    session.put(x=array)
    text = get(accept="text/csv").ok().body
    assert text == b"0.1,-2.0,1e30\nNaN,Inf,-Inf\n"
    assert_same(np.loadtxt(io.BytesIO(text), delimiter=","), array)
    assert get("format=csv&slice=0").body == b"0.1\n-2.0\n1e30\n"
    assert "rank 2" in get("format=csv&slice=None").json()["detail"]


def test_names_are_not_formulas_in_a_spreadsheet(session, export, post):
    names = ["=1+1", "+a", "-a", "@a", "'=b", "'c", 'd,"e"', "2024", "é"]
    columns = {name: np.array([i, -i]) for i, name in enumerate(names)}
    session.put(**columns)
    file = export("csv").ok().body
    header, *rows = csv.reader(io.StringIO(file.decode("utf-8-sig")))
    assert sorted(header) == sorted([*(f"'{name}" for name in names[:5]), *names[5:]])
    assert len(rows) == 2
    assert post(file).ok().json()["columns"] == sorted(names)
    np.testing.assert_equal(session.snapshot(), columns)

    session.put(longer=np.arange(3))
    assert export("csv").status == 406


def test_nor_where_a_spreadsheet_splits_at_semicolons(session, export, post):
    names = ["a", "b;=1+1;", 'c;"@d', "e;'-f", "g;'h"]
    session.put(**{name: np.array([1]) for name in names})
    file = export("csv").ok().body
    assert file == b""""a","b;'=1+1;","c;'""@d","e;''-f","g;'h"\n1,1,1,1,1\n"""
    assert post(file).ok().json()["columns"] == names


def test_several_results(session):
    def topk(format):
        path = f"{session.path}/ops/topk?format={format}"
        return session.client.request("POST", path, {"input": [1.5, 9, 4], "k": 2}).ok().body

    assert topk("csv") == b'"values","indices"\n9.0,1\n4.0,2\n'
    np.testing.assert_equal(
        dict(np.load(io.BytesIO(topk("npz")))), {"values": [9, 4], "indices": [1, 2]}
    )


def test_npz_round_trips(session, export, post, get):
    assert dict(np.load(io.BytesIO(export("npz").ok().body))) == {}
    assert post(export("npz").body).ok().json()["tensors"] == []
    arrays = {str(dtype): sample(dtype, (3, 5)) for dtype in ALL_DTYPES if dtype != BFLOAT16}
    arrays |= {"x": sample("int32", (99_999,)), "é/..": np.array(1.5), "n" * 255: np.zeros((0, 2))}
    session.put(**arrays)
    file = export("npz").ok().body
    assert zipfile.ZipFile(io.BytesIO(file)).testzip() is None
    post(file).ok()
    for read in np.load(io.BytesIO(file)), session.snapshot():
        assert sorted(read) == sorted(arrays)
        for name, array in arrays.items():
            assert_same(read[name], array)
    assert_same(np.load(io.BytesIO(get(accept="application/x-npz").body))["x"], arrays["x"])

    session.put(half=np.zeros(1, BFLOAT16))
    assert "npz has no bfloat16" in export("npz").json()["detail"]
